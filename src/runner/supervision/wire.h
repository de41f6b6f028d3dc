#pragma once

#include "base/json.h"
#include "runner/machine.h"
#include "runner/supervision/process_spec.h"

// What passes between a supervisor and its parent, as JSON.
namespace evalbisect {

// Raised with every change to these messages, since a host may have another build of evalbisect.
inline constexpr int kSupervisorProtocol = 3;

Json spec_to_json(const ProcessSpec& spec);
ProcessSpec spec_from_json(const Json& json);

Json facts_to_json(const MachineFacts& facts);
MachineFacts facts_from_json(const Json& json);

Json changes_to_json(const EnvironmentChanges& changes);
EnvironmentChanges changes_from_json(const Json& json);

}  // namespace evalbisect
