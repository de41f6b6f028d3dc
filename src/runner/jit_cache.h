#pragma once

#include "runner/gpus/gpus.h"
#include "runner/supervision/process_spec.h"

// Makes a launch's folder of JIT caches fit for use, on the host that uses it.
namespace evalbisect {

// The folder that the command sees at `spec.cache`. Each image has its own, since aiter knows a compiled
// kernel by its name alone.
fs::path jit_folder_of(const ProcessSpec& spec);

// Creates the folder, and marks it as in use while the result lives. Whoever finds it unused removes the
// locks of builds that were killed, on which a server would wait for ever.
Fd hold_jit_folder(const fs::path& folder);

inline bool uses_aiter(const std::vector<Gpu>& gpus) { return !gpus.empty() && gpus[0].vendor == "amd"; }

// Given a cache of its own, aiter no longer sees the kernels that were built with its package, and compiles
// them again for many minutes. These put them into a cache that lies in `folder`. The first does it now.
void seed_aiter(const Command& command, const fs::path& folder);

// This gives a command that does it first. aiter and FlyDSL write into their package unless they have a
// cache, so they get one if the container runs `as_user`.
Command with_aiter_in_image(Command command, const fs::path& folder, bool as_user);

}  // namespace evalbisect
