#pragma once

#include <functional>
#include <string>

#include "base/files.h"
#include "model/ci_job.h"

// Imported jobs lie in a store's history/ folder, in files that are named after their contents and never
// change, so stores merge by copying. The format is tab-separated text, since a million lines of JSON take
// longer to parse than all of grouping may: a header, then for each job a `job` line and its `test` lines.
// Readers ignore further columns.
namespace evalbisect {

// Appends the job's lines, without secrets.
void append_job(std::string& lines, const CiJob& job);

// Writes such lines as a new file of the store at `store`.
fs::path write_job_file(const fs::path& store, const std::string& lines);

// Calls `on_job` with every job of the store, repeats included. What is damaged is reported and left out.
void read_jobs(const fs::path& store, const std::function<void(const CiJob&)>& on_job);

}  // namespace evalbisect
