#pragma once

#include <set>
#include <string>

#include "check/questions/exam.h"
#include "model/experiment.h"
#include "trial/stack/stack.h"

// What really ran, for the run's record.
namespace evalbisect {

// The commit in an image's tag or an engine's version, perhaps abbreviated. Empty if there is none.
std::string commit_in_image(const std::string& image);
std::string commit_in_version(const std::string& version);

// Sets the base from the pins, else the image's tag or label, else the engine's version. Abbreviated hashes
// are completed if there is a repository.
void record_base(Run& run, const Pins& pins, const std::string& image_revision = "");

std::vector<ProcessRecord> record_processes(const Plan& plan);

// From NAME==VERSION lines, among any others.
Environment parse_packages(const std::string& listing);

std::string engine_version(const Stack& stack);

// The name of the process that a router means by "host:port", or by "host:H,handshake:P,...". Else the same
// text.
std::string worker_at(const std::vector<ProcessRecord>& processes, const std::string& address);

}  // namespace evalbisect
