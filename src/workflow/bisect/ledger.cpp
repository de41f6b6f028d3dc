#include "workflow/bisect/ledger.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "runner/images.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "trial/fingerprinting.h"

namespace evalbisect {

MarkedRun MarkedRun::load(const fs::path& dir) {
  MarkedRun marked{load_run(dir)};
  marked.fingerprint = load_fingerprint(marked.run);
  const Tally& tally = marked.run.tally;
  for (const Answer& answer : load_answers(marked.run)) {
    // Those that overtook an abandoned request are the short ones, which is no fair sample.
    const bool overtook = answer.position > static_cast<int>(marked.answers.size()) + tally.failed_requests;
    if (marked.run.stopped_early && overtook) break;
    if (answer.row >= 0) marked.answers.push_back({static_cast<size_t>(answer.row), answer.correct});
  }
  return marked;
}

Ledger::Ledger(const Store& store, const std::string& identity, Mode mode)
    : id_(sha256(identity).substr(0, 16)) {
  if (mode == Mode::kNone) return;
  const fs::path attempt = store.root() / "searches" / id_;
  if (mode != Mode::kRead) {
    lock_ = try_lock(store.folder("searches") / (id_ + ".lock"));
    if (!lock_) throw InputError("another evalbisect is running this search in " + store.root().string());
  }
  if (mode == Mode::kFresh) write_file(attempt, "-" + random_hex(8));
  id_ += try_read_file(attempt).value_or("");
  for (const Run& run : store.runs()) {
    if (json_string(run.search, "id") != id_) continue;
    if (auto marked = unless_damaged("run " + run.id, [&] { return MarkedRun::load(run.dir); }))
      add(std::move(*marked));
  }
  for (const MarkedRun& marked : runs_)
    hold_image(marked.run.surroundings.image, marked.run.surroundings.image_digest);
  resumed_runs_ = runs_.size();
  resumed_launches_ = launches();
}

std::string Ledger::trial_of(const MarkedRun& marked) { return json_string(marked.run.search, "trial"); }

size_t Ledger::launches() const { return std::ranges::count_if(runs_, &MarkedRun::launched); }

}  // namespace evalbisect
