#include "report/run_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/unicode.h"
#include "model/hints.h"
#include "report/comparison_report.h"

namespace evalbisect {
namespace {

constexpr size_t kSampleReplies = 3;
constexpr size_t kLogLinesShown = 8;
constexpr size_t kDifferencesInTable = 12, kDifferencesInLine = 4;

std::string describe_metrics(const Run& run) {
  Strings parts;
  for (const auto& [metric, value] : run.tally.metrics) {
    parts.insert(metric == run.tally.metric ? parts.begin() : parts.end(),
                 fmt::format("{:.3f} {}", value, metric));
  }
  if (run.by_command())
    return run.tally.metrics.contains("mean") ? "a mean of " + decimals(run.tally.metrics.at("mean"), 3) : "";
  return parts.empty() ? "" : fmt::format("{} ({} protocol)", join(parts, ", "), run.protocol.protocol);
}

std::string describe_positions(const Tally& tally) {
  Strings parts;
  for (const PositionBand& band : tally.by_position) {
    if (band.answered > 0)
      parts.push_back(
          fmt::format("{}-{}: {}%", band.first + 1, band.last + 1, band.correct * 100 / band.answered));
  }
  return parts.size() < 2 ? "" : join(parts, ", ") + (tally.declines ? "; it falls as the server ages" : "");
}

std::string describe_workers(const Run& run) {
  Strings parts;
  for (const auto& [name, score] : run.by_worker)
    parts.push_back(fmt::format("{} {} of {}", name, score.correct, score.answered));
  return join(parts, ", ");
}

// Where a role's workers are equally to blame, the first one's log is quoted.
std::string log_at_fault(const Run& run) {
  if (run.outcome == Outcome::kCheckFailed) return "eval";
  const auto first = std::ranges::find(run.processes, run.role, &ProcessRecord::role);
  return !run.worker && first != run.processes.end() ? first->label() : run.role ? run.at_fault() : "server";
}

// A row for each length, and a column for each depth.
void add_needle_table(Document& document, const Tally& tally) {
  std::map<int, size_t> columns;
  for (const NeedleScore& score : tally.by_length_and_depth) columns[score.depth];
  Strings header{"tokens"};
  for (auto& [depth, column] : columns) {
    column = header.size();
    header.push_back(fmt::format("depth {}%", depth));
  }
  std::vector<Strings> rows;
  for (const NeedleScore& score : tally.by_length_and_depth) {
    if (const std::string length = std::to_string(score.length); rows.empty() || rows.back()[0] != length)
      rows.emplace_back(header.size())[0] = length;
    rows.back()[columns[score.depth]] = fmt::format("{} of {}", score.correct, score.answered);
  }
  if (!rows.empty()) document.table(std::move(header), std::move(rows));
}

void add_failed_items(Document& document, std::span<const Answer> answers) {
  constexpr size_t kItemsShown = 10;
  std::vector<Strings> rows;
  for (const Answer& answer : answers) {
    if (!answer.correct) rows.push_back({one_line(answer.id, 100), one_line(answer.reply.text, 80)});
  }
  std::ranges::sort(rows);
  rows.resize(std::min(rows.size(), kItemsShown));
  if (!rows.empty()) document.table({"failed", "output"}, std::move(rows));
}

void add_sample_replies(Document& document, std::span<const Answer> answers) {
  std::vector<const Answer*> lost;
  for (const Answer& answer : answers) {
    if (answer.loss || answer.flaw) lost.push_back(&answer);
  }
  std::ranges::stable_sort(lost, std::greater(), [](const Answer* answer) {
    return is_damage(answer->loss ? *answer->loss : *answer->flaw);
  });
  std::vector<Strings> rows;
  for (const Answer* answer : std::span(lost).first(std::min(lost.size(), kSampleReplies))) {
    const std::string& text = answer->reply.text.empty() ? answer->reply.reasoning : answer->reply.text;
    rows.push_back({std::to_string(answer->row), answer->gold,
                    name_of(answer->loss ? *answer->loss : *answer->flaw),
                    text.empty() ? "(empty)" : one_line(text, 80)});
  }
  if (!rows.empty()) document.table({"row", "gold", "lost as", "reply"}, std::move(rows));
}

// A new image may differ in hundreds of packages, which must not crowd out a flag.
std::vector<Difference> first_differences(const Run& run, size_t most) {
  std::vector<Difference> differences = run.baseline_differences->differences;
  std::ranges::stable_partition(
      differences, [](const Difference& each) { return each.kind != "package" && each.kind != "system"; });
  differences.resize(std::min(differences.size(), most));
  return differences;
}

void add_baseline_differences(Document& document, const Run& run) {
  const auto& [baseline, all] = *run.baseline_differences;
  if (all.empty()) {
    document.paragraph(fmt::format("Nothing that is recorded differs from the baseline's run {}.", baseline));
    return;
  }
  const std::string more =
      all.size() > kDifferencesInTable ? fmt::format(" (`compare` lists all {})", all.size()) : "";
  document.paragraph(fmt::format("What differs from the baseline's run {}{}:", baseline, more))
      .append(differences_table(first_differences(run, kDifferencesInTable)));
}

// The reason or a note may have said it in other words.
bool is_told(const Drift& drift, const Run& run) {
  const std::string said = run.reason + join(run.notes, "\n");
  return drift.drifted && contains(said, drift.against) && contains(said, drift.onset);
}

}  // namespace

std::string describe_baseline_differences(const Run& run) {
  if (!run.baseline_differences) return "";
  Strings parts;
  for (const Difference& each : first_differences(run, kDifferencesInLine)) {
    const auto side = [&](const std::optional<std::string>& value) {
      return !value ? "(none)" : one_line(each.kind == "commit" ? short_commit(*value) : *value, 40);
    };
    const bool is_vague = each.kind == "image" || each.kind == "hardware";
    parts.push_back(fmt::format("{}{} {} → {}", is_vague ? each.kind + " " : "", each.name, side(each.before),
                                side(each.after)));
  }
  if (const size_t all = run.baseline_differences->differences.size(); all > parts.size())
    parts.push_back(fmt::format("and {} more", all - parts.size()));
  return join(parts, "; ");
}

std::string describe_quarantine(const Run& run) {
  if (!run.quarantine) return "";
  const QuarantineRecord& entry = *run.quarantine;
  const std::string why = fmt::format("{} ({})", entry.reason, entry.link);
  if (entry.state == QuarantineState::kHeld) return fmt::format("quarantined until {}: {}", entry.until, why);
  if (entry.state == QuarantineState::kPassed && entry.known_run.empty()) {
    return "it passed, but this store has never seen its quarantined failure. If the store is new, "
           "the cell's baseline may have that fault: " +
           why;
  }
  if (entry.state == QuarantineState::kPassed)
    return "it passed, so its quarantine may no longer be needed: " + why;
  if (entry.state == QuarantineState::kExpired)
    return fmt::format("it counts again, because its quarantine ended on {}: {}", entry.until, why);
  if (entry.state == QuarantineState::kLapsed) {
    return "it counts as new, because the cell had been passing. To quarantine this failure too, change the "
           "entry's 'until': " +
           why;
  }
  const std::string known = entry.known_run.empty() ? ""
                                                    : fmt::format(", as in run {} ({})", entry.known_run,
                                                                  one_line(entry.known_symptom));
  return fmt::format(
      "it counts, because its symptom changed. The quarantine is for {}{}{}: {}{}", name_of(entry.outcome),
      entry.message.empty() ? "" : " with '" + entry.message + "'", known, why,
      run.ended_as(entry.outcome, entry.message) ? ". To accept this, change its 'until'" : "");
}

Strings warnings_of(const Run& run) {
  Strings warnings;
  for (const Drift& drift : drifts_of(run)) {
    if (drift.drifted && !is_told(drift, run)) warnings.push_back("the fingerprint " + describe_drift(drift));
  }
  if (run.tally.declines) warnings.emplace_back("accuracy falls as the server ages");
  std::ranges::move(further_hints(run), std::back_inserter(warnings));
  std::ranges::copy(run.notes, std::back_inserter(warnings));
  if (run.quarantine && run.quarantine->state == QuarantineState::kPassed)
    warnings.push_back(describe_quarantine(run));
  return warnings;
}

std::string verdict_label(const Run& run) {
  if (run.quarantined()) return fmt::format("QUARANTINED ({})", name_of(run.outcome));
  if (run.as_expected) return fmt::format("PASS ({}, as expected)", name_of(run.outcome));
  if (run.outcome == Outcome::kPass) return run.expected ? "FAIL (unexpected pass)" : "PASS";
  return fmt::format("{} ({})", is_fault(run.outcome) ? "FAIL" : "NO VERDICT", name_of(run.outcome));
}

std::string describe_coverage(const Run& run) {
  const Tally& tally = run.tally;
  if (run.by_command()) return run.transfer == "verified" ? "KV transfer verified" : "";
  if (tally.answered == 0) return "";
  Strings parts{count_of(tally.answered, "question"), fmt::format("peak {} in flight", tally.peak_in_flight)};
  if (tally.longest_prompt) parts.push_back(fmt::format("prompts up to {} tokens", *tally.longest_prompt));
  parts.emplace_back(tally.passes > 1 ? "a warm second pass" : "one pass");
  if (run.transfer == "verified") parts.emplace_back("KV transfer verified");
  if (tally.retries > 0) parts.push_back(count_of(tally.retries, "retry", "retries"));
  return join(parts, ", ");
}

std::string describe_losses(const Tally& tally) {
  std::vector<std::pair<std::string, int>> losses(tally.losses.begin(), tally.losses.end());
  std::ranges::stable_sort(losses, std::greater(), &std::pair<std::string, int>::second);
  Strings parts;
  for (const auto& [name, count] : losses)
    parts.push_back(fmt::format("{} {}", count, describe(parse_name<Loss>(name).value_or(Loss::kWrong))));
  return join(parts, ", ");
}

Strings further_hints(const Run& run) {
  Strings hints = hints_for(run);
  std::erase_if(hints, [&](const std::string& hint) { return contains(run.reason, hint); });
  return hints;
}

std::string describe_drift(const Drift& drift) {
  const std::string against = drift.against.empty() ? "the baseline" : drift.against;
  if (!drift.drifted)
    return fmt::format("within noise of {} (distance {:.2g}, limit {:.2g})", against, drift.distance,
                       drift.limit);
  return fmt::format("differs from {} by {:.2g} (limit {:.2g}){}", against, drift.distance, drift.limit,
                     drift.onset.empty() ? "" : ": " + drift.onset);
}

std::optional<Drift> baseline_drift(const Run& run) {
  const bool repeats_a_layout =
      run.fingerprint && std::ranges::count(run.layout_drift, run.fingerprint->against, &Drift::against) > 0;
  return repeats_a_layout ? std::nullopt : run.fingerprint;
}

std::vector<Drift> drifts_of(const Run& run) {
  std::vector<Drift> drifts = run.layout_drift;
  if (const auto drift = baseline_drift(run)) drifts.insert(drifts.begin(), *drift);
  return drifts;
}

std::string decimals(std::optional<double> value, int count) {
  return value ? fmt::format("{:.{}f}", *value, count) : "";
}

Document summarise_run(const Run& run, std::span<const Answer> answers) {
  return Document().heading(verdict_label(run) + ": " + run.cell, 3).append(describe_run(run, answers));
}

Document describe_run(const Run& run, std::span<const Answer> answers) {
  Document document;
  document.paragraph(run.reason);
  const bool failed = run.outcome != Outcome::kPass;
  document.fact("test", one_line(run.protocol.command, 400))
      .fact("quarantine", describe_quarantine(run))
      .fact("score", describe_metrics(run))
      .fact("accept length", decimals(run.accept_length, 2))
      .fact("covered", describe_coverage(run))
      .fact("by worker", describe_workers(run))
      .fact("lost", describe_losses(run.tally))
      .fact("by position", failed || run.tally.declines ? describe_positions(run.tally) : "");
  for (const std::string& hint : further_hints(run)) document.fact("hint", hint);
  document.fact("base", run.base ? short_commit(*run.base) : "");
  for (const auto& [name, source] : run.sources) document.fact(name, short_commit(source.revision));
  for (const Drift& drift : drifts_of(run)) {
    const bool blind = !drift.drifted && run.outcome == Outcome::kAccuracyRegression;
    if (!is_told(drift, run))
      document.fact(
          "fingerprint",
          describe_drift(drift) + (blind ? "; it sees only a few tokens, and does not clear this run" : ""));
  }
  for (const std::string& caveat : caveats_of(run)) document.fact("caveat", caveat);
  for (const std::string& note : run.notes) document.fact("note", note);
  const std::string nearby = run.dir.empty() ? "" : std::filesystem::proximate(run.dir);
  document.fact("run", nearby.starts_with("..") ? run.dir : nearby);
  add_needle_table(document, run.tally);
  if (run.by_command() && is_fault(run.outcome)) add_failed_items(document, answers);
  if (run.baseline_differences) add_baseline_differences(document, run);
  if (run.outcome == Outcome::kAccuracyRegression || run.tally.damaged() * 4 > run.tally.answered)
    add_sample_replies(document, answers);
  if (run.diagnosis && !run.diagnosis->tail.empty() && !run.as_expected) {
    const Strings& tail = run.diagnosis->tail;
    Strings lines;
    for (size_t i = tail.size() - std::min(tail.size(), kLogLinesShown); i < tail.size(); ++i)
      lines.push_back(one_line(tail[i], 160));
    document.paragraph(fmt::format("The end of logs/{}.log:", log_at_fault(run))).code(join(lines, "\n"));
  }
  return document;
}

}  // namespace evalbisect
