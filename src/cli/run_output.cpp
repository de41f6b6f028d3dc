#include "cli/run_output.h"

#include "report/run_summary.h"
#include "store/run_folder.h"

namespace evalbisect {

int print_run(const Run& run, const Output& output) {
  output.print(run, output.json ? Document() : summarise_run(run, answers_to_show(run)));
  return run.exit_code();
}

std::vector<Run> find_runs(const Store& store, const Strings& references) {
  std::vector<Run> runs;
  for (const std::string& list : references) {
    for (const std::string& reference : fs::exists(list) ? Strings{list} : split(list, ','))
      runs.push_back(store.find_run(reference));
  }
  return runs;
}

}  // namespace evalbisect
