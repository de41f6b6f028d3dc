#pragma once

#include "recipe/paste/shell.h"

namespace evalbisect {

// The recipe's `eval` for a pasted lm_eval command, or one of the engines' own GSM8K scripts. Nothing for any
// other command. Throws InputError for an option that would change the score and cannot be honoured.
std::optional<Json> read_pasted_client(PastedCommand command);

}  // namespace evalbisect
