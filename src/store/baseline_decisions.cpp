#include "store/baseline_decisions.h"

#include "base/clock.h"
#include "base/hash.h"
#include "store/records.h"

namespace evalbisect {

void save_decision(const Store& store, BaselineDecision decision) {
  decision.decided = timestamp();
  Json json{{"schema", kSchema}};
  json.update(Json(decision));
  write_object(store.folder("baselines") / (decision.series + "-" + random_hex(8) + ".json"), json);
}

Decisions read_decisions(const Store& store, const std::string& series) {
  Decisions decisions;
  for (const fs::path& file : list_folder(store.root() / "baselines")) {
    if (!file.filename().string().starts_with(series + "-") || file.extension() != ".json") continue;
    const auto decision = unless_damaged("a decision about a baseline", [&] {
      auto read = read_record<BaselineDecision>(file);
      if (read.decided.empty() || read.runs.empty())
        throw InputError({file}, "damaged record: it decides nothing");
      return read;
    });
    decisions.damaged |= !decision;
    if (decision && (!decisions.latest || decision->decided > decisions.latest->decided))
      decisions.latest = decision;
  }
  return decisions;
}

}  // namespace evalbisect
