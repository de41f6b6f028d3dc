#include "recipe/services.h"

#include <fmt/format.h>
#include <span>

#include "recipe/engine.h"
#include "recipe/flags.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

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

void add_ports(Service& service, const Node& section, const Node& ports) {
  constexpr std::array kUsualHttp{8000, 8100, 8200, 8000};  // By kind.
  const int usual =
      ports["http"][service.name].integer().value_or(kUsualHttp.at(static_cast<size_t>(service.kind)));
  service.host = {section["host"].text, section["host"].where};
  if (section["host"] && service.host.text.empty()) section["host"].fail("'' is not a host name or address");
  service.ports.push_back({"PORT", {section["port"].text, section["port"].where}, usual});
  Strings named;
  for (const Node& port : ports.entries()) {
    if (port.key == "http" || !port[service.name]) continue;
    const Node& fixed = section["ports"][named.emplace_back(port.key)];
    service.ports.push_back({upper(port.key) + "_PORT",
                             {fixed.text, fixed.where},
                             *port[service.name].integer(),
                             port["per_rank"].boolean() ? service.layout.ranks() : 1});
  }
  section["ports"].allow_keys(named);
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
    service.role_flags = words_of(profile[name]);
  }
  add_env(service.settings, profile["role_env"][name], false);
  std::ranges::move(collect_settings(tree, kind, vendor), std::back_inserter(service.settings));
  for (const Node& entry : profile["variables"].entries()) {
    if (const Node& value = entry.is_map() ? entry[name] : entry)
      service.variables.emplace_back(entry.key, Text{value.text, value.where});
  }
  add_ports(service, tree["roles"][name], profile["ports"]);
  return service;
}

// A model's entry or a recipe, then its sections for this vendor and for each condition on the version.
std::vector<std::pair<const Node*, std::string>> layers_of(const Node& owner, const std::string& vendor) {
  std::vector<std::pair<const Node*, std::string>> layers{{&owner, ""}, {&owner["vendors"][vendor], ""}};
  for (const Node& layer : owner["versions"].entries()) layers.emplace_back(&layer, layer.key);
  return layers;
}

}  // namespace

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
  const bool apart = lower(topology["mode"].string()) == "1p1d";
  if (apart && !profile["router"]) profile.fail("1P1D needs a 'router' command in the engine's profile");
  std::vector<Service> services;
  for (const Kind kind :
       apart ? std::vector{Kind::kPrefill, Kind::kDecode, Kind::kRouter} : std::vector{Kind::kServer})
    services.push_back(read_service(kind, tree, profile, vendor));
  return services;
}

}  // namespace evalbisect
