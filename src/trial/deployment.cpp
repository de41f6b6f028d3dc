#include "trial/deployment.h"

#include <fmt/format.h>

#include <set>

#include "base/hash.h"
#include "runner/delivery.h"

namespace evalbisect {
namespace {

constexpr double kListingSeconds = 60;

bool names_path(const PlannedProcess& process, const std::string& path) {
  return contains(join(process.argv(), " "), path) ||
         std::ranges::any_of(process.env, [&](const auto& variable) {
           return contains(variable.second.value.value_or(""), path);
         });
}

}  // namespace

Deployment::Deployment(const Experiment& experiment)
    : experiment_(experiment),
      settings_(experiment.runner),
      image_(image_of(experiment)),
      demands_(demands_of(experiment, resolve_plan(experiment, preview_context(experiment)))),
      fleet_(fleet_for(experiment)) {}

void Deployment::prepare(const fs::path& logs) {
  if (const std::string lack = lack_of_gpus(*fleet_, demands_, experiment_.vendor); !lack.empty())
    throw std::runtime_error(lack);
  placement_.emplace(fleet_, settings_, demands_, logs);
  for (const Placement::Seat& seat : placement_->seats()) {
    if (std::ranges::count(used_, &seat.member) == 0) used_.push_back(&seat.member);
  }
  if (image_.empty()) return;
  // The first host decides what the tag means. The others get that digest.
  for (const Fleet::Member* member : used_)
    images_[member] = provide_recipe_image(member->host, experiment_, image_);
}

void Deployment::deliver(const Checkout& checkout) {
  for (Placement::Seat& seat : placement_->seats())
    deliver_tree(seat.supervisor, checkout.dir, checkout.identity);
}

Plan Deployment::resolve(PlanContext& context, const fs::path& store) {
  const fs::path parent = !settings_.scratch.empty() ? fs::absolute(settings_.scratch)
                          : used_.size() > 1         ? fs::absolute(store) / "scratch"
                          : settings_.remote()       ? fs::path("/tmp")
                                                     : fs::temp_directory_path();
  context.scratch = scratch_ = parent / ("evalbisect-scratch-" + random_hex(12));
  context.free_ports = [this](const std::string& role, int count) {
    return placement_->seat(role).supervisor.ask("ports", {{"count", count}}).get<int>();
  };
  if (settings_.remote()) {
    context.self = used_[0]->host.program();
    for (const Placement::Seat& seat : placement_->seats()) context.hosts[seat.role] = seat.member.address;
  }
  Plan plan = resolve_plan(experiment_, context);
  for (PlannedProcess& process : plan.processes) {
    for (const auto& [name, value] : placement_->seat(process.role).mask)
      process.env[name] = {value, {"the runner"}};
  }
  check_scratch(plan);
  cache_ = context.cache_dir;
  inputs_ = {context.source, plan.model_path, scratch_, cache_};
  return plan;
}

// Roles that pass files through folders that are not one would fail as if the engine were at fault.
void Deployment::check_scratch(const Plan& plan) {
  if (std::ranges::none_of(plan.processes,
                           [&](const PlannedProcess& process) { return names_path(process, scratch_); })) {
    scratch_.clear();
    return;
  }
  if (used_.size() < 2 || !settings_.scratch.empty()) return;
  fs::create_directories(scratch_.parent_path());
  for (Placement::Seat& seat : placement_->seats()) {
    if (shares_folder(seat.supervisor, scratch_.parent_path())) continue;
    throw std::runtime_error(
        fmt::format("the roles share files in ${{SCRATCH}}, but {} does not see the store; set "
                    "runner.scratch to a folder "
                    "that the hosts share",
                    seat.member.host.name));
  }
}

ContainerSpec Deployment::container_on(const Fleet::Member& member) const {
  if (image_.empty()) return {};
  ContainerSpec container = container_for(images_.at(&member), experiment_);
  container.inputs.insert(container.inputs.end(), inputs_.begin(), inputs_.end());
  return container;
}

Supervised& Deployment::start(const PlannedProcess& process) {
  Placement::Seat& seat = placement_->seat(process.role);
  ProcessSpec spec{{process.argv(), process.env_changes()}, process.host, process.ports, scratch_, cache_};
  spec.command.env.emplace("PYTHONUNBUFFERED", "1");  // Else a killed server's last lines are lost.
  // The built-in router is evalbisect itself, which the host has and the image has not.
  if (spec.command.argv[0] != seat.member.host.program()) spec.container = container_on(seat.member);
  seat.supervisor.start(spec);
  return seat.supervisor;
}

std::string Deployment::output_of(const Strings& argv, const Plan& plan) const {
  const ProcessSpec spec{.command = {argv, plan.processes[0].env_changes()},
                         .container = container_on(*used_[0])};
  Supervised command(spec, {}, used_[0]->host);
  command.wait(kListingSeconds);
  return command.output();
}

Surroundings Deployment::surroundings() const {
  std::vector<const Fleet::Member*> members = used_;
  if (members.empty()) members.push_back(&fleet_->members().front());
  Strings hosts;
  std::set<std::string> hardware;
  for (const Fleet::Member* member : members) {
    hosts.push_back(member->name());
    hardware.insert(member->facts.hardware);
  }
  Surroundings place{.host = join(hosts, ", "),
                     .hardware = join({hardware.begin(), hardware.end()}, " + "),
                     .image = image_,
                     .image_digest = images_.empty() ? "" : images_.begin()->second.digest,
                     .system = members[0]->facts.system};
  if (image_.empty()) {
    place.inherited = members[0]->facts.variables;
  } else {
    place.system.erase("rocm");  // The image brings its own.
  }
  return place;
}

}  // namespace evalbisect
