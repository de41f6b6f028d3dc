#pragma once

#include "recipe/paste/shell.h"

namespace evalbisect {

struct PastedClient {
  Position where;
  Json eval;         // For the recipe.
  std::string port;  // Where it sent its requests, if it says.
};

// A pasted lm_eval command, or one of the engines' own GSM8K scripts. Nothing for any
// other command. Throws InputError for an option that would change the score and cannot be honoured.
std::optional<PastedClient> read_pasted_client(PastedCommand command);

}  // namespace evalbisect
