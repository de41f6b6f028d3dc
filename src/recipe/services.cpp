#include "recipe/services.h"

#include <fmt/format.h>
#include <span>

#include "base/pattern.h"
#include "recipe/engine.h"
#include "recipe/flags.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

constexpr int kMostWorkers = 64, kMostProcesses = 256;
constexpr int kPortsToGather = 8;  // Engines use some of the ports after the one that they are given.
constexpr int kFirstSidePort = 9400;

std::vector<Text> words_of(const Node& flags) {
  std::vector<Text> words;
  for (const Node& word : split_flags(flags)) words.push_back({word.text, word.where});
  return words;
}

const Node& size_entry(const Node& topology, const std::string& role, const char* key) {
  return topology[role][key] ? topology[role][key] : topology[key];
}

// A flag's name takes the value as the next argument. A list is used only when the setting is in effect.
void add_layout_flags(Service& service, const Node& topology, const Node& profile) {
  const Layout& layout = service.layout;
  for (const auto& [key, size] : {std::pair("tp", layout.tp),
                                  {"dcp", layout.dcp},
                                  {"pp", layout.pp},
                                  {"pcp", layout.pcp},
                                  {"dp", layout.dp},
                                  {"ep", layout.ep}}) {
    const Node& flag = profile["flags"][key];
    const Position& from = size_entry(topology, service.name, key).where;
    const bool in_effect = std::string_view(key) == "ep" ? layout.expert_parallel : size > 1;
    if (in_effect && !flag) {
      throw InputError(from,
                       fmt::format("the {} engine has no flag for '{}'; name one in its profile's 'flags'",
                                   profile["name"].string("custom"), key));
    }
    for (const std::string& word : size && (in_effect || flag.is_scalar()) ? flag_template(flag) : Strings())
      service.layout_flags.push_back({replace_all(word, "${N}", std::to_string(*size)), from});
  }
}

void add_address(Service& service, const Node& section, int usual_port) {
  service.image = {section["image"].text, section["image"].where};
  service.host = {section["host"].text, section["host"].where};
  if (section["host"] && service.host.text.empty()) section["host"].fail("'' is not a host name or address");
  service.ports.push_back({"PORT", {section["port"].text, section["port"].where}, usual_port});
}

void add_ports(Service& service, const Node& section, const Node& profile) {
  constexpr std::array kUsualHttp{8000, 8100, 8200, 8000};  // By kind.
  const Node& ports = profile["ports"];
  add_address(
      service, section,
      ports["http"][service.name].integer().value_or(kUsualHttp.at(static_cast<size_t>(service.kind))));
  Strings named;
  for (const Node& port : ports.entries()) {
    if (port.key == "http" || !port[service.name]) continue;
    const Node& fixed = section["ports"][named.emplace_back(port.key)];
    service.ports.push_back({upper(port.key) + "_PORT",
                             {fixed.text, fixed.where},
                             *port[service.name].integer(),
                             port["per_rank"].boolean() ? service.layout.ranks() : 1});
  }
  for (const Node& port : profile["multi_node"]["ports"].entries()) {
    if (service.nodes == 1 || std::ranges::count(named, port.key) > 0) continue;
    const Node& fixed = section["ports"][named.emplace_back(port.key)];
    service.ports.push_back(
        {upper(port.key) + "_PORT", {fixed.text, fixed.where}, port.integer().value_or(0), kPortsToGather});
  }
  section["ports"].allow_keys(named);
}

void add_nodes(Service& service, const Node& topology, const Node& profile) {
  const Node& nodes = size_entry(topology, service.name, "nodes");
  service.nodes = nodes.integer().value_or(1);
  if (service.nodes == 1) return;
  const Node& how = profile["multi_node"];
  if (!how) {
    nodes.fail(fmt::format("the {} engine's profile has no 'multi_node' to say how a server spans nodes",
                           profile["name"].string("custom")));
  }
  service.leader_flags = service.follower_flags = words_of(how["flags"]);
  std::ranges::move(words_of(how["leader"]), std::back_inserter(service.leader_flags));
  std::ranges::move(words_of(how["followers"]), std::back_inserter(service.follower_flags));
  service.follower_command = words_of(how["follower_command"]);
  add_env(service.settings, how["env"], false);
}

