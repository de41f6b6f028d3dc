#pragma once

#include "recipe/dialects/dialects.h"

// What each file of this folder gives to dialects.cpp.
namespace evalbisect {

extern const Dialect kAmdDisagg, kSglangSlurm, kMadVllm, kMadSglang;
extern const Dialect kInferencexSglang, kInferencexVllm, kInferencexAtom;

// A file of vLLM's tests/evals/gsm8k/configs/. Its request time-out depends on the vendor.
Node read_vllm_gsm8k_config(const Node& root, const std::string& vendor);

// The steps of vLLM's .buildkite/amd-disagg/pipeline-disagg.yaml. None if no step runs its launcher.
std::vector<ListedJob> list_vllm_steps(const Node& root, const fs::path& file, const Environment& caller);

// A file of SGLang's scripts/ci/slurm/recipes/. It names no model: that comes from the caller, else from its
// `entry` in nightly-configs.yaml.
Node read_sglang_slurm_recipe(const Node& root, const fs::path& file, const Node& entry,
                              const Environment& caller);

// A recipe's entry in the nearest nightly-configs.yaml. Null if there is none.
Node find_sglang_entry(const fs::path& recipe);

std::vector<ListedJob> list_sglang_jobs(const Node& index, const fs::path& file, const Environment& caller);

// The points of the search spaces in InferenceX's amd-master.yaml.
std::vector<ListedJob> list_inferencex_jobs(const Node& master, const fs::path& file,
                                            const Environment& caller);

// For vLLM's and MAD's launchers, which give each node's GPUs to the data-parallel ranks of one server.
void add_vllm_wide_layers(Overlay& overlay);

}  // namespace evalbisect
