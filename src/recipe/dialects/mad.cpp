#include <fmt/format.h>

#include "recipe/dialects/overlay.h"
#include "recipe/dialects/readers.h"
#include "recipe/flags.h"
#include "recipe/services.h"

namespace evalbisect {
namespace {

// Returns whether this is the launcher's dp mode, in which each role is one worker over all its nodes.
bool fill_mad_mode(Overlay& out, const Node& mode) {
  const bool asks_wide = says_yes(mode);
  const auto is_parallel = [&](const char* role) {
    return read_layout(out.recipe()["topology"], role).expert_parallel;
  };
  out.follow_counts(asks_wide || is_parallel("prefill"));
  std::set<bool> modes;
  for (const std::string& role : out.roles()) modes.insert(out.follow_ep(role, mode, asks_wide));
  if (modes.size() > 1)
    out.recipe()["topology"].fail("MAD's launcher makes both roles expert-parallel, or neither");
  if (modes.contains(true)) return true;
  for (const std::string& role : out.roles()) {
    out.follow_size(role, "tp", out.variable("GENERIC_TP_SIZE"));
  }
  return false;
}

int mad_gpus(Overlay& out, const std::string& role) {
  const auto experts = parse_int(out.size(role, "ep").text);
  return experts > 1 ? static_cast<int>(*experts)
                     : out.size(role, "nodes").integer().value_or(1) * out.gpus_per_node();
}

// The longest key that the GPUs' architecture starts with.
Node mad_architecture_flags(Overlay& out, const Node& by_prefix) {
  if (by_prefix.entries().empty()) return {};
  const Node named = out.variable("SGLANG_GFX_ARCH");
  if (!named)
    by_prefix.fail("'arch_flags' needs the GPUs' architecture; export SGLANG_GFX_ARCH, such as gfx950");
  Node best;
  for (const Node& flags : by_prefix.entries()) {
    if (named.text.starts_with(flags.key) && flags.key.size() > best.key.size()) best = flags;
  }
  return best;
}

std::vector<Node> mad_flags(Overlay& out, const Node& entry, const std::string& role, bool wide) {
  const std::string mode = wide ? "dp" : "tp";
  const Node& section = entry[role == "server" ? "prefill" : role];
  if (!section[mode] && !entry[mode + "_flags"] && section[wide ? "tp" : "dp"]) {
    add_caveat(
        out.recipe(), entry.where,
        fmt::format("the entry has flags only for MAD's other mode, in which topology.ep is {}", !wide));
  }
  std::vector<Node> words;
  for (const Node& flags :
       {entry["base_flags"], mad_architecture_flags(out, entry["arch_flags"]), entry[mode + "_flags"],
        section[mode], entry["experimental_flags"], out.variable(upper(role) + "_EXTRA_FLAGS")})
    std::ranges::copy(split_flags(flags), std::back_inserter(words));
  return words;
}

void translate_mad_sglang(Overlay& out) {
  const Node entry = out.take_entry();
  const bool wide = fill_mad_mode(out, out.variable("DP_MODE"));
  for (const std::string& role : out.roles()) {
    out.fill_size(role, "tp", mad_gpus(out, role));
    const int tp = *out.size(role, "tp").integer();
    if (wide) out.fill_size(role, "dp", tp);
    out.span_nodes(role, tp);
    const std::string flags = "model." + role + ".flags";
    out.add_words(flags, split_flags(out.constants()[wide ? "dp_flags" : "tp_flags"][role]));
    out.add_words(flags, mad_flags(out, entry, role, wide));
  }
  out.use("always");
  out.use("dp", wide);
}

// Some of an entry's variables are the launcher's own, which it turns into flags. The caller's come first.
class MadSettings {
 public:
  MadSettings(Overlay& out, const Node& env) : out_(out), env_(env) {}

  // The first of these that is set, else the default of the first.
  Node operator()(const Strings& names) const {
    for (const std::string& name : names) {
      if (Node given = out_.variable(name)) return given;
      if (!env_[name].string().empty()) return env_[name];
    }
    return out_.constants()["settings"][names[0]];
  }

