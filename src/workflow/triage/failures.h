#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/experiment.h"
#include "model/findings/triage.h"
#include "store/store.h"

// Which of a nightly's failures are one and the same, tonight and across nights. Launches nothing.
namespace evalbisect {

struct OpenFailure {
  Triage triage;                     // As an earlier nightly left it, or new.
  const Experiment* cell = nullptr;  // The one to search on. Null only if the triage is finished.
  std::optional<Run> last_pass;
  size_t earlier_nights = 0;  // The recent ones with the same symptom, though it has passed since.
  std::optional<Run> pass_before_them;
  std::optional<Run> first_red;  // Since the last pass, if that is not this failure.
};

// Cells fail alike if they have the same symptom and last passed on the same commit and image. The cheapest
// of them is searched: the fewest GPU-seconds for a passing run.
std::vector<OpenFailure> sort_failures(std::span<const Experiment> cells, std::span<const Run> runs,
                                       const Store& store);

std::vector<Triage> read_triages(const Store& store);  // All of them, newest first.

// Newest first: those whose own cell has not passed since. A failure that never came back is not remembered,
// since another one is new evidence.
std::vector<Triage> standing_triages(const Store& store);

// The triages that explain these runs, each with the ids of its own among them. It needs no repository.
std::vector<Triage> stored_triages(const Store& store, std::span<const Run> runs);

// New failures before known ones, those of many cells before those of few, and flaky ones last.
void put_urgent_first(std::vector<Triage>& triages);

// Sets the report's path and reads the minimal recipe, wherever the store lies now.
void locate_files(const Store& store, Triage& triage);

fs::path triage_folder(const Store& store, const Triage& triage);
void save_triage(const Store& store, const Triage& triage);

}  // namespace evalbisect
