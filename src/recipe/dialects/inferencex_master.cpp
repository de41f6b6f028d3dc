#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "recipe/dialects/overlay.h"
#include "recipe/dialects/readers.h"
#include "recipe/models.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

struct Framework {
  const char *name, *models, *router;
  const Dialect* dialect;
};

constexpr std::array kFrameworks{
    Framework{"sglang-disagg", "models.yaml", "sglang-router", &kInferencexSglang},
    Framework{"vllm-disagg", "models_vllm.yaml", "vllm-router", &kInferencexVllm},
    Framework{"atom-disagg", "models_atom.yaml", "atomesh", &kInferencexAtom}};

struct SearchSpaceItem {
  Node entry, point;
  std::string scenario;  // Such as 8k1k, or agentic.
};

std::vector<SearchSpaceItem> search_points(const Node& entry) {
  const auto length = [](const Node& tokens) {
    const int count = tokens.integer(1).value_or(1);
    return count % 1024 == 0 ? fmt::format("{}k", count / 1024) : std::to_string(count);
  };
  std::vector<Node> scenarios = entry["scenarios"].entries();
  scenarios.push_back(entry["seq-len-configs"]);  // The older name of `fixed-seq-len`.
  std::vector<SearchSpaceItem> points;
  for (const Node& scenario : scenarios) {
    for (const Node& sweep : scenario.items()) {
      const std::string name =
          scenario.key.starts_with("agentic") ? "agentic" : length(sweep["isl"]) + length(sweep["osl"]);
      for (const Node& point : sweep.require("search-space").items()) points.push_back({entry, point, name});
    }
  }
  return points;
}

int highest_load(const Node& point) {
  int most = point["conc-end"].integer(1, 16384).value_or(0);
  for (const Node& level : point["conc-list"].items())
    most = std::max(most, level.integer(1, 16384).value_or(0));
  if (most == 0) point.fail("a search space needs 'conc-list' or 'conc-end'");
  return most;
}

// Such as "8k1k 2p1d dep8 dep8 c2048". It must do for a point that is refused, too.
std::string describe_point(const SearchSpaceItem& at) {
  const auto layout = [](const Node& role) {
    const bool ep = role["ep"].string("1") != "1";
    return fmt::format("{}{}", says_yes(role["dp-attn"]) ? (ep ? "dep" : "dp") : (ep ? "tep" : "tp"),
                       role["tp"].string());
  };
  const Node& prefill = at.point["prefill"];
  const Node& decode = at.point["decode"];
  return fmt::format("{} {}p{}d {} {} c{}", at.scenario, prefill["num-worker"].string("1"),
                     decode["num-worker"].string("1"), layout(prefill), layout(decode),
                     highest_load(at.point));
}

void add_role_variables(Draft& job, const Node& role) {
  role.allow_keys({"num-worker", "tp", "ep", "dp-attn", "additional-settings"});
  const auto give = [&](const std::string& name, const auto& value, const Node& from) {
    job.recipe().put(name, Node::scalar(fmt::format("{}", value), (from ? from : role).where));
  };
  for (const Node& setting : role["additional-settings"].items()) {
    const size_t equals = setting.string().find('=');
    if (equals == std::string::npos) setting.fail(fmt::format("'{}' is not NAME=VALUE", setting.text));
    give(setting.text.substr(0, equals), setting.text.substr(equals + 1), setting);
  }
  const std::string prefix = upper(role.key);
  const int workers = role["num-worker"].integer(1, 1024).value_or(1);
  // `tp` is of one node.
  const Node nodes = job.recipe()[prefix + "_NODES"];
  const int count = nodes.integer(1, 1024).value_or(workers);
  if (count % workers != 0)
    nodes.fail(fmt::format("{} nodes cannot be shared by {} workers", count, workers));
  job.recipe().erase(prefix + "_NODES");
  give(role.key == "prefill" ? "xP" : "yD", workers, role["num-worker"]);
  give(prefix + "_TP_SIZE", *role.require("tp").integer(1, 4096) * count / workers, role["tp"]);
  give(prefix + "_ENABLE_EP", role["ep"].integer(1, 4096) > 1, role["ep"]);
  give(prefix + "_ENABLE_DP", role["dp-attn"].boolean(), role["dp-attn"]);
}

