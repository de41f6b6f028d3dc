#pragma once

#include <unordered_map>

#include "stats/judge.h"

namespace evalbisect {

// Gives the items of several runs rows that mean the same in all of them. Answers to questions have such
// rows.
class ItemRows {
 public:
  void renumber(std::span<Answer> answers) {
    for (Answer& answer : answers) {
      if (!answer.id.empty())
        answer.row = rows_.try_emplace(answer.id, static_cast<int>(rows_.size())).first->second;
    }
  }

 private:
  std::unordered_map<std::string, int> rows_;
};

// Judges the items that a test command reported, whose rows count from 0. They meet the reference's by id,
// since one run may have items that another lacks. The tally must be counted.
void judge_items(const Gate& gate, Reference reference, Run& run, std::span<const Answer> answers);

}  // namespace evalbisect
