#include "cli/triage_options.h"

#include "base/clock.h"
#include "base/secrets.h"
#include "history/load.h"
#include "recipe/edit/editor.h"
#include "report/triage.h"
#include "workflow/triage/triage.h"

namespace evalbisect {
namespace {

double triage_seconds(const std::string& budget) { return parse_duration(budget.empty() ? "4h" : budget); }

}  // namespace

void TriageArguments::declare(Arguments& arguments) {
  arguments.flag("--bisect", wanted, "Triage each new failure: confirm, bisect, narrow and report")
      .option("--bisect-budget", "TIME", budget, "The longest that triage may take (default: 4h)")
      .option("--test", "NAME", test, "The imported test whose results triage starts from");
}

void TriageArguments::check(const Store& store) const {
  if (!wanted && !(budget + test).empty()) throw InputError("--bisect-budget and --test need --bisect");
  if (!test.empty()) require_known_test(store, test);
  triage_seconds(budget);
}

std::vector<Triage> TriageArguments::run(const NightlyOptions& nightly, const NightlyResult& result,
                                         Launcher& launcher, const Store& store) const {
  if (!wanted) return {};
  const TriageOptions options{test, std::min(now() + triage_seconds(budget), nightly.deadline)};
  std::vector<Triage> triages =
      triage_failures(nightly.cells, result.runs, options, recipe_editor(), launcher, store);
  for (const Triage& triage : triages) {
    if (!triage.known)
      write_file(triage.report,
                 redact(triage_verdicts({&triage, 1}).append(triage_evidence({&triage, 1})).markdown()));
  }
  return triages;
}

}  // namespace evalbisect
