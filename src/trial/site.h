#pragma once

#include "recipe/plan/plan.h"
#include "runner/placement.h"
#include "runner/providers/images.h"
#include "workspace/workspace.h"

// What an experiment asks of its runner.
namespace evalbisect {

// For each process of a plan, in order. The GPUs are counted from the arguments, wherever those came from.
std::vector<Demand> demands_of(const Experiment& experiment, const Plan& plan);

// With ${SOURCE} a folder that does not exist; and whether a process names that, or is a relative path.
Plan plan_without_tree(Experiment experiment);
bool runs_from_tree(const Experiment& experiment);

// The ways in which a launch may not be what its recipe means.
Strings launch_warnings(const Experiment& experiment, const Plan& plan);

// It may wait in Slurm's queue. Throws std::runtime_error and Interrupted.
std::shared_ptr<Fleet> fleet_for(const Experiment& experiment);

// The name of the experiment's image or of a role's; empty if there is none, or the runner ignores images.
std::string image_of(const Experiment& experiment, const Text& image);

// As provide_image(), but a missing image that is named after the commit or candidate throws BuildFailed.
Image provide_recipe_image(const Host& host, const Experiment& experiment, const Text& image);

ContainerSpec container_for(const Image& image, const Experiment& experiment);

// The build runs in the image, and on the machine that `runner.build_on` names. Nothing is pulled or reached
// until the spec is used.
BuildSpec build_spec(const Experiment& experiment, const Build& build, const std::string& dependency = "",
                     const Strings& other_trees = {});

}  // namespace evalbisect
