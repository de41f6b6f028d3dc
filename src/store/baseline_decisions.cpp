#include "store/baseline_decisions.h"

#include "base/clock.h"
#include "base/hash.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {

void save_decision(const Store& store, BaselineDecision decision) {
  decision.decided = timestamp();
  Json json{{"schema", kSchema}};
  json.update(Json(decision));
  write_object(store.folder("baselines") / (decision.series + "-" + random_hex(8) + ".json"), json);
}

Decisions read_decisions(const Store& store, const std::string& series, std::span<const Run> history) {
  Decisions decisions;
  for (const fs::path& file : list_folder(store.root() / "baselines")) {
    if (file.extension() != ".json") continue;
    const bool named_after_it = file.filename().string().starts_with(series + "-");
    auto decision = unless_damaged("a decision about a baseline", [&] {
      auto read = read_record<BaselineDecision>(file);
      if (read.decided.empty() || read.runs.empty())
        throw InputError({file}, "damaged record: it decides nothing");
      return read;
    });
    decisions.damaged |= !decision && named_after_it;
    if (!decision) continue;
    std::erase_if(decision->runs, [&](const std::string& id) {
      return std::ranges::count(history, id, &Run::id) == 0 &&
             (!named_after_it || is_run_folder(store.root() / "runs" / id));
    });
    if (!decision->runs.empty() && (!decisions.latest || decision->decided > decisions.latest->decided))
      decisions.latest = decision;
  }
  return decisions;
}

}  // namespace evalbisect
