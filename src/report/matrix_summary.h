#pragma once

#include <span>
#include <string>

#include "model/run.h"
#include "report/formats/document.h"

namespace evalbisect {

// "FAIL: 1 failed, 1 with no verdict, 7 passed". An expected failure counts as passed.
std::string verdict_headline(std::span<const Run> runs);

// The worst of the runs' exit codes: a fault, else no verdict, else a pass. A quarantined failure does not
// count.
int worst_exit_code(std::span<const Run> runs);

// The final run of each cell, to be read in five seconds: the counts, the matrix, a line for each failure and
// each drift, and what the passes covered. A run with no id is a cell that was never reached.
Document summarise_runs(std::span<const Run> runs);

// The same without the headline.
Document describe_runs(std::span<const Run> runs);

// Its two parts: the tables, and the lines that follow them.
Document describe_matrix(std::span<const Run> runs);
Document describe_findings(std::span<const Run> runs);

// Every warning and caveat of the runs, each once, with the cells that it is true of.
Strings all_warnings(std::span<const Run> runs);

// Warnings about a report as a whole, such as that a cell is missing from it.
Document describe_warnings(const Strings& warnings);

}  // namespace evalbisect
