#include "check/questions/needle.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "check/questions/python_random.h"

namespace evalbisect {
namespace {

constexpr std::array kNeedleDepths{50, 100, 0, 75, 25};
constexpr std::array kNeedleOffsets{1, 0, -1, 1, 0, -1};  // Each twice, with another code.
constexpr int kTokensOfASentence = 8;

// No word has a digit, so none can be taken for the code.
std::string filler_sentences(PythonRandom& random, int count) {
  static const Strings things =
      split("river road town field house hill bridge lake farm wall park school", ' ');
  static const Strings places = split("near behind above below beside past", ' ');
  static const Strings kinds = split("old small green long dark open quiet high", ' ');
  std::string text;
  const auto add = [&](const Strings& words) { text.append(" ").append(words[random.below(words.size())]); };
  for (; count > 0; --count) {
    text += " The";
    add(things);
    text += " is";
    add(places);
    text += " the";
    add(kinds);
    add(things);
    text += ".";
  }
  return text;
}

}  // namespace

Dataset needle_questions(const std::vector<int>& boundaries) {
  Dataset needles{.hash = sha256(fmt::format("needle 1: {}", boundaries)), .metric = "contains"};
  PythonRandom random(0);
  for (size_t round = 0; round < kNeedleOffsets.size(); ++round) {
    for (const int depth : kNeedleDepths) {
      for (const int boundary : boundaries) {
        const std::string code = std::to_string(10000 + random.below(90000));
        needles.rows.push_back({"What is the secret code?", code, code, "", boundary, depth});
      }
    }
  }
  return needles;
}

int needle_tokens(const Dataset& needles, int row) {
  return needles.rows.at(row).length + kNeedleOffsets.at(row * kNeedleOffsets.size() / needles.rows.size());
}

std::string needle_text(const Question& needle, int row, int filler) {
  PythonRandom random(row);
  const int sentences = std::max(0, filler / kTokensOfASentence - 2);
  const int before = sentences * needle.depth / 100;
  std::string text = "Notes:" + filler_sentences(random, 1 + before);
  text += " The secret code is " + needle.gold + ".";
  text += filler_sentences(random, sentences - before);
  text += " The way home is a";
  for (int spare = std::max(0, filler - (sentences + 2) * kTokensOfASentence); spare > 0; --spare)
    text += " very";
  return text + " long road.\n\nQuestion: " + needle.text;
}

std::vector<int> usual_needle_lengths(const ServerSizes& sizes, int reply_tokens) {
  constexpr int kShortest = 512;
  constexpr int kLongest = 65536;
  std::set<int> lengths;
  const bool usual_page = sizes.page <= kShortest && std::has_single_bit(static_cast<unsigned>(sizes.page));
  for (const int length : {kShortest, 2048, 8192, 16384})
    lengths.insert(usual_page ? length : (length + sizes.page - 1) / sizes.page * sizes.page);
  for (const int chunk : sizes.chunks) {
    if (chunk >= kShortest && chunk <= kLongest && *lengths.rbegin() % chunk != 0) lengths.insert(chunk);
  }
  // The shortest stays in any case, so that the server says what is wrong.
  while (lengths.size() > 1 && sizes.context > 0 && *lengths.rbegin() + 1 + reply_tokens > sizes.context)
    lengths.erase(*lengths.rbegin());
  return {lengths.begin(), lengths.end()};
}

}  // namespace evalbisect