// Some of an engine's images lack its router.
void choose_router_image(Service& router, const Node& tree, const Node& rule) {
  if (rule && router.image.text.empty() && router.command[0].text == rule.require("program").text &&
      contains(tree["image"].text, rule.require("missing_from").text))
    router.image = {rule.require("image").text, rule["image"].where};
}

Service read_side_service(const Node& section, int index) {
  static const Pattern usable("^[a-z][a-z0-9_-]{0,31}$");
  static const Pattern taken(
      "^(?:server|prefill|decode|router)(?:$|[-_])|^(?:build|leader|advertised|role|model)$");
  if (!usable.found_in(section.key))
    section.fail("a service's name is up to 32 small letters, digits, '-' and '_', and starts with a letter");
  if (taken.found_in(section.key))
    section.fail(fmt::format("the name '{}' is evalbisect's own; choose another", section.key));
  Service service{.name = section.key,
                  .kind = Service::Kind::kSide,
                  .command = words_of(section.require("command")),
                  .health = read_url_path(section["health"])};
  if (service.command.empty()) section["command"].fail("'command' must be a command");
  add_env(service.settings, section["env"], false);
  int usual = kFirstSidePort + 20 * index;
  add_address(service, section, usual);
  for (const std::string& name : section["ports"].strings()) {
    if (!is_variable_name(name)) section["ports"].fail(fmt::format("'{}' is not a name for a port", name));
    service.ports.push_back({upper(name) + "_PORT", {}, ++usual});
  }
  return service;
}

Service read_service(Service::Kind kind, const Node& tree, const Node& profile, const std::string& vendor) {
  const std::string name = name_of(kind);
  Service service{name, kind, read_layout(tree["topology"], name)};
  const Node& command = profile[service.is_server() ? "serve" : "router"];
  service.command = words_of(command);
  if (service.command.empty()) command.fail(fmt::format("'{}' must be a command", command.key));
  if (service.is_server()) {
    add_layout_flags(service, tree["topology"], profile);
    add_env(service.settings, profile["env"], true);
    add_nodes(service, tree["topology"], profile);
    service.role_flags = words_of(profile[name]);
  }
  service.health = read_url_path(profile[service.is_server() ? "health" : "router_health"]);
  add_env(service.settings, profile["role_env"][name], false);
  std::ranges::move(collect_settings(tree, kind, vendor), std::back_inserter(service.settings));
  for (const Node& entry : profile["variables"].entries()) {
    if (const Node& value = entry.is_map() ? entry[name] : entry)
      service.variables.emplace_back(entry.key, Text{value.text, value.where});
  }
  add_ports(service, tree["roles"][name], profile);
  if (!service.is_server()) choose_router_image(service, tree, profile["router_image"]);
  return service;
}

// A model's entry or a recipe, then its sections for this vendor and for each condition on the version.
std::vector<std::pair<const Node*, std::string>> layers_of(const Node& owner, const std::string& vendor) {
  std::vector<std::pair<const Node*, std::string>> layers{{&owner, ""}, {&owner["vendors"][vendor], ""}};
  for (const Node& layer : owner["versions"].entries()) layers.emplace_back(&layer, layer.key);
  return layers;
}

}  // namespace

Mode read_mode(const Node& mode) {
  static const Pattern apart(R"(^([1-9]\d{0,3})p([1-9]\d{0,3})d$)");
  const std::string text = lower(mode.string("aggregated"));
  if (text == "aggregated") return {};
  const auto match = apart.find(text);
  if (!match) {
    mode.fail(
        fmt::format("'mode' must be aggregated, or the numbers of prefill and decode workers as in 1p1d or "
                    "2p4d, not '{}'",
                    mode.text));
  }
  const Mode workers{std::stoi(std::string(match->at(1))), std::stoi(std::string(match->at(2)))};
  if (std::max(workers.prefill, workers.decode) > kMostWorkers)
    mode.fail(fmt::format("a role may have at most {} workers", kMostWorkers));
  return workers;
}

