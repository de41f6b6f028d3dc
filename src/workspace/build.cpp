#include "workspace/build.h"

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "runner/supervision/supervised.h"
#include "workspace/locks.h"

namespace evalbisect {
namespace {

// The first line that reads as an error, else the last line.
std::string first_build_error(const fs::path& log) {
  static const Pattern error(
      R"((?i)\berror\b[^.\w-]*[:\[]|^cmake error|\bfatal:|undefined reference|not found$|\*\*\* )");
  std::string first;
  std::string last;
  Journal::read(log, [&](std::string_view line) {
    line = trim(line).substr(0, 300);
    if (first.empty() && error.found_in(line)) first = line;
    if (!line.empty()) last = line;
  });
  return first.empty() ? last : first;
}

// A script that went on after a failed step would leave the last commit's binary in place.
Strings strict_shell(const std::string& script) {
  if (find_program("bash")) return {"bash", "-e", "-o", "pipefail", "-c", script};
  return {"sh", "-e", "-c", script};
}

}  // namespace

bool is_build_input(const BuildSpec& spec, std::string_view path, bool submodule) {
  if (spec.inputs.empty()) return true;
  return std::ranges::any_of(spec.inputs, [&](std::string_view glob) {
    if (glob.starts_with("./")) glob.remove_prefix(2);
    if (glob.ends_with('/')) glob.remove_suffix(1);
    const std::string_view fixed = glob.substr(0, glob.find_first_of("*?"));
    if (submodule) {  // Its files are not listed, so it counts if the glob could reach into it.
      const std::string folder = std::string(path) + "/";
      return folder.starts_with(fixed) || fixed.starts_with(folder);
    }
    return path.starts_with(fixed) &&
           (glob_matches(glob, path) || glob_matches(std::string(glob) + "/**", path));
  });
}

BuildIdentity identify_build(const BuildSpec& spec, const std::string& patch, const std::string& commit,
                             const std::vector<TreeEntry>& entries) {
  Json script{spec.command, patch, spec.clean};
  if (spec.toolchain) script.push_back(spec.toolchain());
  for (const auto& [name, value] : spec.env) {
    if (name != "SOURCE" && name != "COMMIT") script.push_back({name, value ? Json(*value) : Json()});
  }
  std::string inputs;
  for (const TreeEntry& entry : entries) {
    if (spec.inputs.empty() || !is_build_input(spec, entry.path, entry.is_submodule())) continue;
    inputs += entry.mode + entry.id + entry.path + '\0';
  }
  if (inputs.empty() && !spec.inputs.empty() && !entries.empty()) {
    warn("build.inputs matches no file, so every commit is built");
  }
  const std::string script_hash = sha256(dump_json(script)).substr(0, 24);
  return {script_hash, sha256(script_hash + (inputs.empty() ? commit : inputs)).substr(0, 24)};
}

bool outdates_silently(const BuildSpec& spec, const std::vector<TreeEntry>& before,
                       const std::vector<TreeEntry>& after) {
  std::map<std::string_view, std::string_view> ids;
  for (const TreeEntry& entry : after) ids[entry.path] = entry.id;
  return std::ranges::any_of(before, [&](const TreeEntry& entry) {
    const auto found = ids.find(entry.path);
    if (found == ids.end()) return is_build_input(spec, entry.path, entry.is_submodule());
    const std::string name = lower(fs::path(entry.path).filename().string());
    return found->second != entry.id && (name.ends_with("makefile") || name.ends_with(".mk"));
  });
}

void run_build(const BuildSpec& spec, const fs::path& tree, const Strings& borrowed,
               const std::string& commit, const fs::path& log, const std::stop_token& stop) {
  ProcessSpec process{.command = {strict_shell(spec.command), spec.env, tree}, .reads = borrowed};
  for (const auto& [name, value] : spec.env) register_variable(name, value.value_or(""));
  process.command.env.merge(without_git_variables());
  process.command.env["SOURCE"] = process.command.env["PWD"] = tree.string();
  process.command.env[kTreeVariable] = tree.string();
  process.command.env["COMMIT"] = commit;

  fs::remove(log);
  std::optional<Ending> ending;
  {
    const auto build = spec.start ? spec.start(process, log) : std::make_unique<Supervised>(process, log);
    for (const double deadline = now() + spec.timeout; !ending && (spec.timeout <= 0 || now() < deadline);) {
      throw_if_stopped(stop);
      ending = build->wait(0.05);
    }
    // A preempted job's signal can reach the build before its supervisor.
    if (const std::string lost = ending && !ending->status.ok() ? build->trouble() : ""; !lost.empty())
      throw std::runtime_error("the build " + lost);
  }
  const std::string where = " (log: " + log.string() + ")";
  if (!ending) throw BuildFailed("the build did not finish in " + format_duration(spec.timeout) + where, log);
  if (ending->cause != Ending::Cause::kExited) throw std::runtime_error("the build " + ending->reason);
  if (ending->status.ok()) return;
  const std::string error = first_build_error(log);
  throw BuildFailed("the build " + ending->reason + (error.empty() ? "" : ": " + error) + where, log);
}

}  // namespace evalbisect
