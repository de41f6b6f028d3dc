// Prompts, request bodies and scores as the upstream tools produce them: on two made-up questions, and on
// the real GSM8K if scripts/test could fetch it.

#include <gtest/gtest.h>

#include "base/environment.h"
#include "base/hash.h"
#include "check/scoring/grader.h"
#include "check/scoring/scoring.h"
#include "check/wire.h"
#include "recipe/recipe.h"

namespace evalbisect {
namespace {

Exam exam(const std::string& settings) {
  Strings sets;
  for (const std::string& line : split(settings, '\n'))
    sets.push_back("eval." + replace_all(line, ": ", "="));
  return Exam(read_options({}, sets, {"eval"}).questions);
}

TEST(Protocols, SendTheirToolsRequests) {
  const TempDir dir;
  write_file(dir.path() / "test", R"({"question": "One and one?", "answer": "1+1=2\n#### 2"}
                                     {"question": "Zoë’s age?", "answer": "#### 9"})");
  write_file(dir.path() / "train", R"({"question": "Two and two?", "answer": "2+2=4\n#### 4"})");
  const auto request = [&](const std::string& settings) {
    const Exam one = exam(settings + "\nshots: 1\ndataset: " + (dir.path() / "test").string() +
                          "\nshots_from: " + (dir.path() / "train").string());
    const auto sent = generation_request(one.settings(), {"", "m"}, one.prompt(1));
    return sent.url + " " + *sent.body;
  };
  // Byte for byte, as the hashes below confirm on GSM8K.
  EXPECT_EQ(
      request("protocol: lm-eval"),
      R"(/v1/completions {"prompt": "Question: Two and two?\nAnswer: 2+2=4\n#### 4\n\nQuestion: Zo\u00eb\u2019s age?)"
      R"(\nAnswer:", "model": "m", "max_tokens": 256, "temperature": 0.0, "stop": ["Question:", "</s>", )"
      R"("<|im_end|>"], "seed": 1234})");
  EXPECT_EQ(
      request("protocol: lm-eval-chat"),
      R"(/v1/chat/completions {"messages": [{"role": "user", "content": "Question: Two and two?\nAnswer:"}, )"
      R"({"role": "assistant", "content": "2+2=4\n#### 4"}, {"role": "user", "content": )"
      R"("Question: Zo\u00eb\u2019s age?\nAnswer:"}], "model": "m", "max_tokens": 256, "temperature": 0.0, )"
      R"("stop": ["Question:", "</s>", "<|im_end|>"], "seed": 1234})");
  EXPECT_EQ(
      request("protocol: sglang-few-shot"),
      R"(/generate {"text": "Question: One and one?\nAnswer: 1+1=2\n#### 2\n\nQuestion: Zo\u00eb\u2019s age?)"
      R"(\nAnswer:", "sampling_params": {"skip_special_tokens": true, "spaces_between_special_tokens": true, )"
      R"("max_new_tokens": 512, "min_new_tokens": 0, "n": 1, "stop": ["Question", "Assistant:", )"
      R"("<|separator|>"], "stop_token_ids": [], "stop_regex": [], "temperature": 0.0, "top_p": 1.0, )"
      R"("top_k": -1, "min_p": 0.0, "frequency_penalty": 0.0, "presence_penalty": 0.0, )"
      R"("ignore_eos": false, "regex": null, "json_schema": null}})");
  EXPECT_EQ(
      request("protocol: sglang-chat"),
      R"(/v1/chat/completions {"messages":[{"role":"user","content":"Question: One and one?\nAnswer: 1+1=2)"
      R"(\n#### 2\n\nQuestion: Zoë’s age?\nAnswer:"}],"model":"m","max_tokens":2048,"reasoning_effort":null,)"
      R"("stop":null,"temperature":0.0,"top_p":1.0,"return_meta_info":true})");
  EXPECT_EQ(
      request("protocol: sglang-chat\napi: completions"),
      R"(/v1/completions {"model":"m","prompt":"Question: One and one?\nAnswer: 1+1=2\n#### 2\n\n)"
      R"(Question: Zoë’s age?\nAnswer:","max_tokens":2048,"stop":["Question","Assistant:","<|separator|>"],)"
      R"("temperature":0.0,"top_p":1.0})");
  EXPECT_EQ(
      request("protocol: vllm"),
      R"(/v1/completions {"prompt": "Question: Two and two?\nAnswer: 2+2=4\n#### 4\n\nQuestion: Zo\u00eb\u2019s age?)"
      R"(\nAnswer:", "max_tokens": 256, "stop": ["Question", "Assistant:", "<|separator|>"], )"
      R"("temperature": 0.0, "seed": 42})");
}

class Gsm8k : public testing::Test {
 protected:
  static fs::path recorded_file() {
    return fs::path(env_value("EVALBISECT_DATASETS")) / "gsm8k/example_model_solutions.jsonl";
  }

  void SetUp() override {
    if (!fs::exists(recorded_file())) GTEST_SKIP() << "GSM8K is not in $EVALBISECT_DATASETS";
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
      for (const std::string& line : split(trim(read_file(recorded_file())), '\n')) {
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
