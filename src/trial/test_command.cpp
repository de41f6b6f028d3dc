#include "trial/test_command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "recipe/plan/test_command.h"
#include "trial/site.h"
#include "trial/test_verdict.h"

namespace evalbisect {
namespace {

bool is_made_by_a_launch(const std::string& word) {
  static const Pattern name(R"(\$\{(?:\w*(?:SOURCE|COMMIT)|CANDIDATE|PACKAGES|SCRATCH|RESULTS)\b)");
  return name.found_in(word);
}

// pytest takes "FILE::CASE".
fs::path named_file(const fs::path& folder, const std::string& word) {
  return (folder / word.substr(0, word.find("::"))).lexically_normal();
}

// What keeps a script from running as its author meant; else empty.
std::string fault_of_script(const fs::path& file, bool is_program) {
  const std::string start = read_some(open_file(file, O_RDONLY).get()).value_or("");
  if (contains(start, std::string(1, '\0'))) return "";  // A compiled program.
  const bool crlf = start.substr(0, start.find('\n')).ends_with('\r');
  if (crlf && (is_program || file.extension() == ".sh")) return file.string() + " has Windows line ends";
  return is_program && !start.starts_with("#!")
             ? file.string() + " does not start with #!, or has a byte-order mark"
             : "";
}

// The program or script that is not there, or cannot run; else empty. With `previewed`, a launch may yet make
// some.
std::string missing_part(const Experiment& experiment, const PlannedProcess& process, bool previewed) {
  static const Pattern interpreter(R"((?:^|/)(?:python[\d.]*|pytest|(?:ba|z)?sh)$)");
  static const Pattern script(R"(^[^-=\s][^=\s]*\.(?:py|sh)(?:::.*)?$)");
  const fs::path folder = process.dir;
  if (previewed && is_made_by_a_launch(experiment.questions.command.dir.text)) return "";
  const Strings argv = process.argv();
  const auto is_known = [&](size_t index) {
    return !(previewed && is_made_by_a_launch(experiment.questions.command.words[index].text)) &&
           (process.image.empty() || !argv[index].starts_with('/'));
  };
  if (!fs::is_directory(folder)) return fmt::format("its folder {} is not on this machine", folder.string());
  if (is_known(0) && contains(argv[0], "/")) {
    const fs::path program = named_file(folder, argv[0]);
    if (!fs::is_regular_file(program)) return fmt::format("there is no {}", program.string());
    if (access(program.c_str(), X_OK) != 0) return fmt::format("{} is not executable", program.string());
    if (std::string fault = fault_of_script(program, true); !fault.empty()) return fault;
  } else if (is_known(0) && process.image.empty() && !process.env.contains("PATH") &&
             !(previewed && experiment.builds()) && !find_program(argv[0])) {
    return fmt::format("'{}' is not on the PATH{}", argv[0],
                       fs::exists(folder / argv[0]) ? "; write ./" + argv[0] : "");
  }
  for (size_t index = 1; index < argv.size() && interpreter.found_in(argv[0]) && argv[index] != "-c";
       ++index) {
    if (!script.found_in(argv[index])) continue;
    const fs::path file = named_file(folder, argv[index]);
    if (!is_known(index)) return "";
    return fs::is_regular_file(file) ? fault_of_script(file, false) : "there is no " + file.string();
  }
  return "";
}

class TestRunner {
 public:
  TestRunner(const Experiment& experiment, const Endpoint& endpoint, ServerWatch& servers, Run& run)
      : experiment_(experiment), endpoint_(endpoint), servers_(servers), run_(run) {}

  ProcessSpec spec_of(const PlannedProcess& process, const Variables& variables,
                      const fs::path& results) const {
    if (const std::string missing = missing_part(experiment_, process, false); !missing.empty())
      throw std::runtime_error("the test command cannot start: " + missing);
    const fs::path folder = fs::absolute(process.dir);
    ProcessSpec spec{.command = Command{process.argv(), process.env_changes(), folder}};
    spec.command.env.emplace("PYTHONUNBUFFERED", "1");
    if (process.image.empty()) return spec;
    spec.container = container_for(provide_recipe_image({}, experiment_, experiment_.questions.command.image),
                                   experiment_);
    spec.container.inputs.insert(
        spec.container.inputs.end(),
        {folder, results, variables.expand("${RECIPE_DIR}", {}), variables.expand("${SOURCE:-}", {})});
    spec.model = variables.expand("${MODEL_PATH:-}", {});  // For its tokenizer.
    return spec;
  }

