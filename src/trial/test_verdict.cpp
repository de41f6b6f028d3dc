#include "trial/test_verdict.h"

#include <fmt/format.h>

#include <csignal>

#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "check/results/results.h"
#include "check/scoring/grader.h"
#include "stats/items.h"

namespace evalbisect {
namespace {

constexpr size_t kLinesOfATestLog = 30;
constexpr size_t kCasesNamed = 3;

Strings last_lines(const std::string& output) {
  Strings lines;
  for (const std::string& line : split(output, '\n')) {
    // A progress bar redraws its line.
    const std::string_view bare = trim(line);
    if (!bare.empty()) lines.push_back(one_line(bare.substr(bare.rfind('\r') + 1), 400));
  }
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), kLinesOfATestLog)));
  return lines;
}

// A shell or Python did start, but says that the test itself is not there.
bool could_not_begin(const ExitStatus& status, const std::string& last_line) {
  static const Pattern of_shell("(?i)not found|no such file|permission denied|cannot execute|can't open");
  static const Pattern of_python(R"(^\S+: (?:No module named|can't open file) )");
  return (status.code == 126 || status.code == 127 ? of_shell : of_python).found_in(last_line);
}

// The files are kept in the run's folder, less any secret, and errors name them there.
TestResults read_test_results(const std::string& score, const fs::path& folder, const fs::path& kept) {
  std::vector<std::pair<fs::path, fs::path>> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && TestResults::is_results_file(entry))
      files.emplace_back(entry, kept / entry.path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  TestResults results(score);
  for (const auto& [file, copy] : files) {
    const std::string text = decode_text(read_file(file, kMaxResultBytes));
    write_file(copy, redact_message(text));
    results.read(text, copy);
  }
  return results;
}

std::string describe_failed_cases(const Strings& failed, std::span<const Answer> answers) {
  const Strings named(failed.begin(),
                      failed.begin() + static_cast<ptrdiff_t>(std::min(failed.size(), kCasesNamed)));
  const std::string message = one_line(std::ranges::find(answers, failed[0], &Answer::id)->reply.text);
  return fmt::format("{} of {} failed: {}{}{}", failed.size(), count_of(answers.size(), "test case"),
                     one_line(join(named, ", "), 400), failed.size() > named.size() ? ", ..." : "",
                     message.empty() ? "" : " (" + message + ")");
}

// Why a command that exited with 0 and reported no item has not passed; else empty.
std::string lack_of_items(const Experiment& experiment, const TestResults& results,
                          const std::string& output) {
  if (results.skipped() > 0) return "the test command skipped every test case";
  if (experiment.gate.min_accuracy)
    return "gate.min_accuracy needs scores, but the test command wrote none into ${RESULTS}";
  if (results.has_files() || contains(experiment.protocol.command, "${RESULTS}"))
    return "the test command wrote no test case and no score into ${RESULTS}";
  static const Pattern lm_eval_table(R"(\|\s*Tasks\s*\|\s*Version\s*\|)");
  return lm_eval_table.found_in(output)
             ? "lm_eval exits with 0 whatever it scores; give it --log_samples --output_path ${RESULTS}"
             : "";
}

// The command exited with 0, and its results can be read.
void judge_results(const Evaluation& evaluation, const TestResults& results, std::span<const Answer> answers,
                   Run& run) {
  const Gate& gate = evaluation.experiment.gate;
  judge_items(gate, evaluation.reference, run, answers);
  run.command->scored = results.has_scores() || gate.min_accuracy;
  if (run.command->scored || run.outcome != Outcome::kPass) return;
  run.gated = true;
  run.reason = "the test command passed" +
               (answers.empty() ? "" : ", with " + count_of(answers.size(), "test case")) +
               (results.skipped() > 0 ? fmt::format(" and {} skipped", results.skipped()) : "");
}

}  // namespace

void judge_test_command(const Evaluation& evaluation, const TestEnding& end, const fs::path& results_folder,
                        RunWriter& writer, Run& run) {
  const Experiment& experiment = evaluation.experiment;
  const Strings tail = last_lines(end.output);
  const std::string last = tail.empty() ? "" : tail.back();
  const std::string how =
      "the test command " + (end.ending
                                 ? end.ending->reason
                                 : "did not end within " + format_duration(experiment.questions.timeout));
  const std::string last_words = last.empty() ? "" : "; its last line: " + last;
  if (end.ending && end.ending->cause != Ending::Cause::kExited) throw std::runtime_error(how);
  const ExitStatus status = end.ending ? end.ending->status : ExitStatus{.signal = SIGKILL};
  if (!status.ok() && could_not_begin(status, last))
    throw std::runtime_error("the test command cannot start: " + last);
  CommandRecord& record = run.command.value();
  record.timed_out = !end.ending;
  record.cut_short = status.signal != 0 || contains(end.output, "! stopping after ") ||
                     contains(end.output, "! Interrupted: ");
  if (status.signal == 0) record.exit_code = status.code;
  if (record.exit_code == kExitNoVerdict)
    return run.leave_untested(how + ", which means no verdict" + last_words);

  TestResults results("");
  try {
    results = read_test_results(experiment.questions.command.score, results_folder, writer.dir() / "results");
  } catch (const InputError& error) {
    const std::string fault = "the test command's results cannot be read: " + redact_message(error.what());
    if (status.ok()) return run.leave_untested(fault);
    run.notes.push_back(fault);
  }
  const std::vector<Answer> answers = results.answers();
  for (const Answer& answer : answers) writer.add(answer);
  run.tally.planned = static_cast<int>(answers.size());
  count_answers(run.tally, answers);
  if (const auto mean = results.mean_of_partial_scores()) run.tally.metrics["mean"] = *mean;
  record.failed = results.failed_cases();
  if (const std::string lack =
          status.ok() && answers.empty() ? lack_of_items(experiment, results, end.output) : "";
      !lack.empty())
    return run.leave_untested(lack);
  // A script that goes on after its test runner loses that one's exit status. Only a floor excuses failures.
  if (status.ok() && (record.failed.empty() || experiment.gate.min_accuracy))
    return judge_results(evaluation, results, answers, run);
  run.outcome = Outcome::kCheckFailed;
  run.gated = true;
  if (experiment.gate.min_accuracy && !record.failed.empty())
    run.notes.emplace_back(
        "gate.min_accuracy applies only after exit status 0; to allow some failing cases, end the test with "
        "`|| true`");
  run.reason = record.failed.empty() ? how + last_words
               : record.timed_out    ? how + ", and " + describe_failed_cases(record.failed, answers)
                                     : describe_failed_cases(record.failed, answers);
  run.diagnosis = Diagnosis{.line = last, .tail = tail};
}

}  // namespace evalbisect
