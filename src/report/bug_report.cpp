#include "report/bug_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "base/unicode.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

constexpr size_t kRepliesInBugReport = 3;

std::string recorded_command(const ProcessRecord& process) {
  Strings words;
  for (const auto& [name, value] : process.env) {
    if (!value) words.push_back((words.empty() ? "env -u " : "-u ") + name);
  }
  for (const auto& [name, value] : process.env) {
    if (value) words.push_back(name + "=" + shell_quote(*value));
  }
  words.push_back(shell_join(process.argv));
  return fmt::format("# {}\n{}", one_line(process.label()), join(words, " "));
}

void add_bug_commands(Document& document, const Run& run, const std::string& repro) {
  Strings commands;
  if (const std::string build = join(run.recipe.values()["build.command"], ""); !build.empty())
    commands.push_back("# build\n" + std::string(trim(build)));
  for (const ProcessRecord& process : run.processes) commands.push_back(recorded_command(process));
  document.heading("Commands");
  if (!commands.empty()) document.code(join(commands, "\n\n"));
  document
      .fact("questions", fmt::format("{}, {} at a time, {}", run.tally.planned, run.concurrency,
                                     run.order_seed ? fmt::format("shuffled with seed {}", *run.order_seed)
                                                    : "in the dataset's order"))
      .fact("protocol", dump_json(run.protocol))
      .paragraph("This runs it again. Elsewhere, name a copy of the run's folder instead:")
      .code(repro);
}

void add_bug_replies(Document& document, std::span<const Answer> answers) {
  std::vector<const Answer*> lost;
  for (const Answer& answer : answers) {
    if (answer.loss) lost.push_back(&answer);
  }
  std::ranges::stable_partition(lost, [](const Answer* answer) { return is_damage(*answer->loss); });
  document.heading("Sample replies");
  if (lost.empty())
    document.paragraph(answers.empty() ? "No question was answered." : "Every reply was right.");
  for (const Answer* answer : std::span(lost).first(std::min(lost.size(), kRepliesInBugReport))) {
    const std::string& text = answer->reply.text.empty() ? answer->reply.reasoning : answer->reply.text;
    document
        .paragraph(fmt::format("Row {}, gold answer {}, lost as {}: {}", answer->row, answer->gold,
                               name_of(*answer->loss), one_line(answer->question, 400)))
        .code(text.empty() ? "(empty)" : one_line(text, 600));
  }
}

void add_bug_environment(Document& document, const Run& run) {
  const Surroundings& place = run.surroundings;
  document.heading("Environment")
      .fact("commit", run.base.value_or(""))
      .fact("engine version", place.engine_version)
      .fact("image", place.image)
      .fact("image digest", place.image_digest)
      .fact("model", run.model)
      .fact("hardware", place.hardware);
  Strings dump;
  for (const auto& [name, value] : place.system) {
    if (contains(value, "\n")) {
      dump.push_back(name + ":\n" + value);
    } else {
      document.fact(name, value);
    }
  }
  for (const auto& [name, value] : place.inherited) dump.push_back(name + "=" + shell_quote(value));
  for (const auto& [name, version] : place.packages) dump.push_back(name + "==" + version);
  if (!dump.empty()) document.code(join(dump, "\n"));
}

}  // namespace

Document bug_report(const Run& run, std::span<const Answer> answers, const std::string& repro,
                    const std::string& repeated) {
  Document document;
  document.heading(fmt::format("{}: {}", run.cell, replace_all(name_of(run.outcome), "_", " ")), 1);
  document.heading("Symptom")
      .paragraph(run.reason)
      .fact("role", run.at_fault())
      .fact("covered", describe_coverage(run))
      .fact("lost", describe_losses(run.tally))
      .fact("run again", repeated);
  add_bug_commands(document, run, repro);
  document.heading("First error");
  const Diagnosis diagnosis = run.diagnosis.value_or(Diagnosis());
  if (diagnosis.line.empty()) {
    document.paragraph("No error was found in the logs.");
  } else {
    document.code(diagnosis.line);
  }
  if (!diagnosis.tail.empty())
    document.paragraph(fmt::format("The end of the log of {}:", run.role ? run.at_fault() : "server"))
        .code(join(diagnosis.tail, "\n"));
  add_bug_replies(document, answers);
  add_bug_environment(document, run);
  return document;
}

}  // namespace evalbisect
