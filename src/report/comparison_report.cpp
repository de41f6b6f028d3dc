#include "report/comparison_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/chance.h"
#include "base/unicode.h"
#include "report/replies.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

constexpr size_t kFlipsShown = 3, kRescoredShown = 20, kFlippedRowsListed = 40, kFlipCharacters = 600;

std::string right_of(const Tally& tally) {
  return tally.answered == 0 ? "-" : fmt::format("{} / {}", tally.correct, tally.answered);
}

std::string percent_right(const Tally& tally) {
  return tally.accuracy ? fmt::format("{:.2f}%", *tally.accuracy * 100) : "-";
}

Strings side_row(const char* side, const Run& run) {
  return {side,
          run.id,
          short_commit(run.base.value_or("-")),
          verdict_label(run),
          right_of(run.tally),
          percent_right(run.tally)};
}

std::string describe_flips(const Comparison& comparison) {
  if (comparison.shared == 0) return "The runs answered no question in common, so only what ran is compared.";
  const double change =
      (static_cast<double>(comparison.gained.size()) - static_cast<double>(comparison.lost.size())) * 100 /
      comparison.shared;
  std::string text = fmt::format("Of {} that both answered, {} lost and {} gained: {:+.2f} points by {}.",
                                 count_of(comparison.shared, "question"), comparison.lost.size(),
                                 comparison.gained.size(), change, comparison.after.tally.metric);
  if (comparison.p_value && change < 0) {
    text += *comparison.p_value < 1e-6
                ? " Noise alone would not lose this much (p < 0.000001)."
                : fmt::format(" Noise alone loses this much with {}.", format_p_value(*comparison.p_value));
  }
  return text;
}

void add_flips(Document& document, const std::string& title, std::span<const Flip> flips, bool in_full) {
  if (flips.empty()) return;
  document.heading(fmt::format("{} {}", count_of(flips.size(), "question"), title), 3);
  if (!flips[0].after.id.empty()) {
    std::vector<Strings> items;
    for (const Flip& flip : flips.first(in_full ? flips.size() : std::min(flips.size(), kFlippedRowsListed)))
      items.push_back({one_line(flip.after.id), one_line(flip.before.reply.text, 60),
                       one_line(flip.after.reply.text, 60)});
    document.table({"item", "output before", "output after"}, std::move(items));
    return;
  }
  const size_t shown = in_full ? flips.size() : std::min(flips.size(), kFlipsShown);
  const size_t limit = in_full ? std::numeric_limits<size_t>::max() : kFlipCharacters;
  for (const Flip& flip : flips.first(shown)) {
    document.paragraph(
        fmt::format("Row {} (gold {}): {}", flip.after.row, flip.after.gold, flip.after.question));
    document.paragraph(fmt::format("Before, {}:", describe_answer(flip.before)))
        .code(reply_excerpt(flip.before.reply, limit));
    document.paragraph(fmt::format("After, {}:", describe_answer(flip.after)))
        .code(reply_excerpt(flip.after.reply, limit));
  }
  Strings rows;
  for (const Flip& flip : flips.subspan(shown, std::min(flips.size() - shown, kFlippedRowsListed)))
    rows.push_back(std::to_string(flip.after.row));
  if (shown + rows.size() < flips.size()) rows.emplace_back("...");
  if (!rows.empty())
    document.paragraph(
        fmt::format("And {} more, which --all shows: rows {}", flips.size() - shown, join(rows, ", ")));
}

Json score_json(const Run& run) {
  const Tally& tally = run.tally;
  return {{"run", run.id},
          {"metric", tally.metric},
          {"answered", tally.answered},
          {"correct", tally.correct},
          {"accuracy", tally.accuracy},
          {"metrics", tally.metrics},
          {"losses", tally.losses}};
}

}  // namespace

