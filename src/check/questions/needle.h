#pragma once

#include "check/questions/dataset.h"

// Long prompts that hide a code. Faults of KV transfer and context parallelism gather where a prompt fills a
// page or a chunk exactly, or is one token off, so those are the lengths asked.
namespace evalbisect {

// Each boundary has prompts of one token less, as many, and one more, with the code at five depths. The first
// rows cover every boundary and depth, for a run with a limit.
Dataset needle_questions(const std::vector<int>& boundaries);

// The length in tokens that the prompt of that row should have.
int needle_tokens(const Dataset& needles, int row);

// The text around the code has this many words and stops, each of which is one token for usual tokenizers.
// Rows differ from their first words on, so that no prefix cache stands in for the transfer.
std::string needle_text(const Question& needle, int row, int filler);

// What the servers' settings say of their boundaries. 0 is unknown.
struct ServerSizes {
  int page = 1;  // Times the context-parallel size.
  std::vector<int> chunks;
  int context = 0;
};

// Powers of two are the ends of every usual page and chunk, so the questions stay the same when such flags
// change. Other sizes add theirs, and what exceeds the context is left out.
std::vector<int> usual_needle_lengths(const ServerSizes& sizes, int reply_tokens);

}  // namespace evalbisect
