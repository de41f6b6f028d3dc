#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "recipe/dialects/overlay.h"
#include "recipe/dialects/readers.h"
#include "recipe/flags.h"
#include "recipe/services.h"

namespace evalbisect {
namespace {

// What the launcher's variables, or else the recipe's topology, say of a role.
struct InferencexRole {
  std::string name;
  std::string side;  // An aggregated server takes prefill's settings.
  int tp = 1;
  bool ep = false, dp = false;

  std::string flags() const { return "model." + name + ".flags"; }
  std::string env() const { return "model." + name + ".env"; }
};

Node whole_number_at(int64_t value, const Position& where) {
  return Node::scalar(std::to_string(value), where);
}

// Lays the launcher's common layer, and gives the roles. DP attention is always as wide as TP.
std::vector<InferencexRole> start_inferencex(Overlay& out) {
  out.use(launcher_constants("inferencex")["always"]);
  out.follow_counts(false);
  std::vector<InferencexRole> roles;
  for (const std::string& name : out.roles()) {
    InferencexRole& role = roles.emplace_back(InferencexRole{name, name == "decode" ? name : "prefill"});
    const std::string prefix = upper(role.side);
    out.follow_size(name, "tp", out.variable(prefix + "_TP_SIZE"));
    out.fill_size(name, "tp", out.gpus_per_node());
    role.tp = *out.size(name, "tp").integer();
    out.span_nodes(name, role.tp);
    role.ep = out.follow_ep(name, out.variable(prefix + "_ENABLE_EP"), out.is_on(prefix + "_ENABLE_EP"));
    if (Node dp = out.variable(prefix + "_ENABLE_DP"); dp && (out.is_on(dp.key) || out.size(name, "dp"))) {
      dp.text = std::to_string(out.is_on(dp.key) ? role.tp : 1);
      out.follow_size(name, "dp", dp);
    }
    role.dp = out.size(name, "dp").integer() > 1;
  }
  return roles;
}

// The highest of a list such as 8x16x32. The launcher asks its questions at it.
int follow_inferencex_load(Overlay& out) {
  const Node levels = out.variable("BENCH_MAX_CONCURRENCY");
  int most = 0;
  for (const std::string& text : split(levels.string("512"), 'x')) {
    Node level = Node::scalar(text, levels.where);
    level.key = "BENCH_MAX_CONCURRENCY";
    most = std::max(most, *level.integer(1, 16384));
  }
  if (!out.recipe()["eval"]["concurrency"]) out.set("eval.concurrency", whole_number_at(most, levels.where));
  return most;
}

int inferencex_drafts(Overlay& out) { return out.variable("DECODE_MTP_SIZE").integer(0, 64).value_or(0); }

// A string passes through the launcher's shell twice, and loses one backslash before a quote on the way.
std::vector<Node> twice_read_words(Node flags) {
  if (!flags.is_scalar()) return split_flags(flags);
  flags.text = replace_all(flags.text, "\\\"", "\"");
  return shell_words(flags);
}

// A number, or a product of numbers and the launcher's sizes.
Node inferencex_product(const Node& formula, const std::map<std::string, int>& sizes) {
  int64_t product = 1;
  for (const std::string& factor : split(formula.string(), '*')) {
    const std::string word(trim(factor));
    const auto value = sizes.contains(word) ? std::optional<int64_t>(sizes.at(word)) : parse_int(word);
    if (!value || __builtin_mul_overflow(product, *value, &product))
      formula.fail(fmt::format("'{}' must be a product of whole numbers and the launcher's sizes, not '{}'",
                               formula.key, formula.text));
  }
  return whole_number_at(product, formula.where);
}

std::pair<int, int> graph_range(const Node& range) {
  static const Pattern form(R"(^(\d{1,4})-(\d{1,4})$)");
  const std::string text = range.string();
  const auto match = form.find(text);
  if (!match) range.fail(fmt::format("'{}' must be a range such as 1-128, not '{}'", range.key, text));
  return {static_cast<int>(*parse_int(match->at(1))), static_cast<int>(*parse_int(match->at(2)))};
}

// The settings of InferenceX's SGLang launcher for one cell.
class InferencexSglang {
 public:
  explicit InferencexSglang(Overlay& out)
      : out_(out),
        entry_(out.take_entry()),
        roles_(start_inferencex(out)),
        load_(follow_inferencex_load(out)),
        drafts_(inferencex_drafts(out)) {
    Node name = out.recipe()["model"].require("model");
    agentic_ = out.is_on("IS_AGENTIC") || name.text.ends_with("-AgentX");
    name.text = Pattern("-(DI|AgentX)$").replace(name.text, "");
    out.recipe().set("model.model", name);
    const Node offloading = out.variable("KV_OFFLOADING");
    hicache_ = offloading.one_of({"none", "dram"}, "none") != "none";
    if (hicache_) out.variable("KV_OFFLOAD_BACKEND").one_of({"hicache"});
    const Node& own = out.constants()["by_model"][name.text];
    if (hicache_ && !own["hicache"])
      offloading.fail(fmt::format(
          "HiCache for {} is sized by a script of InferenceX's that evalbisect does not know", name.text));
    out.use("always");
    out.use("agentic", agentic_);
    out.use(own["always"]);
    if (hicache_) out.use(own["hicache"]);
    pinned_ranks_ = !own["always"]["roles"].is_null();
  }

