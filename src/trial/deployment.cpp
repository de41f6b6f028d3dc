#include "trial/deployment.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/hash.h"
#include "runner/delivery.h"
#include "runner/gpus/gpu_claim.h"
#include "trial/provenance.h"

namespace evalbisect {
namespace {

constexpr double kListingSeconds = 60;

std::optional<double> gpu_growth(const Placement::Seat& seat) {
  const Json mib = seat.gpu_holder->supervisor.ask("gpu_growth");
  return mib.is_number() ? std::optional(mib.get<double>()) : std::nullopt;
}

}  // namespace

Deployment::Deployment(const Experiment& experiment)
    : experiment_(experiment),
      settings_(experiment.runner),
      preview_(resolve_plan(experiment, preview_context(experiment))),
      demands_(demands_of(experiment, preview_)),
      fleet_(fleet_for(experiment)) {}

void Deployment::prepare(const fs::path& logs) {
  if (const std::string lack = lack_of_gpus(*fleet_, demands_, experiment_.vendor); !lack.empty())
    throw std::runtime_error(lack);
  placement_.emplace(fleet_, settings_, demands_, logs);
  for (const Placement::Seat& seat : placement_->seats()) {
    if (std::ranges::count(used_, &seat.member) == 0) used_.push_back(&seat.member);
    hosts_[seat.name] = &seat.member;
  }
  // The first host to ask decides what a tag means. The others get that digest.
  for (const PlannedProcess& process : preview_.processes) {
    if (process.image.empty() || settings_.container == "none") continue;
    const Text& own = experiment_.service(process.role).image;
    images_[process.name] = provide_recipe_image(hosts_.at(process.name)->host, experiment_,
                                                 own.text.empty() ? experiment_.image : own);
  }
}

void Deployment::deliver(const Checkout& checkout) {
  inputs_.push_back(checkout.dir);
  for (Placement::Seat& seat : placement_->seats())
    deliver_tree(seat.supervisor, checkout.dir, checkout.identity);
}

Plan Deployment::resolve(PlanContext& context, const fs::path& store) {
  const fs::path parent = !settings_.scratch.empty() ? fs::absolute(settings_.scratch)
                          : used_.size() > 1         ? fs::absolute(store) / "scratch"
                          : settings_.remote()       ? fs::path("/tmp")
                                                     : fs::temp_directory_path();
  context.scratch = scratch_ = parent / ("evalbisect-scratch-" + random_hex(12));
  context.free_ports = [this](const std::string& name, int count) {
    return placement_->seat(name).supervisor.ask("ports", {{"count", count}}).get<int>();
  };
  if (settings_.remote()) {
    context.self = used_[0]->host.program();
    for (const Placement::Seat& seat : placement_->seats()) context.hosts[seat.name] = seat.member.address;
  }
  Plan plan = resolve_plan(experiment_, context);
  for (PlannedProcess& process : plan.processes) {
    for (const auto& [name, value] : placement_->seat(process.name).mask)
      process.env[name] = {value, {"the runner"}};
  }
  check_scratch(plan);
  cache_ = context.cache_dir;
  std::erase(inputs_, context.source);
  inputs_.insert(inputs_.end(), {context.source, plan.model_path, scratch_, cache_});
  model_ = plan.model_path;
  for (const PlannedProcess& process : plan.processes) peers_.push_back(process.host);
  for (const Fleet::Member* member : used_) {  // An engine may advertise any address of its host.
    peers_.insert(peers_.end(), {member->address, member->name(), member->facts.host});
    for (const auto& [interface, address] : member->facts.addresses) peers_.push_back(address);
  }
  return plan;
}

// Roles that pass files through folders that are not one would fail as if the engine were at fault.
void Deployment::check_scratch(const Plan& plan) {
  if (std::ranges::none_of(plan.processes,
                           [&](const PlannedProcess& process) { return process.mentions(scratch_); })) {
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

ContainerSpec Deployment::container_of(const PlannedProcess& process) const {
  if (!images_.contains(process.name)) return {};
  ContainerSpec container = container_for(images_.at(process.name), experiment_);
  container.inputs.insert(container.inputs.end(), inputs_.begin(), inputs_.end());
  return container;
}

Supervised& Deployment::start(const PlannedProcess& process) {
  Placement::Seat& seat = placement_->seat(process.name);
  ProcessSpec spec{Command{process.argv(), process.env_changes()}, process.host, process.ports, scratch_,
                   cache_};
  spec.command.env.emplace("PYTHONUNBUFFERED", "1");  // Else a killed server's last lines are lost.
  spec.container = container_of(process);
  spec.model = model_;
  spec.peers = peers_;
  spec.has_gpu_neighbour =
      !seat.mask.empty() && std::ranges::any_of(placement_->seats(), [&](const Placement::Seat& other) {
        return &other != &seat && &other.member == &seat.member && !other.mask.empty();
      });
  if (seat.gpu_holder != nullptr)
    gpu_users_.emplace_back(&seat, seat.gpu_holder == &seat ? 0 : gpu_growth(seat).value_or(0));
  seat.supervisor.start(spec);
  return seat.supervisor;
}

std::string Deployment::server_off_its_gpus() {
  for (auto user = gpu_users_.begin(); user != gpu_users_.end(); ++user) {
    const auto& [seat, before] = *user;
    const std::optional<double> by_now = gpu_growth(*seat);
    const bool followed = user + 1 != gpu_users_.end() && user[1].first->gpu_holder == seat->gpu_holder;
    if (by_now && std::abs((followed ? user[1].second : *by_now) - before) < kLeastGpuMib) return seat->name;
  }
  return "";
}

std::string Deployment::stop_and_find_neighbours() {
  for (const auto& [seat, before] : gpu_users_) seat->supervisor.ask("stop");
  for (const auto& [seat, before] : gpu_users_) {
    const auto held = seat->supervisor.ask("gpu_neighbours").get<std::string>();
    if (!held.empty()) return (settings_.remote() ? "on " + seat->member.name() + ", " : "") + held;
  }
  return "";
}

std::string Deployment::output_of(const Strings& argv, const Plan& plan) const {
  const PlannedProcess& server = plan.first_server();
  Supervised command({.command = Command{argv, server.env_changes()}, .container = container_of(server)}, {},
                     hosts_.at(server.name)->host);
  command.wait(kListingSeconds);
  return command.output();
}

Image Deployment::image() const {
  for (const PlannedProcess& process : preview_.processes) {
    if (process.image == preview_.image && images_.contains(process.name)) return images_.at(process.name);
  }
  return {};
}

Strings Deployment::image_notes() const {
  std::set<std::string> notes;
  for (const auto& [name, image] : images_) notes.insert(image.note);
  notes.erase("");
  return {notes.begin(), notes.end()};
}

std::string Deployment::describe(const PlannedProcess& process) const {
  const Service& service = experiment_.service(process.role);
  return process.name + (settings_.remote() && service.workers * service.nodes > 1
                             ? " on " + hosts_.at(process.name)->name()
                             : "");
}

std::vector<ProcessRecord> Deployment::records(const Plan& plan) const {
  std::vector<ProcessRecord> records = record_processes(plan);
  for (size_t index = 0; index < records.size(); ++index) {
    const PlannedProcess& process = plan.processes[index];
    records[index].host = hosts_.at(process.name)->name();
    if (process.image == plan.image || !images_.contains(process.name)) continue;
    records[index].image = process.image;
    records[index].image_digest = images_.at(process.name).digest;
  }
  return records;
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
                     .image = image_of(experiment_, experiment_.image),
                     .image_digest = image().digest,
                     .system = members[0]->facts.system};
  if (preview_.first_server().image.empty() || settings_.container == "none") {
    place.inherited = members[0]->facts.variables;
  } else {
    place.system.erase("rocm");  // The image brings its own.
  }
  return place;
}

}  // namespace evalbisect
