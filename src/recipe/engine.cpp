#include "recipe/engine.h"

#include <fmt/format.h>

#include <ranges>

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/recipe.h"
#include "recipe/services.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& engine_profile_files();  // Generated from recipes/engines/.

namespace {

constexpr const char* kCommonProfile = "common";

const std::map<std::string, Node>& builtin_profiles() {
  static const auto profiles = [] {
    std::map<std::string, Node> parsed;
    for (const auto& [file, text] : engine_profile_files()) {
      parsed[fs::path(file).stem()] = parse_yaml(std::string(text), "built-in " + file);
    }
    return parsed;
  }();
  return profiles;
}

// The built-in profile that `entry` names or extends, then `entry` itself.
std::vector<const Node*> profile_chain(const Node& entry) {
  std::vector<const Node*> chain;
  if (const Node& base = entry.is_map() ? entry["extends"] : entry) {
    chain.push_back(&builtin_profiles().at(base.one_of(builtin_engine_names())));
  }
  if (entry.is_map()) chain.push_back(&entry);
  return chain;
}

std::string choose_transfer(const std::vector<const Node*>& chain, const Node& asked,
                            const std::string& vendor) {
  Strings known;
  Node fallback;
  for (const Node* profile : chain) {
    for (const Node& variant : (*profile)["transfers"].entries()) known.push_back(variant.key);
    const Node& given = (*profile)["default_transfer"];
    if (given) fallback = !given.is_map() ? given : given[vendor] ? given[vendor] : given["other"];
  }
  if (asked && known.empty()) asked.fail("this engine's profile has no 'transfers' to choose from");
  return (asked ? asked : fallback).one_of(known, known.empty() ? "" : known[0]);
}

// Checked here, so that a bad one is reported with its line and before any launch.
Strings read_patterns(const Node& node) {
  Strings patterns = node.strings();
  for (const std::string& pattern : patterns) {
    static_cast<void>(Pattern(pattern, node.where));
    protect_in_logs(pattern);
  }
  return patterns;
}

void add_log_rules(LogRules& rules, const Node& log) {
  for (const Node& item : log["errors"].items()) {
    const std::string rank = lower(item["rank"].string());
    using Rank = LogSignature::Rank;
    rules.errors.push_back({item.require("kind").string(), join(read_patterns(item.require("match")), "|"),
                            rank == "peer"        ? Rank::kPeer
                            : rank == "aftermath" ? Rank::kAftermath
                                                  : Rank::kCause,
                            item["fatal"].boolean(), item["infrastructure"].boolean(),
                            join(read_patterns(item["unless"]), "|")});
  }
  std::ranges::copy(read_patterns(log["ignore"]), std::back_inserter(rules.ignore));
  std::ranges::copy(read_patterns(log["progress"]), std::back_inserter(rules.progress));
}

// The most specific come first. An engine that extends nothing is often a wrapper around a known one, so it
// gets the signatures of them all.
LogRules read_log_rules(const std::vector<const Node*>& chain, bool extends_builtin) {
  protect_in_logs(
      "Traceback (most recent call last) RuntimeError Exception WARNING INFO");  // Read in any log.
  LogRules rules;
  for (const Node* profile : chain | std::views::reverse) add_log_rules(rules, (*profile)["log"]);
  if (!extends_builtin) {
    for (const std::string& name : builtin_engine_names())
      add_log_rules(rules, builtin_profiles().at(name)["log"]);
  }
  add_log_rules(rules, builtin_profiles().at(kCommonProfile)["log"]);
  return rules;
}

Counter read_counter(const Node& item) {
  return {lower(item.require("role").string()), item.require("counter").string()};
}

void read_endpoints(Engine& engine, const Node& profile) {
  engine.metrics = read_url_path(profile["metrics"], "/metrics");
  const Node& flush = profile["flush"];
  if (flush.is_map()) {
    engine.flush_at_router = lower(flush["at"].string()) == "router";
    add_env(engine.flush_env, flush["env"], false);
  }
  engine.flush = read_url_path(flush.is_map() ? flush.require("path") : flush);
  engine.version = {read_url_path(profile["version"]["path"]), profile["version"]["key"].string("version")};
  const Node& accept = profile["accept_length"];
  engine.accepted_tokens = accept["accepted"].string();
  engine.drafts = accept["drafts"].string();
  engine.accept_length = {read_url_path(accept["path"]), accept["key"].string()};
}

void read_counters(Engine& engine, const Node& profile) {
  for (const Node& item : profile["transfer_proof"].items()) {
    engine.proofs.push_back({read_counter(item), item["of"].string(), item["share"].number().value_or(1),
                             item["starts_absent"].boolean(), item["less"].string()});
  }
  for (const Node& item : profile["transfer_failures"].items()) {
    engine.transfer_failures.push_back(read_counter(item));
  }
  engine.progress_counters = profile["progress_counters"].strings();
}

void read_gpu_rules(Engine& engine, const Node& profile) {
  engine.needs_gpus = profile["gpus"].is_list() || profile["gpus"].boolean();
  for (const Node& factor : profile["gpus"].children) {
    engine.gpu_factors.push_back(factor.is_map()
                                     ? GpuFactor{factor.require("flag").strings(), factor["unless"].strings()}
                                     : GpuFactor{factor.strings()});
  }
  engine.takes_gpu_memory = !profile["takes_gpu_memory"] || profile["takes_gpu_memory"].boolean();
  const Node& shared = profile["shared_gpu"];
  engine.shared_gpu = {shared["memory_flag"].string(), lower(shared["fraction_of"].string()) == "free"};
  add_env(engine.shared_gpu.env, shared["env"], true);
}

void read_flag_rules(Engine& engine, const Node& profile) {
  engine.block_size_flag = flag_template(profile["flags"]["block_size"]);
  engine.json_flags = profile["json_flags"].strings();
  engine.context_flags = profile["context_flags"].strings();
  engine.chunk_flags = profile["chunk_flags"].strings();
  for (const Node& setting : profile["must_match"].items()) engine.must_match.push_back(setting.strings());
  for (const Node& flag : profile["flags"].entries()) {
    if (flag.is_scalar()) engine.size_flags.push_back(flag.text);
    if (flag.is_scalar() && flag.key == "block_size") engine.must_match.push_back({flag.text});
  }
}

}  // namespace

