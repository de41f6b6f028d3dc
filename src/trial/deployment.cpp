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

Deployment::Deployment(Recipe recipe, const Target& target)
    : recipe_(std::move(recipe)), settings_(runner_settings(recipe_)), image_(image_of(recipe_, target)) {
  const auto demands = [&] { return demands_of(recipe_, resolve_plan(recipe_, preview_context(target))); };
  demands_ = demands();
  fleet_ = open_fleet(settings_, size_for(settings_, demands_));
  const std::vector<Gpu>& gpus = fleet_->members().front().facts.gpus;
  if (gpus.empty() || recipe_.tree["vendor"] || recipe_.vendor == gpus[0].vendor) return;
  recipe_ = read_recipe(recipe_.tree, recipe_.dir, recipe_.axes, gpus[0].vendor);
  demands_ = demands();
}

void Deployment::prepare(const fs::path& logs) {
  if (const std::string lack = lack_of_gpus(*fleet_, demands_, recipe_.vendor); !lack.empty())
    throw std::runtime_error(lack);
  placement_.emplace(fleet_, settings_, demands_, logs);
  for (const Placement::Seat& seat : placement_->seats()) {
    if (std::ranges::count(used_, &seat.member) == 0) used_.push_back(&seat.member);
  }
  if (image_.empty()) return;
  // The first host decides what the tag means. The others get that digest.
  const auto provide = [this](const Fleet::Member* member) {
    return provide_recipe_image(member->host, recipe_, image_);
  };
  images_[used_[0]] = provide(used_[0]);
  image_revision_ = images_[used_[0]].revision;
  for (size_t i = 1; i < used_.size(); ++i) images_[used_[i]] = provide(used_[i]);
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
    context.self = settings_.evalbisect;
    for (const Placement::Seat& seat : placement_->seats()) context.hosts[seat.role] = seat.member.address;
  }
  Plan plan = resolve_plan(recipe_, context);
  for (PlannedProcess& process : plan.processes) {
    for (const auto& [name, value] : placement_->seat(process.role).mask)
      process.env[name] = {value, {"the runner"}};
  }
  check_scratch(plan);
  cache_ = context.cache_dir;
  inputs_ = {context.subject.source, plan.model_path, scratch_, cache_};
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
  ContainerSpec container = container_for(images_.at(&member), recipe_);
  container.inputs.insert(container.inputs.end(), inputs_.begin(), inputs_.end());
  return container;
}

Supervised& Deployment::start(const PlannedProcess& process) {
  Placement::Seat& seat = placement_->seat(process.role);
  ProcessSpec spec{{process.argv(), process.env_changes()}, process.host, process.ports, scratch_, cache_};
  spec.command.env.emplace("PYTHONUNBUFFERED", "1");  // Else a killed server's last lines are lost.
  // The built-in router is evalbisect itself, which the host has and the image has not.
  if (spec.command.argv[0] != seat.member.host.evalbisect && spec.command.argv[0] != self_path())
    spec.container = container_on(seat.member);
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
    hosts.push_back(member->host.remote() ? member->host.name : member->facts.host);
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
