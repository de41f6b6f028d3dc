#include "runner/process_spec.h"

namespace evalbisect {

Json spec_to_json(const ProcessSpec& spec) {
  Json env = Json::object();
  for (const auto& [name, value] : spec.command.env) env[name] = value ? Json(*value) : Json();
  return {{"argv", spec.command.argv}, {"env", env},          {"cwd", spec.command.cwd.string()},
          {"host", spec.host},         {"ports", spec.ports}, {"scratch", spec.scratch.string()}};
}

ProcessSpec spec_from_json(const Json& json) {
  ProcessSpec spec{.command = {.argv = json.at("argv").get<Strings>(), .cwd = json_string(json, "cwd")},
                   .host = json_string(json, "host"),
                   .ports = json.at("ports").get<std::vector<int>>(),
                   .scratch = json_string(json, "scratch")};
  for (const auto& [name, value] : json.at("env").items()) {
    spec.command.env[name] = value.is_null() ? std::nullopt : std::optional(value.get<std::string>());
  }
  return spec;
}

}  // namespace evalbisect