Document differences_table(std::span<const Difference> differences) {
  std::vector<Strings> rows;
  for (const Difference& each : differences) {
    const auto shown = [&](const std::optional<std::string>& value) {
      return !value                  ? "(none)"
             : value->empty()        ? "(empty)"
             : each.kind == "commit" ? short_commit(*value)
                                     : *value;
    };
    rows.push_back({each.kind, each.name, shown(each.before), shown(each.after)});
  }
  return rows.empty() ? Document() : Document().table({"kind", "what", "before", "after"}, std::move(rows));
}

Document comparison_document(const Comparison& comparison, bool in_full) {
  const Run& before = comparison.before;
  const Run& after = comparison.after;
  Document document;
  document.heading(before.cell == after.cell ? after.cell : before.cell + " against " + after.cell)
      .table({"", "run", "base", "verdict", "right", "accuracy"},
             {side_row("before", before), side_row("after", after)})
      .paragraph(describe_flips(comparison));
  const auto add_facts = [&](const std::string& label, const auto& text) {
    document.fact(label + " before", text(before)).fact(label + " after", text(after));
  };
  add_facts("reason", [](const Run& run) { return run.outcome == Outcome::kPass ? "" : run.reason; });
  add_facts("losses", [](const Run& run) { return describe_losses(run.tally); });
  add_facts("accept length", [](const Run& run) { return decimals(run.accept_length, 2); });
  add_facts("fingerprint",
            [](const Run& run) { return run.fingerprint ? describe_drift(*run.fingerprint) : ""; });
  document.heading("What differs in what ran", 3).append(differences_table(comparison.differences));
  if (comparison.differences.empty()) document.paragraph("Nothing that was recorded.");
  add_flips(document, "lost", comparison.lost, in_full);
  add_flips(document, "gained", comparison.gained, in_full);
  return document;
}

Json comparison_json(const Comparison& comparison) {
  const auto side = [](const Run& run) {
    Json json = score_json(run);
    json.update({{"cell", run.cell}, {"base", run.base}, {"outcome", run.outcome}, {"reason", run.reason}});
    return json;
  };
  return {{"before", side(comparison.before)},
          {"after", side(comparison.after)},
          {"shared", comparison.shared},
          {"p_value", comparison.p_value},
          {"differences", comparison.differences},
          {"lost", comparison.lost},
          {"gained", comparison.gained}};
}

Document rescoring_document(const Comparison& comparison, bool in_full) {
  const auto row = [](const char* side, const Tally& tally) {
    return Strings{side, tally.metric, right_of(tally), percent_right(tally), describe_losses(tally)};
  };
  Document document;
  document.heading(fmt::format("{}, run {}", comparison.after.cell, comparison.after.id))
      .table({"", "metric", "right", "accuracy", "lost"},
             {row("stored", comparison.before.tally), row("now", comparison.after.tally)});
  const size_t changed = comparison.gained.size() + comparison.lost.size();
  if (changed == 0) return document.paragraph("No answer changes its score.");
  std::vector<Strings> rows;
  for (const std::vector<Flip>* flips : {&comparison.gained, &comparison.lost}) {
    for (const Flip& flip :
         std::span(*flips).first(in_full ? flips->size() : std::min(flips->size(), kRescoredShown))) {
      rows.push_back({std::to_string(flip.after.row), flip.after.gold, describe_answer(flip.before),
                      describe_answer(flip.after), one_line(reply_excerpt(flip.after.reply, 60))});
    }
  }
  document.paragraph(fmt::format("{} gained and {} lost{}:", comparison.gained.size(), comparison.lost.size(),
                                 rows.size() < changed ? "; --all lists every one" : ""));
  return document.table({"row", "gold", "stored", "now", "reply"}, std::move(rows));
}

Json rescoring_json(const Comparison& comparison) {
  Json json = score_json(comparison.after);
  json.update(
      {{"stored", score_json(comparison.before)}, {"lost", comparison.lost}, {"gained", comparison.gained}});
  return json;
}

}  // namespace evalbisect
