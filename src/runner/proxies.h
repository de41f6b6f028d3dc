#pragma once

#include "base/environment.h"
#include "base/text.h"

// A site's HTTP proxy is for downloads, and cannot reach into a stack. Both are used on the command's host.
namespace evalbisect {

// Adds loopback and `peers` to no_proxy. A container may get a proxy from its image or its runtime, so there
// it is done even if none is in sight.
void exempt_from_proxies(EnvironmentChanges& env, const Strings& peers, bool in_container);

// Gives a container the host's proxies, unless `env` has its own.
void pass_proxies(EnvironmentChanges& env);

}  // namespace evalbisect
