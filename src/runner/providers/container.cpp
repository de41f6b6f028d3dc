#include "runner/providers/container.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/secrets.h"
#include "runner/jit_cache.h"
#include "runner/proxies.h"

namespace evalbisect {
namespace {

// Moves the arguments that hold a secret into variables. `env -S` puts each back as one argument.
Command without_secret_arguments(Command command) {
  size_t end = 0;
  const Strings shown = redact_arguments(command.argv);
  for (size_t i = 0; i < shown.size(); ++i) {
    if (shown[i] != command.argv[i]) end = i + 1;
  }
  if (end == 0) return command;
  Strings references;
  for (size_t i = 0; i < end; ++i) {
    const std::string name = fmt::format("EVALBISECT_SECRET_{}", i);
    command.env[name] = command.argv[i];
    references.push_back("\"${" + name + "}\"");
  }
  Strings argv{"env", "-S", join(references, " ")};
  argv.insert(argv.end(), command.argv.begin() + static_cast<ptrdiff_t>(end), command.argv.end());
  command.argv = std::move(argv);
  return command;
}

bool is_hub_id(const std::string& model) {
  static const Pattern id(R"(^\w[\w.-]*(?:/[\w.-]+)?$)");
  return id.found_in(model);
}

}  // namespace

Container::Container(const ProcessSpec& spec, std::vector<Gpu> gpus, const std::string& token)
    : spec_(spec.container),
      name_("evalbisect-" + token),
      gpus_(std::move(gpus)),
      command_(spec.command),
      mounts_(spec_.mounts) {
  mounts_.add(jit_folder_of(spec), spec.cache, "");
  for (const std::string& path : spec_.inputs) mounts_.add(path);
  for (const std::string& path : spec.reads) mounts_.add(path, "ro");
  if (has_rdma()) mounts_.add_rdma_libraries();
  const std::string options = join(spec_.options, " ");
  if (spec.model.starts_with('/')) {
    mounts_.add_model(spec.model);
  } else if (is_hub_id(spec.model) && !contains(options, "HF_HOME") && !contains(options, "HF_HUB_CACHE") &&
             !contains(options, "/huggingface")) {
    mounts_.add_hub_cache(spec.model, command_.env);
  }
  pass_proxies(command_.env);
  const bool as_user = (spec_.runtime.at(0) == "docker" && geteuid() != 0) || has_option("--user");
  if (uses_aiter(gpus_)) command_ = with_aiter_in_image(command_, spec.cache, as_user);
  command_ = without_secret_arguments(command_);
}

Strings Container::runtime_command(const Strings& arguments) const {
  Strings words = spec_.runtime;
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

bool Container::has_option(std::string_view name) const {
  return std::ranges::any_of(
      spec_.options, [&](const std::string& option) { return option.substr(0, option.find('=')) == name; });
}

bool Container::has_rdma() const { return !gpus_.empty() && fs::exists(system_path("/dev/infiniband")); }

// The client must keep its own PATH and HOME.
bool Container::is_passed_by_name(const std::string& name, const std::string& value) {
  return name != "PATH" && name != "HOME" && redact_variable(name, value) != value;
}

// In the words of the two inits, of env, and of runc and crun where there is no init.
bool program_could_not_start(std::string_view output) {
  static const Pattern complaint(
      R"(failed to exec pid1|\[FATAL tini \(\d+\)\] exec |(?m:^env: )|: exec: \\?"|executable file .*not found)");
  return complaint.found_in(output);
}

}  // namespace evalbisect
