#include <fmt/format.h>

#include <cmath>

#include "recipe/dialects/dialects.h"
#include "recipe/dialects/translation.h"
#include "recipe/recipe.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

constexpr int kSlurmGpusPerNode = 8;

// The index names recipes/PRECISION/MODEL/LENGTHS/LAYOUT.yaml. A copy may be PRECISION-MODEL-LAYOUT.yaml.
bool index_names_file(const std::string& listed, const fs::path& file) {
  const Strings steps = split(listed, '/');
  if (steps.size() < 4) return false;
  const Strings last(steps.end() - 4, steps.end());
  return file.string().ends_with("/" + join(last, "/")) ||
         file.filename() == join({last[0], last[1], last[3]}, "-");
}

// Null if there is no index, or it does not list the file.
Node find_index_entry(const fs::path& recipe) {
  const fs::path file = fs::absolute(recipe).lexically_normal();
  fs::path dir = file.parent_path();
  for (; !fs::exists(dir / "nightly-configs.yaml"); dir = dir.parent_path()) {
    if (dir == dir.parent_path()) return {};
  }
  const Node index = read_yaml(dir / "nightly-configs.yaml");
  for (const Node& entry : index.entries()) {
    for (const Node& lengths : entry["seq-len-configs"].items()) {
      for (const Node& space : lengths["search-space"].items()) {
        if (index_names_file(space["config_file"].string(), file)) return entry;
      }
    }
  }
  return {};
}

// The caller's variable if it is set, else the index's value.
Node launcher_input(const Environment& caller, const std::string& name, const Node& indexed) {
  const auto found = caller.find(name);
  return found == caller.end() || found->second.empty() ? indexed : Node::scalar(found->second, {name});
}

void translate_slurm_model(Translation& out, const fs::path& file, const Environment& caller,
                           const Node& entry) {
  Node path =
      launcher_input(caller, "MODEL_PATH", entry["model_path"] ? entry["model_path"] : entry["model"]);
  if (fs::path(path.string()).filename().string().starts_with("models--")) {
    if (const auto revision = try_read_file(fs::path(path.text) / "refs/main")) {
      path.text += "/snapshots/" + std::string(trim(*revision));
    } else {
      add_caveat(out.recipe(), path.where,
                 "the model's path is a Hugging Face cache whose refs/main cannot be read from here, so no "
                 "snapshot was chosen; export MODEL_PATH");
    }
  }
  out.set("model.model", Node::scalar(file.stem(), {file}));
  out.set("model.model", launcher_input(caller, "MODEL", entry["model"]));
  out.set("model.path", path ? path : Node::scalar(kUnknownModelPath, {file}));
}

void translate_slurm_env(Translation& out, const std::string& from, const std::string& to) {
  Node env = out.recipe().at_path(to);
  for (const Node& entry : out.take(from).entries()) {
    Node value = as_python_prints(entry);
    if (!entry.quoted && value.quoted) value.text = lower(value.text);
    env.put(entry.key, literal(value));
  }
  if (env) out.recipe().set(to, std::move(env));
}

// `runtime.wide_ep` may have a value for one role.
const Node& role_setting(Translation& out, const std::string& role, const std::string& key) {
  const Node& shared = out.take_required("runtime." + key);
  const Node& own = out.take(fmt::format("runtime.wide_ep.{}_{}", role, key));
  return own ? own : shared;
}

void translate_slurm_role(Translation& out, const std::string& role) {
  const std::string sizes = "backend.sglang_config." + role + ".";
  const std::string flags = "roles." + role + ".flags";
  const Node& tp = out.take_required(sizes + "tensor-parallel-size");
  out.set("topology." + role + ".tp", tp);
  if (tp.integer(1, 4096) > kSlurmGpusPerNode) {
    add_caveat(
        out.recipe(), tp.where,
        fmt::format("{} with TP {} would span nodes, but a server runs on one node here", role, tp.text));
  }
  if (const Node& ep = out.take(sizes + "expert-parallel-size"); ep.integer(1, 4096) > 1)
    out.set("topology." + role + ".ep", ep);
  // Attention DP divides the TP group and takes no further GPUs, so it is not topology.dp.
  if (const Node& dp = out.take(sizes + "data-parallel-size"); dp.integer(1, 4096) > 1) {
    out.add_words(flags, {Node::scalar("--enable-dp-attention", dp.where)});
    out.add_flag(flags, "--dp-size", dp);
  }
  if (out.take("resources." + role + "_workers").integer(1, 4096) > 1)
    out.decline("resources." + role + "_workers", "one " + role + " server is started");

  for (const char* key : {"max_running_requests", "mem_fraction_static", "chunked_prefill_size"})
    out.add_flag(flags, "--" + replace_all(key, "_", "-"), role_setting(out, role, key));
  for (const std::string& owner : {std::string("common"), role})
    out.add_words(flags, shell_words(out.take("runtime.wide_ep." + owner + "_extra_flags")));
  for (const Node& argument : out.take("model.server_args").items())
    out.add_words(flags, {literal(argument)});
  translate_slurm_env(out, "runtime.wide_ep." + role + "_extra_env", "roles." + role + ".env");
  out.set("roles." + role + ".port", out.take_required("runtime." + role + "_port"));
}

