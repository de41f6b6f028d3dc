#include "trial/provenance.h"

#include "base/git.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

std::string first_group(const Pattern& pattern, const std::string& text) {
  const auto match = pattern.find(text);
  return match ? std::string(match->at(1)) : "";
}

}  // namespace

std::string commit_in_image(const std::string& image) {
  static const Pattern tagged(R"(^[^@]*:(?:[^/@]*[-_.]g?)?([0-9a-f]{7,40})(?:@.*)?$)");
  const std::string hash = first_group(tagged, image);
  const bool is_date = hash.size() < 40 && hash.find_first_not_of("0123456789") == std::string::npos;
  return is_date ? "" : hash;
}

std::string commit_in_version(const std::string& version) {
  static const Pattern described(R"((?:\+g|^b\d+-)([0-9a-f]{7,40})\b)");
  return first_group(described, version);
}

void record_base(Run& run, const Pins& pins, const std::string& image_revision) {
  const std::array<std::pair<const char*, std::string>, 4> sources{
      {{"commit", pins.commit},
       {"image", commit_in_image(run.surroundings.image)},
       {"image", image_revision},
       {"version", commit_in_version(run.surroundings.engine_version)}}};
  for (const auto& [from, commit] : sources) {
    if (!is_commit_hash(commit)) continue;
    run.base = pins.repo.empty() || commit.size() == 40 ? commit
                                                        : Repository(pins.repo).find(commit).value_or(commit);
    run.base_from = from;
    return;
  }
}

std::vector<ProcessRecord> record_processes(const Plan& plan) {
  std::vector<ProcessRecord> records;
  for (const PlannedProcess& process : plan.processes) {
    ProcessRecord& record = records.emplace_back(ProcessRecord{
        process.role, redact_arguments(process.argv()), process.env_changes(), process.ports, process.worker,
        process.node, process.name == process.role ? "" : process.name, "", process.address});
    for (auto& [name, value] : record.env) {
      if (value) value = redact_variable(name, *value);
    }
  }
  return records;
}

std::string worker_at(const std::vector<ProcessRecord>& processes, const std::string& address) {
  static const Pattern parts(R"(^(?:host:)?\[?([^,\]]+)\]?(?:,handshake)?:(\d{1,5})(?:[,@]|$))");
  const auto match = parts.find(address);
  const auto found = std::ranges::find_if(processes, [&](const ProcessRecord& process) {
    return match && process.node == 0 && process.address == match->at(1) &&
           std::ranges::count(process.ports, parse_int(match->at(2))) > 0;
  });
  return found == processes.end() ? address : found->label();
}

Environment parse_packages(const std::string& listing) {
  static const Pattern package(R"(^([\w.-]+)==(\S+)\s*$)");
  Environment packages;
  for (const std::string& line : split(listing, '\n')) {
    if (const auto match = package.find(line)) packages.emplace(lower(match->at(1)), match->at(2));
  }
  return packages;
}

std::string engine_version(const Stack& stack) {
  const JsonEndpoint& version = stack.engine().version;
  if (version.path.empty()) return "";
  const HttpResponse response = fetch(stack.request(stack.plan().decoder(), version.path));
  return json_string(try_parse_json(response.body).value_or(Json()), version.key);
}

}  // namespace evalbisect