  void translate() {
    std::vector<Node> base = twice_read_words(entry_["base_flags"]);
    const Node transfer = out_.variable("KV_P2P_TRANSFER");
    out_.follow("transfer", transfer, transfer.text);
    const Node listed = lift_flag(base, {"--disaggregation-transfer-backend"});
    if (!out_.recipe()["transfer"]) out_.set("transfer", listed);
    out_.add_words("model.base_flags", base);
    for (const InferencexRole& role : roles_) {
      add_mode_flags(role);
      role.side == "prefill" ? add_prefill_flags(role) : add_decode_flags(role);
    }
    // Room is left for the prompt.
    const auto context = prefill_section()["context_length"].integer(2);
    if (context && !out_.recipe()["eval"]["max_tokens"]) {
      const int budget = std::min(16384, *context > 4096 ? *context - 4096 : *context / 2);
      out_.set("eval.max_tokens", whole_number_at(budget, prefill_section()["context_length"].where));
    }
  }

 private:
  const Node& prefill_section() const { return entry_["prefill"][roles_[0].dp ? "dp" : "no_dp"]; }

  void add_switch(const InferencexRole& role, const char* flag, const Node& setting) {
    if (setting.boolean()) out_.add_words(role.flags(), {Node::scalar(flag, setting.where)});
  }

  void add_graph_sizes(const InferencexRole& role, const Node& section) {
    Node sizes = section["cuda_graph_bs"];
    if (const Node& range = section["cuda_graph_bs_range"]) {
      const auto [first, last] = graph_range(range);
      sizes = Node::scalar(fmt::format("$(seq {} {})", first, last), range.where);
    }
    out_.add_words(role.flags(), {Node::scalar("--cuda-graph-bs", sizes.where)});
    out_.add_words(role.flags(), split_flags(sizes));
  }

  void add_mode_flags(const InferencexRole& role) {
    std::vector<Node> words = role.ep ? twice_read_words(entry_["ep_flags"]) : std::vector<Node>();
    // "fake" routes tokens to the wrong experts, for even load. The launcher drops it to score accuracy.
    std::vector<Node> without = words;
    if (lift_flag(without, {"--ep-dispatch-algorithm"}).text == "fake") words = without;
    out_.add_words(role.flags(), words);
    if (drafts_ > 0) {
      const Position where = out_.variable("DECODE_MTP_SIZE").where;
      out_.add_words(role.flags(), twice_read_words(entry_["mtp_flags"]));
      out_.add_flag(role.flags(), "--speculative-num-steps", whole_number_at(drafts_, where));
      out_.add_flag(role.flags(), "--speculative-num-draft-tokens", whole_number_at(drafts_ + 1, where));
    }
    if (role.dp) out_.add_words(role.flags(), twice_read_words(entry_["dp_flags"]));
    out_.add_flag(role.flags(), "--mem-fraction-static", entry_[role.side]["mem_fraction_static"]);
  }

