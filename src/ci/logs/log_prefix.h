#pragma once

#include <string_view>

// What CI agents and container tools put in front of each line of a program's output.
namespace evalbisect {

// Removes every timestamp and label from the start of a line, and keeps the program's own indentation.
void remove_log_prefixes(std::string_view& line);

// Removes the "job<tab>step<tab>" that `gh run view --log` writes before GitHub's timestamp, and gives the
// job.
std::string_view remove_job_prefix(std::string_view& line);

}  // namespace evalbisect
