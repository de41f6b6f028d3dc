#include "recipe/plan/addresses.h"

#include <fmt/format.h>

#include "base/http.h"
#include "recipe/yaml/node.h"

namespace evalbisect {
namespace {

class AddressPlanner {
 public:
  AddressPlanner(Plan& plan, const Experiment& experiment, Variables& variables, const PlanContext& context)
      : processes_(plan.processes), experiment_(experiment), variables_(variables), context_(context) {}

  std::vector<Environment> run() {
    for (const Service& service : experiment_.services) {
      for (int index = 0; index < service.workers * service.nodes; ++index) {
        const int worker = index / service.nodes;
        const int node = index % service.nodes;
        processes_.push_back({service.name, service.kind, service.process_name(worker, node), worker, node});
      }
    }
    names_.resize(processes_.size());
    for (const PlannedProcess& process : processes_) {
      if (is_first(process) && !placed_host(process).empty())
        variables_.set(variable_prefix(process.role) + "IP", placed_host(process));
    }
    // Each role's first process has the first claim to its usual ports.
    for (const bool first : {true, false}) {
      for (size_t index = 0; index < processes_.size(); ++index) {
        if (is_first(processes_[index]) == first) choose_address(index);
      }
    }
    introduce();
    return std::move(names_);
  }

 private:
  static bool is_first(const PlannedProcess& process) { return process.worker == 0 && process.node == 0; }

  const PlannedProcess& first_server() const {
    return *std::ranges::find_if(processes_, &PlannedProcess::is_server);
  }

  // Where a remote runner puts it; empty on this machine.
  std::string placed_host(const PlannedProcess& process) const {
    if (context_.hosts.contains(process.name)) return context_.hosts.at(process.name);
    return experiment_.runner.remote() ? (process.is_server() ? process : first_server()).name + "-host" : "";
  }

  Variables variables_of(const PlannedProcess& process) const {
    Variables own = variables_;
    own.set("WORKER", std::to_string(process.worker));
    own.set("NODE_RANK", std::to_string(process.node));
    if (!placed_host(process).empty()) own.set(variable_prefix(process.role) + "IP", placed_host(process));
    return own;
  }

  std::string host_of(const PlannedProcess& process) const {
    const Service& service = experiment_.service(process.role);
    if (!service.host.text.empty()) {
      const Strings hosts = split(variables_of(process).expand(service.host), ',');
      const int count = service.workers * service.nodes;
      if (hosts.size() > 1 && std::ssize(hosts) != count) {
        throw InputError(service.host.from,
                         fmt::format("{} hosts are given, but {} has {}", hosts.size(), service.name,
                                     count_of(count, "process", "processes")));
      }
      std::string text(
          hosts.empty() ? "" : trim(hosts[(process.worker * service.nodes + process.node) % hosts.size()]));
      if (text.empty() || text.find_first_of(" /@") != std::string::npos)
        throw InputError(service.host.from, fmt::format("'{}' is not a host name or address", text));
      return text;
    }
    if (!placed_host(process).empty()) return placed_host(process);
    const bool beside_prefill =
        process.kind == Service::Kind::kRouter && experiment_.engine.router_beside_prefill;
    return beside_prefill ? host_of(first_server()) : "127.0.0.1";
  }

  int choose_port(const PlannedProcess& process, const Port& port) const {
    if (!port.fixed.text.empty()) return whole_number(port.fixed, variables_of(process), 65536 - port.count);
    if (context_.free_ports) return context_.free_ports(process.name, port.count);
    const bool keeps_usual =
        is_first(process) &&
        std::ranges::count(experiment_.services, 1, &Service::nodes) == std::ssize(experiment_.services);
    int first = port.usual;
    while (!keeps_usual && taken_.lower_bound({process.address, first}) !=
                               taken_.lower_bound({process.address, first + port.count}))
      first += port.count;
    return first;
  }