  void add_prefill_flags(const InferencexRole& role) {
    const Node& section = prefill_section();
    out_.add_flag(
        role.flags(), "--max-running-requests",
        role.dp && role.ep ? whole_number_at(load_, entry_.where) : section["max_running_requests"]);
    const std::map<std::string, int> sizes{{"MORI_MAX_DISPATCH_TOKENS_PREFILL", kPrefillDispatch},
                                           {"PREFILL_TP_SIZE", role.tp},
                                           {"DECODE_TP_SIZE", roles_.back().tp}};
    out_.add_flag(role.flags(), "--chunked-prefill-size",
                  inferencex_product(section["chunked_prefill_size"], sizes));
    add_switch(role, "--disable-cuda-graph", entry_["prefill"]["disable_cuda_graph"]);
    if (!entry_["prefill"]["disable_cuda_graph"].boolean()) add_graph_sizes(role, section);
    if (!agentic_ && !hicache_)
      add_switch(role, "--disable-radix-cache", entry_["prefill"]["disable_radix_cache"]);
    out_.add_flag(role.flags(), "--context-length", section["context_length"]);
    out_.add_flag(role.flags(), "--max-total-tokens", section["max_total_tokens"]);
    const Node& overlap = section["enable_two_batch_overlap"];
    add_switch(role, "--enable-two-batch-overlap", overlap);
    if (overlap.boolean()) out_.set(role.env() + ".MORI_ENABLE_SDMA", Node::scalar("true", overlap.where));
    set_dispatch_tokens(role, kPrefillDispatch);
  }

  void add_decode_flags(const InferencexRole& role) {
    const Node& section = entry_["decode"][role.dp ? "dp" : role.ep ? "ep_only" : "no_dp"];
    const int graphed = graph_range(section["cuda_graph_bs_range"]).second * role.tp;
    out_.add_flag(
        role.flags(), "--max-running-requests",
        role.dp ? whole_number_at(role.ep ? load_ : graphed, entry_.where) : section["max_running_requests"]);
    add_graph_sizes(role, section);
    add_switch(role, "--prefill-round-robin-balance", entry_["decode"]["prefill_round_robin_balance"]);
    out_.add_flag(
        role.flags(), "--context-length",
        section["context_length"] ? section["context_length"] : prefill_section()["context_length"]);
    add_switch(role, "--disaggregation-decode-enable-radix-cache",
               entry_["decode"]["disagg_decode_enable_radix_cache"]);
    const int tokens = role.dp && role.ep ? load_ / role.tp : kDecodeDispatch;
    set_dispatch_tokens(role, tokens * (drafts_ + 1));
    const std::string threshold = "env.SGLANG_MORI_DISPATCH_INTER_KERNEL_SWITCH_THRESHOLD";
    if (role.dp && role.ep && !out_.recipe().at_path(threshold))
      out_.set(threshold, whole_number_at(int64_t{2} * tokens, entry_.where));
  }

  void set_dispatch_tokens(const InferencexRole& role, int tokens) {
    if (!pinned_ranks_)
      out_.set(role.env() + ".SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK",
               whole_number_at(tokens, entry_.where));
  }

  static constexpr int kPrefillDispatch = 8192, kDecodeDispatch = 512;  // Tokens for a rank, from its env.sh.

