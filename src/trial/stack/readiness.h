#pragma once

#include "model/experiment.h"
#include "trial/stack/stack.h"

namespace evalbisect {

// Starts the stack, and waits until every role is healthy, listens from a process that we started, and one
// generation has come back through the router: no health endpoint exercises the KV transfer. Only one request
// is in flight at a time, so a router that is not ready yet does not trip its circuit breaker. Throws Fault
// and Interrupted.
Endpoint wait_until_serving(Stack& stack, const Experiment& experiment);

}  // namespace evalbisect
