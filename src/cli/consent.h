#pragma once

namespace evalbisect {

// Returns once the user has agreed, on a terminal, to execute the commands that they were just shown. Throws
// InputError if they do not, or if there is no terminal.
void ask_consent();

}  // namespace evalbisect
