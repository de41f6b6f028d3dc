#pragma once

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

// Sets the base from the target, else the image, else the engine's version. Abbreviated hashes are completed
// if there is a repository.
void record_base(Run& run, const Target& target);

// Runs are each other's baselines only if this is equal: the cell, its layout and load, the model, the
// protocol, the questions and the hardware. Flags, env, image and commit may change, since that is what is
// tested.
std::string series_of(const Cell& cell, const Exam& exam);

std::vector<ProcessRecord> record_processes(const Plan& plan);

// Slow where the engine lists its packages, so it runs while the servers start.
Surroundings survey(const Engine& engine, const Plan& plan);

std::string engine_version(const Stack& stack);

}  // namespace evalbisect