  // Nothing if its time ran out.
  std::optional<Ending> watch(Supervised& command) {
    Watchdog silence(experiment_.stall_timeout, servers_);
    for (const double start = now(); !command.wait(0.1) && now() - start < experiment_.questions.timeout;) {
      show_status("Running the test command (" + format_duration(now() - start) + ")");
      servers_.check();
      try {
        silence.check();
      } catch (const Stalled&) {
        probe();  // The command may only be busy with something else.
        silence.reset();
      }
    }
    return command.ending();
  }

  // What went wrong with one more generation, if anything. Throws Stalled.
  std::optional<RequestError> probe() {
    Questions brief = experiment_.questions;
    brief.timeout = Questions().timeout;
    std::optional<RequestError> failure;
    send_requests({1, [&](size_t) { return probe_request(brief, endpoint_, ++probes_); },
                   [&](Delivery delivery) {
                     if (auto* error = std::get_if<RequestError>(&delivery.result))
                       failure = std::move(*error);
                     return true;
                   },
                   1, brief.retries, experiment_.stall_timeout, kTokensOfAProbe},
                  servers_);
    return failure;
  }

  // Whether the stack is as sound as before the command, which cannot be blamed otherwise.
  bool stack_still_works(const std::string& progress_before) {
    const bool was_idle = probes_ == 0 && servers_.progress() == progress_before;
    if (const auto failure = probe()) {
      run_.outcome = Outcome::kRequestErrors;
      run_.reason = "after the test command, a generation fails: " + failure->message;
      return false;
    }
    if (was_idle && servers_.progress() != progress_before)
      warn(
          run_.notes.emplace_back("the servers generated nothing for the test command; does it use ${URL}?"));
    return true;
  }

 private:
  const Experiment& experiment_;
  const Endpoint& endpoint_;
  ServerWatch& servers_;
  Run& run_;
  int probes_ = 0;
};

}  // namespace

std::string test_command_obstacle(const Experiment& experiment, const Variables& variables) {
  return missing_part(experiment, plan_test_command(experiment, variables, {}), true);
}

std::string hash_test_scripts(const Experiment& experiment, const Variables& variables) {
  static const Pattern script(R"(\.(?:py|sh|ya?ml)$)");
  const PlannedProcess process = plan_test_command(experiment, variables, {});
  const Strings argv = process.argv();
  const bool in_checkout = is_made_by_a_launch(experiment.questions.command.dir.text);
  std::string digests;
  for (const fs::path& module : in_checkout ? std::vector<fs::path>() : list_folder(process.dir)) {
    if (module.extension() == ".py") digests += sha256(try_read_file(module).value_or(""));
  }
  for (size_t index = 0; index < argv.size(); ++index) {
    if (is_made_by_a_launch(experiment.questions.command.words[index].text)) continue;
    for (const std::string& word : split(argv[index], ' ')) {
      if (in_checkout && !word.starts_with('/')) continue;
      const fs::path named = named_file(process.dir, word.substr(word.find('=') + 1));
      std::error_code too_long;
      const bool is_folder = !word.empty() && fs::is_directory(named, too_long);
      for (const fs::path& file : is_folder ? list_folder(named) : std::vector{named}) {
        // A folder may also hold recipes, which evalbisect itself writes.
        const bool counts =
            is_folder ? file.extension() == ".py" : index == 0 || script.found_in(file.string());
        if (counts && fs::is_regular_file(file, too_long))
          digests += sha256(try_read_file(file).value_or(""));
      }
    }
  }
  return sha256(digests).substr(0, 16);
}

void run_test_command(const Evaluation& evaluation, const Endpoint& endpoint, const Variables& variables,
                      ServerWatch& servers, RunWriter& writer, Run& run) {
  const Experiment& experiment = evaluation.experiment;
  const TempDir results;  // Outside the store, since the command may write secrets.
  const TestPlace place{endpoint.url, endpoint.model, results.path()};
  const PlannedProcess process = plan_test_command(experiment, variables, place);
  TestRunner runner(experiment, endpoint, servers, run);
  ProcessSpec spec = runner.spec_of(process, variables, results.path());
  spec.peers = {place.address().first};
  run.command = CommandRecord{.argv = redact_arguments(process.argv())};
  const std::string progress = servers.progress();
  TestEnding ending;
  {
    Supervised command(spec, writer.logs_dir() / "eval.log");
    ending.ending = runner.watch(command);
    ending.output = command.output();
  }
  if (runner.stack_still_works(progress)) judge_test_command(evaluation, ending, results.path(), writer, run);
}

}  // namespace evalbisect