void translate_slurm_runtime(Translation& out, const Node& constants) {
  out.set("image", out.take_required("runtime.image"));
  out.set("transfer", out.take("runtime.kv_transfer_backend"));
  out.set("block_size", out.take_required("runtime.page_size"));
  out.set("roles.router.port", out.take_required("runtime.lb_port"));
  out.set("roles.prefill.ports.bootstrap", out.take_required("runtime.prefill_bootstrap_port"));
  out.add_flag("roles.decode.flags", "--disaggregation-bootstrap-port",
               out.take_required("runtime.decode_bootstrap_port"));
  out.add_flag("flags", "--disaggregation-ib-device", out.take_required("runtime.ib_devices"));
  out.add_flag("flags", "--kv-cache-dtype", out.take("runtime.wide_ep.kv_cache_dtype"));
  for (const std::string key : {"attention_backend", "prefill_attention_backend", "decode_attention_backend",
                                "swa_full_tokens_ratio", "max_total_tokens", "moe_a2a_backend"}) {
    out.add_flag("flags", "--" + replace_all(key, "_", "-"), out.take("runtime." + key));
  }
  if (const Node& backend = out.take("runtime.moe_a2a_backend"))
    out.add_flag("flags", "--deepep-mode", Node::scalar("normal", backend.where));
  out.set("env.SGLANG_USE_ROCM700A", out.take("runtime.rocm700a"));
  out.decline("runtime.dist_socket_ifname", "it is for a server that spans nodes");

  if (!out.take("mtp.enabled").boolean()) {
    out.take("mtp");
    return;
  }
  for (const Node& usual : constants["mtp"].entries()) {
    const Node& given = out.take("mtp." + usual.key);
    out.add_flag("flags", "--speculative-" + replace_all(usual.key, "_", "-"), given ? given : usual);
  }
  out.add_flag("flags", "--speculative-draft-model-path", out.take("mtp.draft_model_path"));
}

void translate_slurm_gate(Translation& out) {
  for (const std::string key : {"concurrencies", "num_prompts_factor", "random_range_ratio"})
    out.decline("bench." + key, "speed is not measured");
  out.set("eval.concurrency", out.take("runtime.max_running_requests"));
  out.set("eval.shots", out.take("bench.accuracy.num_shots"));
  out.set("eval.limit", out.take("bench.accuracy.num_questions"));
  const Node& threshold = out.take("bench.accuracy.threshold");
  if (!out.take("bench.accuracy.enabled").boolean()) {
    out.decline("bench.accuracy.threshold", "'enabled' is off, so the score is not held to it");
    return;
  }
  // Upstream wants a score strictly above the threshold, which matters only if one can equal it.
  double floor = threshold.number(0, 1).value_or(0.91);
  const double questions = *out.recipe()["eval"]["limit"].integer(1, 1'000'000);
  if (std::abs(floor * questions - std::round(floor * questions)) < 1e-9)
    floor = std::min(1.0, floor + 0.5 / questions);
  out.set("gate.min_accuracy", Node::scalar(fmt::format("{:.8g}", floor), threshold.where));
}

}  // namespace

bool is_sglang_slurm_recipe(const Node& root) {
  return root["backend"].is_map() && root["backend"]["sglang_config"];
}

Node read_sglang_slurm_recipe(const Node& root, const fs::path& file, const Environment& caller) {
  const Node& constants = launcher_constants("sglang-slurm");
  const Node entry = find_index_entry(file);
  Translation out(root);
  out.recipe().merge(constants["always"]);
  translate_slurm_model(out, file, caller, entry);
  if (!root["model"]) {
    const Node& deepseek = constants["deepseek_v4"];
    out.add_words("flags", deepseek["flags"].items());
    for (const Node& variable : deepseek["env"].entries()) out.set("env." + variable.key, variable);
    const Node precision = launcher_input(caller, "PRECISION", entry["precision"]);
    if (!precision)
      add_caveat(out.recipe(), root.where, "the precision is unknown; export PRECISION if it is fp4");
    if (precision.string() == "fp4")
      out.set("env.SGLANG_DSV4_FP4_EXPERTS", Node::scalar("true", precision.where));
  }
  translate_slurm_runtime(out, constants);
  translate_slurm_env(out, "model.env", "env");
  for (const char* role : {"prefill", "decode"}) translate_slurm_role(out, role);
  // A size that the roles share is the recipe's, where --set topology.tp can change it.
  if (Node topology = out.recipe()["topology"];
      topology["prefill"].to_json() == topology["decode"].to_json()) {
    topology.merge(Node(topology["prefill"]));
    topology.erase("prefill");
    topology.erase("decode");
    out.recipe().put("topology", std::move(topology));
  }
  translate_slurm_gate(out);
  return out.finish();
}

}  // namespace evalbisect
