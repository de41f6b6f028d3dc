#include "runner/supervision/wire.h"

namespace evalbisect {

Json changes_to_json(const EnvironmentChanges& changes) {
  Json json = Json::object();
  for (const auto& [name, value] : changes) json[name] = value ? Json(*value) : Json();
  return json;
}

EnvironmentChanges changes_from_json(const Json& json) {
  EnvironmentChanges changes;
  for (const auto& [name, value] : json.items())
    changes[name] = value.is_null() ? std::nullopt : std::optional(value.get<std::string>());
  return changes;
}

Json spec_to_json(const ProcessSpec& spec) {
  const ContainerSpec& container = spec.container;
  return {{"argv", spec.command.argv},
          {"env", changes_to_json(spec.command.env)},
          {"cwd", spec.command.cwd.string()},
          {"host", spec.host},
          {"ports", spec.ports},
          {"scratch", spec.scratch.string()},
          {"cache", spec.cache.string()},
          {"cleanup", spec.cleanup},
          {"runtime", container.runtime},
          {"image", container.image},
          {"options", container.options},
          {"mounts", container.mounts},
          {"inputs", container.inputs},
          {"peers", spec.peers},
          {"model", spec.model},
          {"reads", spec.reads},
          {"has_gpu_neighbour", spec.has_gpu_neighbour}};
}

ProcessSpec spec_from_json(const Json& json) {
  const auto words = [&](const char* key) { return json.at(key).get<Strings>(); };
  return {.command = Command{words("argv"), changes_from_json(json.at("env")), json_string(json, "cwd")},
          .host = json_string(json, "host"),
          .ports = json.at("ports").get<std::vector<int>>(),
          .scratch = json_string(json, "scratch"),
          .cache = json_string(json, "cache"),
          .cleanup = words("cleanup"),
          .container = ContainerSpec{words("runtime"), json_string(json, "image"), words("options"),
                                     words("mounts"), words("inputs")},
          .peers = words("peers"),
          .model = json_string(json, "model"),
          .reads = words("reads"),
          .has_gpu_neighbour = json.at("has_gpu_neighbour").get<bool>()};
}

Json facts_to_json(const MachineFacts& facts) {
  Json gpus = Json::array();
  for (const Gpu& gpu : facts.gpus) {
    gpus.push_back({{"vendor", gpu.vendor},
                    {"name", gpu.name},
                    {"id", gpu.id},
                    {"uuid", gpu.uuid},
                    {"total_mib", gpu.total_mib},
                    {"used_mib", gpu.used_mib}});
  }
  return {{"host", facts.host},
          {"hardware", facts.hardware},
          {"kind", facts.kind},
          {"system", facts.system},
          {"gpus", gpus},
          {"variables", facts.variables},
          {"addresses", facts.addresses}};
}

MachineFacts facts_from_json(const Json& json) {
  MachineFacts facts{.host = json_string(json, "host"),
                     .hardware = json_string(json, "hardware"),
                     .kind = json_string(json, "kind"),
                     .system = json.at("system").get<Environment>(),
                     .variables = json.at("variables").get<Environment>(),
                     .addresses = json.at("addresses").get<Environment>()};
  for (const Json& gpu : json.at("gpus")) {
    facts.gpus.push_back({.vendor = json_string(gpu, "vendor"),
                          .name = json_string(gpu, "name"),
                          .id = json_string(gpu, "id"),
                          .uuid = json_string(gpu, "uuid"),
                          .total_mib = json_number(gpu, "total_mib").value_or(0),
                          .used_mib = json_number(gpu, "used_mib").value_or(0)});
  }
  return facts;
}

}  // namespace evalbisect
