#pragma once

#include <string>
#include <vector>

#include "base/environment.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// Each reader turns another project's file into the tree of one of our recipes, and lists what it cannot
// honour under `caveats`. docs/dialects.md describes them. All throw InputError.

// A file of vLLM's tests/evals/gsm8k/configs/. Its request time-out depends on the vendor.
bool is_vllm_gsm8k_config(const Node& root);
Node read_vllm_gsm8k_config(const Node& root, const std::string& vendor);

// A file of SGLang's scripts/ci/slurm/recipes/. It names no model: that comes from MODEL_PATH, else from the
// nearest nightly-configs.yaml at or above `file`.
bool is_sglang_slurm_recipe(const Node& root);
Node read_sglang_slurm_recipe(const Node& root, const fs::path& file, const Environment& caller);

// Whether these are the entries of a models.yaml written for vLLM's .buildkite/amd-disagg launcher: some have
// flags by role and mode, and none has a key that only evalbisect knows.
bool is_amd_disagg_catalogue(const std::vector<Node>& entries);

// Lays a recipe, with such an entry in place, over what that launcher adds. A recipe for another engine than
// vLLM is returned as it is.
Node over_amd_disagg_launcher(Node recipe, const Environment& caller);

}  // namespace evalbisect