Strings builtin_engine_names() {
  Strings names;
  for (const auto& [name, profile] : builtin_profiles()) {
    if (name != kCommonProfile) names.push_back(name);
  }
  return names;
}

Engine builtin_engine(const std::string& name) { return read_profile(Node::scalar(name), {}, "").engine; }

std::string read_url_path(const Node& node, const std::string& fallback) {
  if (node && !node.string().starts_with('/'))
    node.fail(fmt::format("'{}' must be a path such as /health", node.key));
  return node.string(fallback);
}

Strings flag_template(const Node& flag) {
  return flag.is_scalar() ? Strings{flag.text, "${N}"} : flag.strings();
}

Profile read_profile(const Node& entry, const Node& transfer, const std::string& vendor) {
  const std::vector<const Node*> chain = profile_chain(entry);
  Engine engine{.transfer = choose_transfer(chain, transfer, vendor)};
  Node tree;
  for (const Node* profile : chain) {
    tree.merge(*profile);
    if (const Node& variant = (*profile)["transfers"][engine.transfer]) tree.merge(variant);
  }
  tree.key = "engine";
  tree.where = entry.where;
  tree.require("serve");
  engine.name = tree["name"].string("custom");
  engine.router_beside_prefill = tree["router_beside_prefill"].boolean();
  engine.cache_variables = tree["cache_variables"].strings();
  engine.packages = tree["packages"].strings();
  engine.log = read_log_rules(chain, chain[0] != &entry);
  read_endpoints(engine, tree);
  read_counters(engine, tree);
  read_gpu_rules(engine, tree);
  read_flag_rules(engine, tree);
  return {std::move(tree), std::move(engine)};
}

}  // namespace evalbisect
