#pragma once

#include "check/questions/needle.h"
#include "model/questions.h"

namespace evalbisect {

// Fills in what a recipe leaves to its dataset: the metric, the prompt, the token budget and so on. It reads
// a file of questions, and downloads nothing. Throws InputError, also if the metric could never be met.
void suit_to_dataset(Questions& questions, Gate& gate, const ServerSizes& sizes = {});

}  // namespace evalbisect
