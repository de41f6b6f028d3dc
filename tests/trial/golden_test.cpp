// Prompts, request bodies and scores as the upstream tools produce them on the real GSM8K.

#include <gtest/gtest.h>

#include "base/hash.h"
#include "check/scoring/grader.h"
#include "check/scoring/scoring.h"
#include "check/wire.h"
#include "recipe/recipe.h"

namespace evalbisect {
namespace {

class Gsm8k : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists("../shared/datasets/gsm8k")) GTEST_SKIP() << "GSM8K is not in ../shared/datasets";
    setenv("EVALBISECT_DATASETS", "../shared/datasets", 1);
  }

  static Exam exam(const std::string& settings) {
    Strings sets;
    for (const std::string& line : split(settings, '\n'))
      sets.push_back("eval." + replace_all(line, ": ", "="));
    return Exam(read_options({}, sets, {"eval"}).questions);
  }

  static std::string prompts_hash(const std::string& settings) {
    const Exam whole = exam(settings);
    std::string text;
    for (const int row : whole.rows()) {
      const Json prompt = whole.prompt(row);
      text += prompt.is_string() ? prompt.get<std::string>() : python_json(prompt, false);
    }
    return sha256(text);
  }

  static std::string first_body_hash(const std::string& settings) {
    const Exam one = exam(settings + "\nlimit: 1");
    return sha256(*generation_request(one.settings(), {"", "m"}, one.prompt(one.rows()[0])).body);
  }

  static const std::vector<Json>& recorded() {
    static const std::vector<Json> rows = [] {
      std::vector<Json> parsed;
      for (const std::string& line :
           split(trim(read_file("../shared/datasets/gsm8k/example_model_solutions.jsonl")), '\n')) {
        parsed.push_back(Json::parse(line));
      }
      return parsed;
    }();
    return rows;
  }

  // The losses when row i gets the recorded reply to row i + shift.
  static Tally graded(const std::string& model, size_t shift) {
    const Exam whole = exam("shots: 0");
    Grader grader(whole, "flexible-extract");
    std::vector<Answer> answers;
    for (const int row : whole.rows()) {
      const Question& question = whole.dataset().rows[row];
      answers.push_back(
          {.position = row,
           .question = question.text,
           .gold = question.gold,
           .reply = {.text = json_string(recorded()[(row + shift) % 1319], model + ".solution")}});
      grader.grade(answers.back());
    }
    Tally tally;
    count_answers(tally, answers);
    return tally;
  }
};

TEST_F(Gsm8k, Prompts) {
  EXPECT_EQ(prompts_hash("protocol: lm-eval"),
            "fe55992daa961797e918bae55b1fec70d674ace3e0b1a538d04d52564cb271af");
  EXPECT_EQ(prompts_hash("limit: 250"), "32c33e9d7def163ecb25120964e2aafd8589cec068769966c35a7277cba009e2");
  EXPECT_EQ(prompts_hash("rows: [1318]"), "c9c63955e0cf2185cb505fbc69b80561f7bad5c30a5daee94cc851b31107f4cb");
  EXPECT_EQ(prompts_hash("protocol: lm-eval-chat"),
            "d83ffec30dd0a7d37e5e458a32e3dd985c3343d163adcb2cfb030608ebace5a7");
  EXPECT_EQ(prompts_hash("protocol: sglang-few-shot"),
            "513e82038e35d1ccc536ac3e3787da4881bbc87067826e70c2d8cdd16493f894");
  EXPECT_EQ(prompts_hash("protocol: sglang-few-shot\nlimit: 9999"),
            "db119c89e691e151fb799a1f7aabf20f123dbe02bc2ecceb86f80b872b9f454f");
  EXPECT_EQ(prompts_hash("protocol: sglang-chat\napi: completions"),
            "ba0e262583b86a88db98781aa08e763156ce6f343839cf74a33e19baec2fb61e");
  EXPECT_EQ(prompts_hash("protocol: vllm"),
            "1161f6feaf9adbadc2aa088e049f2e877135cfa8f6543ef26ef393c7f0e2d62c");
}

TEST_F(Gsm8k, RequestBodies) {
  EXPECT_EQ(first_body_hash("protocol: lm-eval"),
            "66966590bcffa7f739432bc6ee473b5482848043718585e65da7bc82dbb1e132");
  EXPECT_EQ(first_body_hash("protocol: lm-eval-chat"),
            "f0a6c073c56c761b6dab8de2164b5fd6d3681e9ec77b13059e0f0ce220213ea2");
  EXPECT_EQ(first_body_hash("protocol: sglang-few-shot"),
            "dd0eff64c222c48f3cf937aff3687da49210db3da6fcb2816135b94d31134208");
  EXPECT_EQ(first_body_hash("protocol: sglang-chat"),
            "4934be9573081ca5b2c1b3b75da4a99db7466055aa3d044fb7cc14f55a777b99");
  EXPECT_EQ(first_body_hash("protocol: sglang-chat\napi: completions"),
            "5589db1a50be4d1ed06e34c2059d85375336aa9f5332fcccfc6db53f584e576c");
  EXPECT_EQ(first_body_hash("protocol: vllm"),
            "8d2637991dcbf527f8617c4ed70c13f098ef7832c3da638b3aa49d80d54d9a68");
}

TEST_F(Gsm8k, ScoresOfRecordedReplies) {
  // strict-match, flexible-extract, last-integer, last-number without the five shots, and unreadable
  // integers.
  const std::map<std::string, std::array<int, 5>> golden{{"6b_finetuning", {0, 286, 296, 285, 4}},
                                                         {"6b_verification", {0, 515, 515, 512, 0}},
                                                         {"175b_finetuning", {0, 458, 467, 457, 4}},
                                                         {"175b_verification", {0, 742, 742, 739, 0}}};
  for (const auto& [model, expected] : golden) {
    std::array<int, 5> counts{};
    for (size_t row = 0; row < 1319; ++row) {
      const std::string reply = json_string(recorded()[row], model + ".solution");
      const auto score = [&](const char* metric) {
        return score_reply(metric, reply, load_dataset("gsm8k")->rows[row].gold);
      };
      const std::array<bool, 5> marks{score("strict-match").correct, score("flexible-extract").correct,
                                      score("last-integer").correct, row >= 5 && score("last-number").correct,
                                      !score("last-integer").extracted};
      for (size_t i = 0; i < marks.size(); ++i) counts[i] += marks[i] ? 1 : 0;
    }
    EXPECT_EQ(counts, expected) << model;
  }
}

TEST_F(Gsm8k, HonestMistakesAreNotCalledDamageAndMispairedRepliesAre) {
  const Tally honest = graded("6b_finetuning", 0);
  EXPECT_LE(honest.damaged(), 13) << dump_json(honest.losses);
  EXPECT_FALSE(honest.declines);
  const Tally mispaired = graded("175b_verification", 1);
  EXPECT_GE(mispaired.losses.at("other_question"), 1100) << dump_json(mispaired.losses);
}

}  // namespace
}  // namespace evalbisect
