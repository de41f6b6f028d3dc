#include <fmt/format.h>

#include <cmath>

#include "recipe/dialects/overlay.h"
#include "recipe/dialects/readers.h"
#include "recipe/plan/versions.h"
#include "recipe/recipe.h"

namespace evalbisect {
namespace {

// The caller's variable if it is set, else the index's value.
Node launcher_input(const Environment& caller, const std::string& name, const Node& indexed) {
  const Node given = caller_variable(caller, name);
  return given ? given : indexed;
}

// Where a checkpoint is, given its hub id, a path, or both. HF_CACHE beats the path, which is one site's.
Node find_weights(Translation& out, const Environment& caller, const Node& id, const Node& path) {
  if (const Node cache = caller_variable(caller, "HF_CACHE"); cache && id) {
    const fs::path folder = fs::path(cache.text) / ("models--" + replace_all(id.string(), "/", "--"));
    if (const auto snapshot = current_snapshot(Node::scalar(folder, id.where))) return *snapshot;
    out.set("env.HF_HUB_CACHE", cache);  // It may be on the nodes alone.
    return id;
  }
  return path ? snapshot_or_caveat(out, path) : id;
}

void translate_slurm_model(Translation& out, const fs::path& file, const Environment& caller,
                           const Node& entry) {
  const Node id = launcher_input(caller, "MODEL", entry["model"]);
  const Node own_path = caller_variable(caller, "MODEL_PATH");
  const Node path =
      own_path ? find_weights(out, caller, {}, own_path) : find_weights(out, caller, id, entry["model_path"]);
  out.set("model.model", id ? id : Node::scalar(file.stem(), {file}));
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

// Attention DP divides the TP group and takes no further GPUs, so it is not topology.dp. Its flags depend on
// the release.
void add_attention_dp(Translation& out, const std::string& role, const Node& dp, bool is_tp) {
  Node versions = out.recipe()["versions"];
  for (const Node& spelling : launcher_constants(kSglangSlurm.constants)["attention_dp"].entries()) {
    Draft layer(versions[spelling.key]);
    layer.add_words("roles." + role + ".flags", spelling.items());
    layer.add_words("roles." + role + ".flags", {Node::scalar(is_tp ? "${ROLE_TP}" : dp.text, dp.where)});
    versions.put(spelling.key, layer.recipe());
  }
  out.recipe().put("versions", std::move(versions));
}

void translate_slurm_role(Translation& out, const std::string& role) {
  const std::string flags = "roles." + role + ".flags";
  const Node& tp = out.take_required("backend.sglang_config." + role + ".tensor-parallel-size");
  out.set("topology." + role + ".tp", tp);
  const auto size = [&](const char* key) {  // Decode's are prefill's unless it has its own.
    const Node& own = out.take(fmt::format("backend.sglang_config.{}.{}", role, key));
    return own ? own : out.take(fmt::format("backend.sglang_config.prefill.{}", key));
  };
  if (const Node ep = size("expert-parallel-size"); ep.integer(1, 4096) > 1)
    out.set("topology." + role + ".ep", ep);
  if (const Node dp = size("data-parallel-size"); dp.integer(1, 4096) > 1)
    add_attention_dp(out, role, dp, dp.integer() == tp.integer(1, 4096));

  for (const char* key : {"max_running_requests", "mem_fraction_static", "chunked_prefill_size"})
    out.add_flag(flags, "--" + replace_all(key, "_", "-"), role_setting(out, role, key));
  for (const std::string& owner : {std::string("common"), role})
    out.add_words(flags, shell_words(out.take("runtime.wide_ep." + owner + "_extra_flags")));
  for (const Node& argument : out.take("model.server_args").items())
    out.add_words(flags, {literal(argument)});
  translate_slurm_env(out, "runtime.wide_ep." + role + "_extra_env", "roles." + role + ".env");
}

void translate_slurm_runtime(Translation& out, const Environment& caller) {
  const Node& image = out.take("runtime.image");
  if (out.take("runtime.pin_image").boolean() ||
      (!caller_variable(caller, "IMAGE") && !caller_variable(caller, "IMAGE_OVERRIDE")))
    out.set("image", image);
  const Node& transfer = out.take("runtime.kv_transfer_backend");
  const Node& older = out.take("runtime.transfer_backend");
  if (transfer && older && transfer.string() != older.string())
    older.fail(
        fmt::format("'transfer_backend' is {}, but 'kv_transfer_backend' is {}", older.text, transfer.text));
  out.set("transfer", transfer ? transfer : older);
  if (const Node& hip = out.take("runtime.mc_disable_hip");
      says_yes(hip) && out.recipe()["transfer"].text == "mooncake")
    out.set("env.MC_DISABLE_HIP", Node::scalar("1", hip.where));
  const auto workers = [&](const char* key) { return out.take(key).integer(1, 1024).value_or(1); };
  const std::string mode =
      fmt::format("{}p{}d", workers("resources.prefill_workers"), workers("resources.decode_workers"));
  out.set("topology.mode", Node::scalar(mode, out.recipe().where));
  out.set("block_size", out.take_required("runtime.page_size"));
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
}

// Several processes of a role may come to share a host, so then the ports are only the usual ones.
void translate_slurm_ports(Translation& out, bool spans_nodes) {
  const bool fixed = !spans_nodes && out.recipe()["topology"]["mode"].text == "1p1d";
  for (const std::string role : {"prefill", "decode"})
    out.set(fixed ? "roles." + role + ".port" : "engine.ports.http." + role,
            out.take_required("runtime." + role + "_port"));
  out.set(fixed ? "roles.prefill.ports.bootstrap" : "engine.ports.bootstrap.prefill",
          out.take_required("runtime.prefill_bootstrap_port"));
  out.set("roles.router.port", out.take_required("runtime.lb_port"));
}

// Only a recipe with a worker that spans nodes gets these, on all its servers. Returns whether it is one.
bool translate_slurm_wide_env(Translation& out, const Node& constants, const Environment& caller) {
  const Node& interface = out.take("runtime.dist_socket_ifname");
  const int gpus = caller_variable(caller, "GPUS_PER_NODE").integer(1, 4096).value_or(kUsualGpusPerNode);
  const auto tp = [&](const std::string& role) {
    return out.take_required("backend.sglang_config." + role + ".tensor-parallel-size").integer(1, 4096);
  };
  if (tp("prefill") <= gpus && tp("decode") <= gpus) return false;
  out.add_variables("env", constants["wide_env"]);
  out.set("env.NCCL_IB_HCA", out.take("runtime.ib_devices"));
  for (const std::string user : {"GLOO", "NCCL", "MORI"})
    out.set("env." + user + "_SOCKET_IFNAME", interface);
  if (!out.take("mtp.enabled").boolean()) out.add_variables("env", constants["wide_env_without_mtp"]);
  return true;
}

void translate_slurm_mtp(Translation& out, const Node& constants, const Environment& caller) {
  if (!out.take("mtp.enabled").boolean()) {
    out.take("mtp");
    return;
  }
  for (const Node& usual : constants["mtp"].entries()) {
    const Node& given = out.take("mtp." + usual.key);
    out.add_flag("flags", "--speculative-" + replace_all(usual.key, "_", "-"), given ? given : usual);
  }
  const Node draft = find_weights(out, caller, out.take("mtp.draft_model"), out.take("mtp.draft_model_path"));
  out.add_flag("flags", "--speculative-draft-model-path", draft);
  if (draft.text.starts_with('/')) {  // A snapshot links to files beside it.
    const std::string folder = draft.text.substr(0, draft.text.find("/snapshots/"));
    append_to(out.recipe(), "runner.mounts", literal(fmt::format("{0}:{0}:ro", folder), draft.where));
  }
}

void translate_slurm_gate(Translation& out) {
  for (const std::string key : {"num_prompts_factor", "random_range_ratio"}) out.take("bench." + key);
  if (out.take("bench.concurrencies"))
    add_caveat(out.recipe(), {kSglangSlurm.owner},
               "'bench.concurrencies' is not honoured: speed is not measured");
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

// What depends on --set and on what is under test.
void translate_slurm_launch(Overlay& out) {
  for (const std::string& role : out.roles())
    out.span_nodes(role, out.size(role, "tp").integer().value_or(1));
  const Node image = out.variable("IMAGE") ? out.variable("IMAGE") : out.variable("IMAGE_OVERRIDE");
  out.follow("image", image, image.text);
  const bool has_repo = !out.inputs().repo.empty() || out.recipe()["source"]["repo"];
  const bool runs_checkout =
      has_repo && (!out.variable("SGLANG_USE_CHECKOUT_RUNTIME") || out.is_on("SGLANG_USE_CHECKOUT_RUNTIME"));
  const std::string named = out.recipe()["image"].string();
  out.use("mooncake", lower(out.recipe()["transfer"].string()) == "mooncake");
  out.use(runs_checkout ? "checkout" : named.empty() ? "no_image" : "image_alone");
  if (!out.recipe()["versions"] || out.recipe()["engine_version"] || runs_checkout || contains(named, "${"))
    return;
  // A repository that is not run must not decide the release.
  if (const std::string release = release_in(named); !release.empty()) {
    if (has_repo) out.set("engine_version", Node::scalar(release, out.recipe()["image"].where));
  } else if (release_in(out.inputs().candidate).empty()) {
    out.use("unknown_release");
  }
}

}  // namespace

const Dialect kSglangSlurm{"sglang-slurm", "sglang", "SGLang's launcher", translate_slurm_launch};

Node read_sglang_slurm_recipe(const Node& root, const fs::path& file, const Node& entry,
                              const Environment& caller) {
  const Node& constants = launcher_constants(kSglangSlurm.constants);
  Translation out(root);
  out.recipe().merge(constants["always"]);
  for (const char* key : {"name", "description"}) out.set(key, out.take(key));
  const bool spans_nodes = translate_slurm_wide_env(out, constants, caller);
  const Node& rocm700a = out.take("runtime.rocm700a");
  translate_slurm_model(out, file, caller, entry);
  if (!root["model"]) {
    const Node& deepseek = constants["deepseek_v4"];
    out.add_words("flags", deepseek["flags"].items());
    out.add_variables("env", deepseek["env"]);
    out.set("env.SGLANG_USE_ROCM700A", rocm700a);
    const Node precision = launcher_input(caller, "PRECISION", entry["precision"]);
    if (!precision)
      add_caveat(out.recipe(), root.where, "the precision is unknown; export PRECISION if it is fp4");
    if (precision.string() == "fp4")
      out.set("env.SGLANG_DSV4_FP4_EXPERTS", Node::scalar("true", precision.where));
  }
  translate_slurm_runtime(out, caller);
  translate_slurm_ports(out, spans_nodes);
  translate_slurm_mtp(out, constants, caller);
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
  return out.finish("bench.");
}

}  // namespace evalbisect
