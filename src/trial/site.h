#pragma once

#include <string>
#include <vector>

#include "runner/images.h"
#include "runner/placement.h"
#include "trial/source.h"

// What a recipe asks of its runner.
namespace evalbisect {

// From a recipe's `runner` section. Throws InputError.
RunnerSettings runner_settings(const Node& runner, const Variables& variables);
RunnerSettings runner_settings(const Recipe& recipe);

// For each process of a plan, in order. The GPUs are counted from the arguments, wherever those came from.
std::vector<Demand> demands_of(const Recipe& recipe, const Plan& plan);

// The kind of hardware that the recipe's servers will get. It reaches the hosts of a remote runner, and so
// may wait in Slurm's queue. Throws std::runtime_error and Interrupted.
std::string hardware_kind(const Recipe& recipe);

// The image that the recipe runs in; empty if it has none, or ignores it.
std::string image_of(const Recipe& recipe, const Target& target);

// As provide_image(), but a missing image that is named after the commit or candidate throws BuildFailed.
Image provide_recipe_image(const Host& host, const Recipe& recipe, const std::string& name);

ContainerSpec container_for(const Image& image, const Recipe& recipe);

// Has the build run in the recipe's image, and on the machine that `runner.build_on` names. Nothing is pulled
// or reached until the spec is used.
void place_build(BuildSpec& spec, const Recipe& recipe, const Target& target);

}  // namespace evalbisect
