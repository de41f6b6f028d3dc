#pragma once

#include <set>
#include <string>

#include "eval/exam.h"
#include "trial/cell.h"
#include "trial/source.h"
#include "trial/stack.h"

// What really ran, for the run's record.
namespace evalbisect {

// The commit in an image's tag or an engine's version, perhaps abbreviated. Empty if there is none.
std::string commit_in_image(const std::string& image);
std::string commit_in_version(const std::string& version);

// Sets the base from the target, else the image's tag or label, else the engine's version. Abbreviated hashes
// are completed if there is a repository.
void record_base(Run& run, const Target& target, const std::string& image_revision = "");

// Runs are each other's baselines only if this is equal: the cell, its layout and load, the model, the
// protocol, the questions and the hardware. Flags, env, image and commit may change, since that is what is
// tested.
std::string series_of(const Cell& cell, const Exam& exam, const std::string& hardware);

// The same for a launch to come. It reaches the runner to learn the hardware, and throws as hardware_kind()
// does.
std::string series_of(const Cell& cell, const Exam& exam);

// The file in a run's folder that holds the patch under which it ran.
inline constexpr const char* kPatchFile = "source.patch";

// The names in a tree's ${NAME}s.
std::set<std::string> named_variables(const Node& tree);

RunInputs record_inputs(const Cell& cell, const Target& target);

std::vector<ProcessRecord> record_processes(const Plan& plan);

// From NAME==VERSION lines, among any others.
Environment parse_packages(const std::string& listing);

std::string engine_version(const Stack& stack);

}  // namespace evalbisect