Layout read_layout(const Node& topology, const std::string& role) {
  const auto size = [&](const char* key) { return size_entry(topology, role, key).integer(); };
  Layout layout{.tp = size("tp"), .dcp = size("dcp"), .dp = size("dp"), .pp = size("pp"), .pcp = size("pcp")};
  const Node& ep = size_entry(topology, role, "ep");
  const bool is_switch = ep && !parse_double(ep.text);
  layout.ep = !is_switch ? size("ep") : ep.boolean() ? std::optional(layout.tp.value_or(1)) : std::nullopt;
  layout.expert_parallel = is_switch ? ep.boolean() : layout.ep > 1;
  return layout;
}

void add_env(std::vector<Setting>& settings, const Node& env, bool yields_to_caller,
             const std::string& versions) {
  for (const Node& entry : env.entries()) {
    if (!is_variable_name(entry.key)) entry.fail(fmt::format("'{}' is not a name for a variable", entry.key));
    settings.push_back({Setting::Kind::kEnv, entry.key, entry ? std::optional(entry.text) : std::nullopt,
                        yields_to_caller, versions, entry.where});
  }
}

std::vector<Setting> collect_settings(const Node& tree, Service::Kind kind, const std::string& vendor) {
  const std::string role = name_of(kind);
  std::vector<Setting> settings;
  const auto add_flags = [&](const Node& flags, const std::string& versions) {
    for (const Text& word : words_of(flags))
      settings.push_back({.value = word.text, .versions = versions, .from = word.from});
  };
  const auto add_layer = [&](const Node& layer, const char* flags, bool of_model,
                             const std::string& versions) {
    const size_t first = settings.size();
    add_flags(layer[flags], versions);
    add_env(settings, layer["env"], of_model, versions);
    if (const Node* size = layer.find("block_size"))
      settings.push_back({Setting::Kind::kBlockSize, "", *size ? std::optional(size->text) : std::nullopt,
                          false, versions, size->where});
    return std::span(settings).subspan(first);
  };
  const auto share = [](std::span<Setting> added) {
    for (Setting& setting : added) setting.for_any_layout = true;
  };
  const bool is_server = kind != Service::Kind::kRouter;
  if (is_server) {
    const std::string mode = read_layout(tree["topology"], role).expert_parallel ? "ep" : "tp";
    for (const auto& [layer, versions] : layers_of(tree["model"], vendor)) {
      share(add_layer(*layer, "base_flags", true, versions));
      add_env(settings, (*layer)[mode + "_env"], true, versions);
      add_flags((*layer)[role][mode], versions);
      add_layer((*layer)[role], "flags", true, versions);
    }
    add_flags(tree["model"]["experimental_flags"], "");
  }
  for (const auto& [layer, versions] : layers_of(tree, vendor)) {
    if (is_server) share(add_layer(*layer, "flags", false, versions));
    add_layer((*layer)["roles"][role], "flags", false, versions);
  }
  return settings;
}

std::vector<Service> read_services(const Node& tree, const Node& profile, const std::string& vendor) {
  using Kind = Service::Kind;
  const Node& topology = tree["topology"];
  if (!topology["mode"] && (topology["prefill"] || topology["decode"] || tree["transfer"] ||
                            tree["roles"]["prefill"] || tree["roles"]["decode"])) {
    (topology ? topology : tree)
        .fail(
            "the recipe has settings for prefill and decode, so it must say 'topology.mode': 1p1d or "
            "aggregated");
  }
  const Mode mode = read_mode(topology["mode"]);
  const bool apart = mode.prefill > 0;
  if (apart && !profile["router"])
    profile.fail(upper(topology["mode"].text) + " needs a 'router' command in the engine's profile");
  std::vector<Service> services;
  for (const Node& section : tree["services"].entries()) {
    if (section) services.push_back(read_side_service(section, static_cast<int>(services.size())));
  }
  for (const auto& [kind, workers] : apart ? std::vector{std::pair(Kind::kPrefill, mode.prefill),
                                                         {Kind::kDecode, mode.decode},
                                                         {Kind::kRouter, 1}}
                                           : std::vector{std::pair(Kind::kServer, 1)})
    services.emplace_back(read_service(kind, tree, profile, vendor)).workers = workers;
  int processes = 0;
  for (const Service& service : services) processes += service.workers * service.nodes;
  if (processes > kMostProcesses) {
    (topology ? topology : tree)
        .fail(fmt::format("this stack has {} processes, and the limit is {}", processes, kMostProcesses));
  }
  return services;
}

}  // namespace evalbisect
