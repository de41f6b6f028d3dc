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

std::optional<BaselineDecision> latest_decision(const Store& store, const std::string& series) {
  std::optional<BaselineDecision> latest;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(store.root() / "baselines", missing)) {
    if (!entry.path().filename().string().starts_with(series + "-") || entry.path().extension() != ".json")
      continue;
    auto decision = read_record<BaselineDecision>(entry.path());
    if (!latest || decision.decided > latest->decided) latest = std::move(decision);
  }
  return latest;
}

}  // namespace evalbisect