  // A worker's nodes have the same ports, since peers count on from the leader's. On one host they cannot.
  void choose_address(size_t index) {
    PlannedProcess& process = processes_[index];
    const Service& service = experiment_.service(process.role);
    process.host = process.address = host_of(process);
    if (process.host == "0.0.0.0" || process.host == "::")
      process.address = !placed_host(process).empty() ? placed_host(process)
                        : process.host == "::"        ? "::1"
                                                      : "127.0.0.1";
    const size_t leader = index - process.node;
    const bool beside_leader = process.node > 0 && processes_[leader].address == process.address;
    Environment& names = names_[index];
    for (const Port& port : service.ports) {
      const bool is_own = process.node == 0 || (beside_leader && port.variable == "PORT");
      const int first = is_own ? choose_port(process, port) : std::stoi(names_[leader].at(port.variable));
      names[port.variable] = std::to_string(first);
      for (int number = first; number < first + port.count && (is_own || !beside_leader); ++number) {
        process.ports.push_back(number);
        taken_.emplace(process.address, number);
      }
    }
    process.url = http_url(process.address, process.ports[0]);
    const int node_dp = std::max(1, service.layout.dp.value_or(1) / service.nodes);
    names.insert({{"HOST", process.host},
                  {"ADVERTISED_HOST", process.address},
                  {"URL", process.url},
                  {"ROLE", process.role},
                  {"WORKER", std::to_string(process.worker)},
                  {"NODE_RANK", std::to_string(process.node)},
                  {"NODES", std::to_string(service.nodes)},
                  {"NODE_DP", std::to_string(node_dp)},
                  {"NODE_DP_RANK", std::to_string(node_dp * process.node)}});
    if (!placed_host(process).empty()) names[variable_prefix(process.role) + "IP"] = placed_host(process);
  }

  void introduce() {
    std::map<std::string, Strings> urls, hosts;
    for (size_t index = 0; index < processes_.size(); ++index) {
      const PlannedProcess& process = processes_[index];
      if (is_first(process)) name_peer(variables_, process.role, names_[index]);
      if (process.node == 0) urls[process.role].push_back(process.url);
      hosts[process.role].push_back(process.address);
      const size_t leader = index - process.node;
      Strings followers;
      for (size_t next = leader + 1; next < processes_.size() && processes_[next].node > 0; ++next)
        followers.push_back(processes_[next].url.substr(std::string_view("http://").size()));
      names_[index]["FOLLOWERS"] = join(followers, ",");
      names_[index]["LEADER_HOST"] = processes_[leader].address;
      for (const Port& port : experiment_.service(process.role).ports)
        names_[index]["LEADER_" + port.variable] = names_[leader].at(port.variable);
    }
    for (const auto& [role, all] : urls) variables_.set(variable_prefix(role) + "URLS", join(all, ","));
    for (const auto& [role, all] : hosts)
      variables_.set(variable_prefix(role) + "HOSTS_JSON", dump_json(Json(all)));
  }

  std::vector<PlannedProcess>& processes_;
  const Experiment& experiment_;
  Variables& variables_;
  const PlanContext& context_;
  std::vector<Environment> names_;
  std::set<std::pair<std::string, int>> taken_;
};

}  // namespace

int whole_number(const Text& text, const Variables& variables, int most) {
  return *Node::scalar(variables.expand(text), text.from).integer(1, most);
}

void name_peer(Variables& variables, const std::string& role, const Environment& its_own) {
  const std::string prefix = variable_prefix(role);
  for (const auto& [name, value] : its_own) {
    if (name == "URL" || name == "ROLE" || name == "NODE_DP" ||
        (name.ends_with("PORT") && !name.starts_with("LEADER_")))
      variables.set(prefix + name, value);
  }
  variables.set(prefix + "HOST", its_own.at("ADVERTISED_HOST"));
}

std::vector<Environment> plan_addresses(Plan& plan, const Experiment& experiment, Variables& variables,
                                        const PlanContext& context) {
  return AddressPlanner(plan, experiment, variables, context).run();
}

}  // namespace evalbisect
