#include "history/suspects/clues.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/pattern.h"

namespace evalbisect {
namespace {

// Parts of an inference engine. A failure that names one of the signs may come from code named after any sign
// or part, as a test of disaggregation rests on the KV pool without saying so.
struct EngineArea {
  std::string_view name, signs, parts;
};

constexpr std::array<EngineArea, 7> kEngineAreas{{
    {"prefill/decode transfer", "disagg pd 1p1d mooncake nixl mori moriio",
     "kv kvcache pool transfer connector prefill"},
    {"AMD GPUs", "amd rocm hip aiter mi300x mi325x mi35x mi355x", "gfx942 gfx950"},
    {"attention", "attention attn mla flashinfer fmha", "kv kvcache rope"},
    {"parallel layouts", "dcp dp ep pp", "parallel distributed allreduce nccl rccl"},
    {"speculative decoding", "speculative eagle mtp dspark", "spec draft"},
    {"quantisation", "quant fp8 fp4 mxfp4 nvfp4 awq gptq int8", "gemm"},
    {"the KV cache", "hicache hierarchical radix", "kv kvcache pool cache"},
}};

bool is_telling_word(const std::string& word) {
  static const Strings common = split(
      "accuracy and backend base basic code config cpp default dir disable enable engine eval false for gpu "
      "gsm8k "
      "host instruct job large linux llama main max model models nightly port pr py pytest python registered "
      "remote "
      "run serve server sglang size small src srt stage suite test tests the true trust ubuntu unit unittest "
      "use "
      "vllm with",
      ' ');
  return word.size() >= 2 && std::isalpha(static_cast<unsigned char>(word == "1p1d" ? 'p' : word[0])) != 0 &&
         std::ranges::find(common, word) == common.end();
}

void add_clue(Clues& clues, const std::string& word, double weight, const std::string& why) {
  const auto same = [&](const Clue& clue) {
    return mentions_word({word}, clue.word) || mentions_word({clue.word}, word);
  };
  if (std::ranges::none_of(clues.words, same)) clues.words.push_back({word, weight, why});
}

void add_related_clues(Clues& clues) {
  Strings direct;
  for (const Clue& clue : clues.words) direct.push_back(clue.word);
  for (const EngineArea& area : kEngineAreas) {
    const Strings signs = split(area.signs, ' ');
    if (std::ranges::none_of(signs, [&](const std::string& sign) { return mentions_word(direct, sign); }))
      continue;
    for (const Strings& words : {signs, split(area.parts, ' ')}) {
      for (const std::string& word : words) add_clue(clues, word, 1.5, "tied to " + std::string(area.name));
    }
  }
}

}  // namespace

Strings name_words(std::string_view text) {
  const auto is = [&](int (*test)(int), size_t at) {
    return at < text.size() && test(static_cast<unsigned char>(text[at])) != 0;
  };
  Strings words;
  for (size_t start = 0, end = 0; start < text.size(); start = ++end) {
    size_t piece = start;
    for (; is(isalnum, end); ++end) {
      if (end == start || !is(isupper, end) || !(is(islower, end - 1) || is(islower, end + 1))) continue;
      words.push_back(lower(text.substr(piece, end - piece)));
      piece = end;
    }
    if (piece > start) words.push_back(lower(text.substr(piece, end - piece)));
    if (end > start) words.push_back(lower(text.substr(start, end - start)));
  }
  return words;
}

bool mentions_word(const Strings& words, const std::string& word) {
  return std::ranges::any_of(words, [&](const std::string& other) {
    return other == word ||
           (std::min(other.size(), word.size()) >= 5 && (other.starts_with(word) || word.starts_with(other)));
  });
}

Clues find_clues(const SuspectHints& hints) {
  Clues clues;
  const auto add_words = [&](const std::string& text, double weight, const char* why) {
    for (const std::string& word : name_words(text)) {
      if (is_telling_word(word)) add_clue(clues, word, weight, why);
    }
  };
  add_words(hints.test, 3, "in the test's name");
  add_words(hints.model, 3, "in the model's name");
  add_words(join(hints.flags, " "), 2, "in the flags");
  add_words(join(hints.env, " "), 2, "in the environment");
  add_words(hints.configuration, 2, "in the configuration");
  add_related_clues(clues);

  std::set<std::string> settings(hints.env.begin(), hints.env.end());
  for (const std::string& flag : hints.flags) {
    if (flag.starts_with("--")) settings.insert(replace_all(flag.substr(2, flag.find('=') - 2), "-", "_"));
  }
  // A name of one word, such as "port", is all over any source.
  std::ranges::copy_if(settings, std::back_inserter(clues.settings),
                       [](const std::string& name) { return contains(name, "_"); });
  return clues;
}

SuspectHints hints_from_recipe(const JsonText& recipe) {
  static const Pattern setting(R"(^(?:model\.|roles\.\w+\.)?(?:(?:base_)?flags|env\.(.+))$)");
  SuspectHints hints;
  Strings layout;
  for (const auto& [key, values] : recipe.values()) {
    const auto match = setting.find(key);
    if (match && match->at(1).empty()) hints.flags.insert(hints.flags.end(), values.begin(), values.end());
    if (match && !match->at(1).empty()) hints.env.emplace_back(match->at(1));
    if (key == "watch") hints.watch = values;
    if (key == "name") hints.test = values[0];
    if (key == "model" || key == "model.model") hints.model = values[0];
    if (key == "topology.mode" && lower(values[0]) != "aggregated") layout.emplace_back("1p1d");
    if (key == "transfer" || key == "vendor") layout.push_back(values[0]);
    const bool is_size = key == "topology.dcp" || key == "topology.dp" || key == "topology.ep";
    if (is_size && (values[0] == "true" || parse_int(values[0]) > 1)) layout.push_back(split(key, '.')[1]);
  }
  hints.configuration = join(layout, " ");
  return hints;
}

}  // namespace evalbisect
