#include "recipe/engine.h"

#include <fmt/format.h>

#include <ranges>

#include "base/pattern.h"
#include "base/secrets.h"
#include "base/yaml.h"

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

void check_profile_keys(const Node& profile, Strings keys) {
  keys.insert(keys.end(), {"serve",
                           "flags",
                           "prefill",
                           "decode",
                           "router",
                           "router_beside_prefill",
                           "env",
                           "role_env",
                           "variables",
                           "ports",
                           "health",
                           "router_health",
                           "metrics",
                           "flush",
                           "version",
                           "transfer_proof",
                           "transfer_failures",
                           "progress_counters",
                           "accept_length",
                           "cache_variables",
                           "gpus",
                           "must_match",
                           "json_flags",
                           "layout_checks",
                           "log",
                           "packages"});
  profile.allow_keys(keys);
  profile["flags"].allow_keys({"tp", "dcp", "dp", "ep", "pp", "pcp", "block_size"});
  profile["role_env"].allow_keys({"server", "prefill", "decode", "router"});
  profile["log"].allow_keys({"errors", "ignore", "progress"});
  for (const Node& port : profile["ports"].entries())
    port.allow_keys({"server", "prefill", "decode", "router", "per_rank"});
}

// The built-in profile that `entry` names or extends, then `entry` itself.
std::vector<const Node*> profile_chain(const Node& entry) {
  std::vector<const Node*> chain;
  if (const Node& base = entry.is_map() ? entry["extends"] : entry) {
    chain.push_back(&builtin_profiles().at(base.one_of(builtin_engine_names())));
  }
  if (entry.is_map()) chain.push_back(&entry);
  for (const Node* profile : chain) {
    check_profile_keys(*profile, {"name", "extends", "transfers", "default_transfer"});
    for (const Node& variant : (*profile)["transfers"].entries()) check_profile_keys(variant, {});
  }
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
    item.allow_keys({"kind", "match", "rank", "fatal", "infrastructure"});
    const std::string rank = item["rank"].one_of({"cause", "peer", "aftermath"});
    using Rank = LogSignature::Rank;
    rules.errors.push_back({item.require("kind").string(), join(read_patterns(item.require("match")), "|"),
                            rank == "peer"        ? Rank::kPeer
                            : rank == "aftermath" ? Rank::kAftermath
                                                  : Rank::kCause,
                            item["fatal"].boolean(), item["infrastructure"].boolean()});
  }
  std::ranges::copy(read_patterns(log["ignore"]), std::back_inserter(rules.ignore));
  std::ranges::copy(read_patterns(log["progress"]), std::back_inserter(rules.progress));
}

// The most specific come first. An engine that extends nothing is often a wrapper around a known one, so it
// gets the signatures of them all.
LogRules read_log_rules(const std::vector<const Node*>& chain, bool extends_builtin) {
  LogRules rules;
  for (const Node* profile : chain | std::views::reverse) add_log_rules(rules, (*profile)["log"]);
  if (!extends_builtin) {
    for (const std::string& name : builtin_engine_names())
      add_log_rules(rules, builtin_profiles().at(name)["log"]);
  }
  add_log_rules(rules, builtin_profiles().at(kCommonProfile)["log"]);
  return rules;
}

std::string read_url_path(const Node& node, const std::string& fallback = "") {
  if (node && !node.string().starts_with('/'))
    node.fail(fmt::format("'{}' must be a path such as /health", node.key));
  return node.string(fallback);
}

Counter read_counter(const Node& item) {
  return {item.require("role").one_of({"prefill", "decode", "router"}), item.require("counter").string()};
}

void read_endpoints(Engine& engine) {
  const Node& profile = engine.profile;
  engine.health = read_url_path(profile["health"]);
  engine.router_health = read_url_path(profile["router_health"]);
  engine.metrics = read_url_path(profile["metrics"], "/metrics");
  const Node& flush = profile["flush"];
  if (flush.is_map()) {
    flush.allow_keys({"path", "at", "env"});
    engine.flush_at_router = flush["at"].one_of({"servers", "router"}) == "router";
  }
  engine.flush = read_url_path(flush.is_map() ? flush.require("path") : flush);
  profile["version"].allow_keys({"path", "key"});
  engine.version = {read_url_path(profile["version"]["path"]), profile["version"]["key"].string("version")};
  const Node& accept = profile["accept_length"];
  accept.allow_keys({"accepted", "drafts", "path", "key"});
  engine.accepted_tokens = accept["accepted"].string();
  engine.drafts = accept["drafts"].string();
  engine.accept_length = {read_url_path(accept["path"]), accept["key"].string()};
}

void read_counters(Engine& engine) {
  for (const Node& item : engine.profile["transfer_proof"].items()) {
    item.allow_keys({"role", "counter", "of", "less", "share", "starts_absent"});
    engine.proofs.push_back({read_counter(item), item["of"].string(), item["share"].number(0, 1).value_or(1),
                             item["starts_absent"].boolean(), item["less"].string()});
  }
  for (const Node& item : engine.profile["transfer_failures"].items()) {
    item.allow_keys({"role", "counter"});
    engine.transfer_failures.push_back(read_counter(item));
  }
  engine.progress_counters = engine.profile["progress_counters"].strings();
}

}  // namespace

Strings builtin_engine_names() {
  Strings names;
  for (const auto& [name, profile] : builtin_profiles()) {
    if (name != kCommonProfile) names.push_back(name);
  }
  return names;
}

Engine read_engine(const Node& entry, const Node& transfer, const std::string& vendor) {
  const std::vector<const Node*> chain = profile_chain(entry);
  Engine engine{.transfer = choose_transfer(chain, transfer, vendor)};
  for (const Node* profile : chain) {
    engine.profile.merge(*profile);
    if (const Node& variant = (*profile)["transfers"][engine.transfer]) engine.profile.merge(variant);
  }
  // They are read elsewhere, and every cell of a matrix would hold a copy.
  for (const char* key : {"transfers", "log"}) engine.profile.erase(key);
  engine.profile.key = "engine";
  engine.profile.where = entry.where;
  engine.profile.require("serve");
  engine.name = engine.profile["name"].string("custom");
  engine.cache_variables = engine.profile["cache_variables"].strings();
  engine.packages = engine.profile["packages"].strings();
  engine.log = read_log_rules(chain, chain[0] != &entry);
  read_endpoints(engine);
  read_counters(engine);
  return engine;
}

}  // namespace evalbisect