 private:
  Overlay& out_;
  const Node& env_;
};

void add_mad_moriio_flags(Overlay& out, const Node& env, const std::string& role, bool wide) {
  const MadSettings setting(out, env);
  const std::string flags = "model." + role + ".flags";
  const std::string side = role == "decode" ? "DECODE" : "PREFILL";
  out.add_flag(flags, "--gpu-memory-utilization", setting({"GPU_MEMORY_UTILIZATION"}));
  if (wide) {
    out.add_flag(flags, "--kv-cache-memory-bytes", setting({"KV_CACHE_MEMORY_BYTES"}));
    out.add_flag(flags, "--max-model-len", setting({"MAX_MODEL_LEN"}));
    out.add_flag(flags, "--kv-cache-dtype", setting({"KV_CACHE_DTYPE"}));
    out.set("model.block_size", setting({"KV_BLOCK_SIZE"}));
    out.set("engine.variables.ROLE_BACKEND." + role,
            role == "decode" ? setting({"DECODE_MORI_BACKEND"})
                             : setting({"PREFILL_MORI_BACKEND", "VLLM_ALL2ALL_BACKEND"}));
  } else {
    out.add_flag(flags, "--distributed-timeout-seconds", setting({"DISTRIBUTED_TIMEOUT_SECONDS"}));
  }
  const Node mode = setting({side + "_CUDAGRAPH_MODE", "VLLM_CUDAGRAPH_MODE"});
  const Json graphs{{"cudagraph_mode", mode.text}, {"custom_ops", Json::array({"+quant_fp8"})}};
  out.add_flag(flags, "--compilation-config", Node::scalar(dump_json(graphs), mode.where));
  if (mode.text == "NONE") return;
  out.add_words(flags, {Node::scalar("--cudagraph-capture-sizes", mode.where)});
  out.add_words(flags, split_flags(setting({"CUDAGRAPH_CAPTURE_SIZES"})));
}

void translate_mad_vllm(Overlay& out) {
  const Node entry = out.take_entry();
  const Node older = out.is_on("RUN_MORI") ? out.variable("RUN_MORI") : Node();  // MoRIIO in dp mode.
  const bool wide = fill_mad_mode(out, out.variable("WIDE_EP") ? out.variable("WIDE_EP") : older);
  const Node connector = out.variable("CONNECTOR");
  out.follow("transfer", connector, connector.one_of({"rixl", "moriio"}) == "rixl" ? "nixl" : "moriio");
  const Node transfer = out.recipe()["transfer"];
  const bool is_nixl = transfer.one_of({"moriio", "nixl"}) == "nixl";
  if (is_nixl && wide)
    transfer.fail("MAD's dp mode over NIXL is DeepEP, which evalbisect cannot honour; use moriio");
  // The entry's variables beat the launcher's defaults, and the caller's beat both.
  out.add_variables("model.env", out.constants()[is_nixl ? "nixl_env" : "moriio_env"]);
  out.add_variables("model.env", entry["env"]);
  for (const std::string& role : out.roles()) {
    std::vector<Node> words = mad_flags(out, entry, role, wide);
    const Node tp = lift_flag(words, {"--tensor-parallel-size", "-tp"});
    out.fill_size(role, "tp", wide ? 1 : is_nixl ? tp.integer(1, 4096).value_or(1) : mad_gpus(out, role));
    if (wide) out.fill_size(role, "dp", std::max(1, mad_gpus(out, role) / *out.size(role, "tp").integer()));
    out.span_nodes(role, read_layout(out.recipe()["topology"], role).ranks());
    if (!is_nixl) add_mad_moriio_flags(out, entry["env"], role, wide);
    out.add_words("model." + role + ".flags", words);
  }
  if (wide) add_vllm_wide_layers(out);
  out.use("always");
  out.use(is_nixl ? "nixl" : "moriio");
}

}  // namespace

const Dialect kMadSglang{"mad-sglang", "sglang", "MAD's launcher", translate_mad_sglang};
const Dialect kMadVllm{"mad-vllm", "vllm", "MAD's launcher", translate_mad_vllm};

}  // namespace evalbisect
