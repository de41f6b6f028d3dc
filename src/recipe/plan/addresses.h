#pragma once

#include "model/names.h"
#include "recipe/plan/plan.h"

namespace evalbisect {

// Lists the plan's processes, and chooses where each listens. Gives the variables that describe each to
// itself, and adds to `variables` those by which they find each other.
std::vector<Environment> plan_addresses(Plan& plan, const Experiment& experiment, Variables& variables,
                                        const PlanContext& context);

// Sets a process's variables under its role's name: ${DECODE_URL}.
void name_peer(Variables& variables, const std::string& role, const Environment& its_own);

// Throws InputError.
int whole_number(const Text& text, const Variables& variables, int most);

}  // namespace evalbisect
