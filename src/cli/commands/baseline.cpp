#include <fmt/format.h>

#include "base/progress.h"
#include "cli/commands.h"
#include "cli/run_output.h"
#include "workflow/baselines.h"

namespace evalbisect {
namespace {

struct BaselineOptions {
  Strings runs;
  std::string store;
  Output output;
};

// Of every series in the store, or only of those of `runs`.
int show_baselines(const Store& store, const std::vector<Run>& runs, const Output& output) {
  std::map<std::pair<std::string, std::string>, Run> latest;
  for (const Run& run : runs.empty() ? store.runs() : runs) {
    const bool routine = !runs.empty() || run.origin == "nightly" || run.origin == "run";
    if (!routine || run.series.empty()) continue;
    // A baseline depends on the commit: show the one for the cell's last nightly of the main branch.
    const auto rank = [](const Run& one) { return std::pair(one.branch.empty(), one.origin == "nightly"); };
    Run& shown = latest.try_emplace({run.name, run.series}, run).first->second;
    if (rank(run) >= rank(shown)) shown = run;
  }
  Ancestry ancestry;
  Json baselines = Json::array();
  std::vector<Strings> rows;
  for (const auto& [key, run] : latest) {
    const BaselineRuns baseline =
        baseline_for(run.pins(), run.series, store.runs({.series = run.series}), store, ancestry);
    if (!baseline.warning.empty()) warn(run.cell + ": " + baseline.warning);
    const auto& decision = baseline.decision;
    const std::string chosen =
        !decision || decision->kind == BaselineDecision::Kind::kReset ? "automatic" : name_of(decision->kind);
    Strings ids;
    Strings scores;
    for (const Run& member : baseline.runs) {
      if (!RunReader().has_whole_answers(member)) continue;
      ids.push_back(member.id);
      scores.push_back(member.tally.accuracy ? fmt::format("{:.3f}", *member.tally.accuracy) : "-");
    }
    baselines.push_back({{"cell", run.cell}, {"series", run.series}, {"chosen", chosen}, {"runs", ids}});
    rows.push_back(
        {run.cell, run.surroundings.hardware, chosen, join(scores, " "), ids.empty() ? "none yet" : ids[0]});
  }
  Document document;
  if (rows.empty()) {
    document.paragraph("There are no runs of a recipe in " + store.root().string());
  } else {
    document.table({"cell", "hardware", "chosen", "scores", "first run"}, std::move(rows));
  }
  output.print({{"baselines", baselines}}, document);
  return kExitPass;
}

}  // namespace

void add_baseline_command(Arguments top) {
  using Kind = BaselineDecision::Kind;
  const auto options = std::make_shared<BaselineOptions>();
  const auto add_common = [&](Arguments& command) {
    declare_store(command, options->store);
    options->output.declare(command);
  };
  Arguments show = top.command("baseline", "Show each cell's baseline, or change it");
  add_common(show);
  show.example("evalbisect baseline").example("evalbisect baseline accept latest");
  show.action([options] { return show_baselines(Store(options->store), {}, options->output); });

  for (const auto& [kind, help] :
       {std::pair(Kind::kAccept, "Start a new baseline from this run, after an intended change"),
        std::pair(Kind::kPin, "Keep exactly these runs as the baseline"),
        std::pair(Kind::kReset, "Let this run's cell choose its baseline again")}) {
    Arguments command = show.command(name_of(kind), help);
    command.option("runs", "RUN", options->runs, "Ids or folders").required();
    command.example("evalbisect baseline " + name_of(kind) + " latest");
    add_common(command);
    command.action([options, decided = kind] {
      const Store store(options->store);
      const std::vector<Run> runs = find_runs(store, options->runs);
      decide_baseline(store, decided, runs);
      return show_baselines(store, runs, options->output);
    });
  }
}

}  // namespace evalbisect
