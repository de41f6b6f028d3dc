#pragma once

#include <algorithm>

#include "ci/files/file_import.h"
#include "history/load.h"
#include "history/split_series.h"
#include "store/job_file.h"

namespace evalbisect {

struct ScratchStore {
  ImportSummary import(const std::string& name, const std::string& text, const FileFacts& facts = {},
                       std::optional<double> min_accuracy = {}) const {
    write_file(dir.path() / name, text);
    Importer importer(store, "", min_accuracy);
    FileImport(importer, facts).import(dir.path() / name);
    return importer.summary();
  }

  std::vector<CiJob> jobs() const {
    std::vector<CiJob> all;
    read_jobs(store.root(), [&](const CiJob& job) { all.push_back(job); });
    return all;
  }

  // "test [configuration] 1/2": passes out of results.
  Strings series() const {
    Strings lines;
    LoadedHistory history = load_history(store);
    for (const TestSeries& one : split_by_settings(std::move(history.series), history.texts)) {
      lines.push_back(one.test + " [" + one.configuration + "] " +
                      std::to_string(std::ranges::count_if(one.results, &TestRecord::passed)) + "/" +
                      std::to_string(one.results.size()));
    }
    return lines;
  }

  TempDir dir;
  Store store{dir.path() / "store"};
};

}  // namespace evalbisect
