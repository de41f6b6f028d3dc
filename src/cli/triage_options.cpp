#include "cli/triage_options.h"

#include "base/clock.h"
#include "base/secrets.h"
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

void TriageArguments::check() const {
  if (!wanted && !(budget + test).empty()) throw InputError("--bisect-budget and --test need --bisect");
  triage_seconds(budget);
}

Document TriageArguments::run(const NightlyOptions& nightly, const NightlyResult& result, Launcher& launcher,
                              const Store& store, Json& object) const {
  Document document;
  if (!wanted) return document;
  const TriageOptions options{test, std::min(now() + triage_seconds(budget), nightly.deadline)};
  const std::vector<Triage> triages =
      triage_failures(nightly.cells, result.runs, options, recipe_editor(), launcher, store);
  for (const Triage& triage : triages) {
    if (triage.known) {
      document.append(triage_summary(triage));
      continue;
    }
    const auto minimal =
        triage.narrow && triage.narrow->recipe ? try_read_file(*triage.narrow->recipe) : std::nullopt;
    const Document report = triage_report(triage, minimal.value_or(""));
    write_file(triage.report, redact(report.markdown()));
    document.append(report);
  }
  object.update(triage_json(triages));
  return document;
}

}  // namespace evalbisect
