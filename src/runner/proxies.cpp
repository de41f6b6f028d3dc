#include "runner/proxies.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

constexpr std::array kProxyVariables{"http_proxy",  "HTTP_PROXY", "https_proxy",
                                     "HTTPS_PROXY", "all_proxy",  "ALL_PROXY"};
constexpr std::array kNoProxyVariables{"no_proxy", "NO_PROXY"};  // Programs differ in which they read first.

// Docker hands these to each container that does not set its own.
std::string dockers_exemptions() {
  const std::string folder = env_value("DOCKER_CONFIG");
  const auto config =
      try_read_file((folder.empty() ? env_value("HOME") + "/.docker" : folder) + "/config.json");
  return json_string(try_parse_json(config.value_or("")).value_or(Json()), "proxies.default.noProxy");
}

}  // namespace

void exempt_from_proxies(EnvironmentChanges& env, const Strings& peers, bool in_container) {
  const auto value = [&](const char* name) {
    return env.contains(name) ? env.at(name).value_or("") : env_value(name);
  };
  if (!in_container &&
      std::ranges::all_of(kProxyVariables, [&](const char* name) { return value(name).empty(); }))
    return;
  const std::string all =
      join({value("no_proxy"), value("NO_PROXY"), in_container ? dockers_exemptions() : "",
            "localhost,127.0.0.1,0.0.0.0,::1", join(peers, ",")},
           ",");
  Strings direct;
  for (const std::string& entry : split(all, ',')) {
    if (!trim(entry).empty() && std::ranges::count(direct, trim(entry)) == 0)
      direct.emplace_back(trim(entry));
  }
  if (direct[0] ==
      "*") {  // Many programs take that for "no proxy" only when it stands alone, and some never.
    for (const char* name : kProxyVariables) env[name] = std::nullopt;
  }
  for (const char* name : kNoProxyVariables) env[name] = join(direct, ",");
}

void pass_proxies(EnvironmentChanges& env) {
  const auto pass = [&](const char* name) {
    const std::string value = env_value(name);
    if (!value.empty() && env.emplace(name, value).second) register_variable(name, value);
  };
  std::ranges::for_each(kProxyVariables, pass);
  std::ranges::for_each(kNoProxyVariables, pass);
}

}  // namespace evalbisect
