#include "recipe/dialects/dialects.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "recipe/dialects/overlay.h"
#include "recipe/dialects/readers.h"
#include "recipe/models.h"

namespace evalbisect {
namespace {

// Unlike Node::at_path(), it minds no shape on the way.
bool has_path(const Node& root, const std::string& dotted) {
  const Node* node = &root;
  for (const std::string& step : split(dotted, '.')) {
    node = node->is_map() ? node->find(step) : nullptr;
    if (node == nullptr) return false;
  }
  return true;
}

bool any_has(const std::vector<Node>& entries, const Strings& paths) {
  return std::ranges::any_of(entries, [&](const Node& entry) {
    return std::ranges::any_of(paths, [&](const std::string& path) { return has_path(entry, path); });
  });
}

bool has_only_keys(const Node& map, const Strings& keys) {
  return !map.is_list() && std::ranges::all_of(map.children, [&](const Node& entry) {
    return std::ranges::count(keys, entry.key) > 0;
  });
}

// Some have flags by role and mode, and none has a key that only evalbisect knows.
bool is_amd_disagg_catalogue(const std::vector<Node>& entries) {
  const auto is_upstream = [](const Node& entry) {
    return entry.is_map() &&
           has_only_keys(entry, {"model", "env", "tp_env", "ep_env", "base_flags", "prefill", "decode",
                                 "experimental_flags"}) &&
           has_only_keys(entry["prefill"], {"tp", "ep"}) && has_only_keys(entry["decode"], {"tp", "ep"});
  };
  return std::ranges::all_of(entries, is_upstream) && any_has(entries, {"prefill", "decode"});
}

// MAD's two model files have one name and one shape.
const Dialect* dialect_of_mad_models(const std::vector<Node>& entries, const std::string& engine) {
  static const Pattern sglang_flag("--(mem-fraction-static|disable-radix-cache|(disable-)?cuda-graph)");
  const std::string text = dump_json(Node{.kind = Node::Kind::kList, .children = entries}.to_json());
  if (sglang_flag.found_in(text)) return &kMadSglang;
  return engine == "sglang" && !any_has(entries, {"env"}) ? &kMadSglang : &kMadVllm;
}

// A model file is one job if MODEL_NAME picks an entry, as it does for the launchers.
std::optional<Job> job_of_model_file(const Node& root, const fs::path& file, const Environment& caller) {
  if (root["model"] || root["engine"] || root["topology"]) return std::nullopt;
  const Dialect* dialect = dialect_of_models(model_entries(root), "");
  if (dialect == nullptr && root["models"])
    root["models"].fail("this is a model file; give a recipe, and this file as --models");
  if (dialect == nullptr) return std::nullopt;
  const Node name = caller_variable(caller, "MODEL_NAME");
  if (!name) {
    (root["models"] ? root["models"] : root)
        .fail(fmt::format("this is a model file of {}; give a recipe, and this file as --models, or export "
                          "MODEL_NAME",
                          dialect->owner));
  }
  Job job{.recipe = {.kind = Node::Kind::kMap, .where = root.where},
          .variables = {.kind = Node::Kind::kMap},
          .models = file};
  for (const char* key : {"name", "model"}) job.recipe.put(key, name);
  return job;
}

}  // namespace

Node over_launcher(const Dialect& dialect, Node recipe, const LauncherInputs& inputs) {
  const Node engine = recipe["engine"];
  const std::string name = lower((engine.is_map() ? engine["extends"] : engine).string());
  const bool is_other = name.empty() ? has_path(engine, "serve") : name != dialect.engine;
  if (is_other && &dialect == &kSglangSlurm) return recipe;
  if (is_other && &dialect == &kAmdDisagg && !inputs.job_variables) return recipe;  // Its keys are ours too.
  if (is_other && !name.empty()) {
    engine.fail(
        fmt::format("the model file is for {} with {}, not with {}", dialect.owner, dialect.engine, name));
  }
  if (!engine.is_map() && &dialect != &kSglangSlurm) recipe.erase("engine");  // A layer has the profile.
  Overlay overlay(std::move(recipe), dialect, inputs);
  dialect.translate(overlay);
  return overlay.finish();
}

std::vector<ListedJob> list_jobs(const Node& root, const fs::path& file, const Environment& caller) {
  if (root["steps"].is_list()) return list_vllm_steps(root, file, caller);
  if (!any_has(root.children, {"framework"}) || !any_has(root.children, {"seq-len-configs", "scenarios"}))
    return {};
  return any_has(root.children, {"image"}) ? list_inferencex_jobs(root, file, caller)
                                           : list_sglang_jobs(root, file, caller);
}

Job read_job(const Node& root, const fs::path& file, const std::string& vendor, const Environment& caller) {
  if (!root["runtime"]) refuse_unread_kind(root);
  if (!root["model"] && (root["model_name"] || root["accuracy_threshold"]))
    return {read_vllm_gsm8k_config(root, vendor)};
  if (has_path(root, "backend.sglang_config")) {
    return {.recipe = read_sglang_slurm_recipe(root, file, find_sglang_entry(file), caller),
            .dialect = &kSglangSlurm};
  }
  return job_of_model_file(root, file, caller).value_or(Job{root});
}

void refuse_unread_kind(const Node& root) {
  for (const Node& kind : launcher_constants("unread").items()) {
    const auto has = [&](const std::string& path) { return has_path(root, path); };
    if (std::ranges::all_of(kind["keys"].strings(), has))
      root.fail(fmt::format("this is {}, a kind of file that evalbisect does not read", kind["is"].text));
  }
}

const Dialect* dialect_of_models(const std::vector<Node>& entries, const std::string& engine) {
  if (any_has(entries, {"engine"})) return nullptr;
  if (any_has(entries, {"prefill_flags", "decode_flags"})) return &kInferencexVllm;
  if (any_has(entries, {"kv_cache_flags", "tp_dp_flags"})) return &kInferencexAtom;
  if (any_has(entries, {"mtp_flags", "prefill.mem_fraction_static", "prefill.no_dp", "decode.no_dp"}))
    return &kInferencexSglang;
  if (any_has(entries, {"tp_flags", "dp_flags", "prefill.dp", "decode.dp"}))
    return dialect_of_mad_models(entries, lower(engine));
  return is_amd_disagg_catalogue(entries) ? &kAmdDisagg : nullptr;
}

std::string entry_suffix(const Dialect* dialect, const LauncherInputs& inputs) {
  if (dialect != &kInferencexSglang) return "";
  return Overlay({}, *dialect, inputs).is_on("IS_AGENTIC") ? "-AgentX" : "-DI";
}

}  // namespace evalbisect