  Overlay& out_;
  Node entry_;
  std::vector<InferencexRole> roles_;
  int load_, drafts_;
  bool agentic_ = false, hicache_ = false;
  bool pinned_ranks_ = false;  // The model has its own number of tokens for a rank.
};

void translate_inferencex_sglang(Overlay& out) { InferencexSglang(out).translate(); }

// Its launcher has no way to span nodes.
void refuse_wide_worker(Overlay& out, const InferencexRole& role) {
  if (const Node& nodes = out.size(role.name, "nodes"); nodes.integer() > 1)
    nodes.fail(fmt::format("{} would span nodes, which InferenceX's launcher cannot do with this engine",
                           role.name));
}

void translate_inferencex_vllm(Overlay& out) {
  const Node entry = out.take_entry();
  for (const char* name : {"PREFILL_ENABLE_DP", "DECODE_ENABLE_DP"}) {
    if (out.is_on(name))
      out.variable(name).fail(
          fmt::format("{} cannot be honoured for vLLM; a recipe can set topology.dp", name));
  }
  for (const InferencexRole& role : start_inferencex(out)) {
    refuse_wide_worker(out, role);
    std::vector<Node> words = twice_read_words(entry[role.side + "_flags"]);
    lift_flag(words, {"--tensor-parallel-size", "-tp"});  // Its number only holds the place.
    if (role.ep) lift_flag(words, {"--enable-expert-parallel"}, false);
    out.add_words(role.flags(), words);
    out.add_variables(role.env(), entry[role.side + "_env"]);
  }
  follow_inferencex_load(out);
  out.add_variables("model.env", entry["env"]);
  if (entry["hf_dir"] && !out.recipe()["model"]["path"]) {
    const fs::path folder =
        fs::path(out.variable("MODEL_DIR").string("/it-share/data")) / entry["hf_dir"].string();
    out.set("model.path", snapshot_or_caveat(out, Node::scalar(folder, entry["hf_dir"].where)));
  }
  out.use("always");
  out.use("router_image", out.recipe()["image"] || out.variable("IMAGE"));
}

void translate_inferencex_atom(Overlay& out) {
  const Node entry = out.take_entry();
  const std::vector<InferencexRole> roles = start_inferencex(out);
  const int drafts = inferencex_drafts(out);
  const Node load = whole_number_at(follow_inferencex_load(out), entry.where);
  for (const InferencexRole& role : roles) {
    refuse_wide_worker(out, role);
    if (role.ep && !role.dp) out.size(role.name, "ep").fail("ATOM's launcher has no EP without DP attention");
    out.add_flag(role.flags(), "--max-num-seqs", role.side == "decode" ? load : entry["max_num_seqs"]);
    if (!role.dp) continue;
    const std::string mode = role.ep ? "ep_dp" : "tp_dp";
    const Node& own = entry[fmt::format("{}_{}_flags", role.side, mode)];
    out.add_words(role.flags(), twice_read_words(own ? own : entry[mode + "_flags"]));
    out.add_variables("model.env", entry[mode + "_env"]);
  }
  const std::string flags = "model.base_flags";
  if (drafts > 0) {
    out.add_words(flags, twice_read_words(entry.require("mtp_flags")));
    out.add_words(flags, {whole_number_at(drafts, entry["mtp_flags"].where)});
  }
  out.add_words(flags, twice_read_words(entry["kv_cache_flags"]));
  out.set("model.block_size", entry["block_size"]);
  out.add_flag(flags, "--gpu-memory-utilization", entry["mem_frac_static"]);
  for (const std::string key : {"max_model_len", "max_num_batched_tokens", "scheduler_delay_factor"})
    out.add_flag(flags, "--" + replace_all(key, "_", "-"), entry[key]);
  const Node& with_dp = entry["online_quant_dpa_config"];
  out.add_flag(flags, "--online_quant_config",
               roles[0].dp && with_dp ? with_dp : entry["online_quant_config"]);
  out.add_variables("model.env", entry["env"]);
  out.use("always");
}

}  // namespace

const Dialect kInferencexSglang{"inferencex-sglang", "sglang", "InferenceX's launcher",
                                translate_inferencex_sglang};
const Dialect kInferencexVllm{"inferencex-vllm", "vllm", "InferenceX's launcher", translate_inferencex_vllm};
const Dialect kInferencexAtom{"inferencex-atom", "atom", "InferenceX's launcher", translate_inferencex_atom};

}  // namespace evalbisect