// The job's own value of every variable that says what it tests, so that the caller's count for nothing.
Node point_variables(const SearchSpaceItem& at, const Framework& framework) {
  const Node& point = at.point;
  const auto setting = [&](const char* key) { return point[key] ? point[key] : at.entry[key]; };
  at.entry.allow_keys({"image", "model", "model-prefix", "runner", "precision", "framework", "router",
                       "kv-p2p-transfer", "multinode", "disagg", "scenarios", "seq-len-configs"});
  point.allow_keys({"spec-decoding", "conc-list", "conc-start", "conc-end", "prefill", "decode", "router",
                    "kv-p2p-transfer", "kv-offloading", "kv-offload-backend"});
  setting("router")["name"].one_of({framework.router});
  Draft job({.kind = Node::Kind::kMap});
  const auto give = [&](const char* name, const std::string& text) {
    job.recipe().put(name, Node::scalar(text, point.where));
  };
  give("MODEL_NAME", fs::path(at.entry.require("model").string()).filename());
  give("BENCH_MAX_CONCURRENCY", std::to_string(highest_load(point)));
  give("IS_AGENTIC", at.scenario == "agentic" ? "1" : "0");
  give("DECODE_MTP_SIZE", "0");
  give("KV_OFFLOADING", point["kv-offloading"].string("none"));
  give("KV_P2P_TRANSFER", setting("kv-p2p-transfer").string());
  job.set("KV_OFFLOAD_BACKEND", point["kv-offload-backend"]["name"]);
  for (const char* role : {"prefill", "decode"}) add_role_variables(job, point.require(role));
  if (point["spec-decoding"].one_of({"none", "mtp"}) == "mtp" && job.recipe()["DECODE_MTP_SIZE"].text == "0")
    point["spec-decoding"].fail(
        "'spec-decoding' is mtp, but no DECODE_MTP_SIZE says how many tokens to draft");
  return job.recipe();
}

Node inferencex_floor(const fs::path& master, const std::string& model) {
  for (const char* name :
       {"infx/evals/thresholds.yaml", "utils/evals/thresholds.yaml", "utils/evals/thresholds.json"}) {
    const fs::path file = find_above(master, {name});
    if (file.empty()) continue;
    const Node floors = read_yaml(file);
    const Node& own = floors["models"][model]["gsm8k"];
    return own ? own : floors["default"] ? floors["default"]["gsm8k"] : floors["gsm8k"];
  }
  return {};
}

Job read_point(const SearchSpaceItem& at, const Framework& framework, const fs::path& master,
               const Environment& caller) {
  Job job{.variables = point_variables(at, framework), .dialect = framework.dialect};
  const fs::path models = fs::path("benchmarks/multi_node/amd_utils") / framework.models;
  job.models = find_above(master, {models});
  if (job.models.empty()) job.models = master.parent_path() / framework.models;
  Draft recipe({.kind = Node::Kind::kMap, .where = at.point.where});
  recipe.set("model", Node::scalar(job.variables["MODEL_NAME"].text, at.entry["model"].where));
  if (framework.dialect != &kInferencexAtom)
    recipe.set("engine", Node::scalar(framework.dialect->engine, at.entry["framework"].where));
  if (!caller_variable(caller, "IMAGE")) recipe.set("image", at.entry.require("image"));
  recipe.set("gate.min_accuracy", inferencex_floor(master, at.entry["model-prefix"].string()));
  job.recipe = std::move(recipe.recipe());
  return job;
}

}  // namespace

std::vector<ListedJob> list_inferencex_jobs(const Node& master, const fs::path& file,
                                            const Environment& caller) {
  std::vector<ListedJob> jobs;
  for (const Node& entry : master.entries()) {
    if (entry.key.starts_with('_')) continue;
    const std::string name = entry.require("framework").string();
    const auto* framework = std::ranges::find(kFrameworks, name, &Framework::name);
    if (framework == kFrameworks.end()) {
      jobs.push_back({.name = entry.key,
                      .where = entry.where,
                      .left_out = entry["multinode"].boolean() ? "its framework has no reader"
                                                               : "it is a script for one node"});
      continue;
    }
    std::map<std::string, int> uses;
    for (const SearchSpaceItem& at : search_points(entry)) {
      std::string variant = describe_point(at);
      if (const int count = ++uses[variant]; count > 1) variant += fmt::format(" #{}", count);
      jobs.push_back(
          {.name = entry.key,
           .variant = variant,
           .where = at.point.where,
           .read = [at, framework, file, caller] { return read_point(at, *framework, file, caller); }});
    }
  }
  return jobs;
}

}  // namespace evalbisect
