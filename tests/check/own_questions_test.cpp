#include <gmock/gmock.h>

#include "base/pattern.h"
#include "check/questions/needle.h"
#include "check/questions/question_file.h"
#include "check/results/results.h"
#include "check/scoring/scoring.h"
#include "support/errors.h"
#include "support/property.h"

namespace evalbisect {
namespace {

using testing::HasSubstr;

TEST(LetteredAnswers, EachMetricReadsAsItsScriptDoes) {
  // The marks are for choice, simple-evals and mmlu-pro; the right letter is B.
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Answer: B", "110"},
      {"answer: b", "100"},
      {"Answer: A\nNo, wait.\nAnswer: B", "100"},
      {"Answer: Because of this, C", "010"},
      {"**Answer:** B", "100"},
      {"Answer: (B)", "100"},
      {"__Answer: B__", "110"},
      {"so the answer is (B).", "101"},
      {"A is wrong: $\\boxed{\\text{B}}$", "100"},
      {"Answer: A. The final answer is **B**", "100"},
      {" B) Lima", "100"},
      {"B vitamins are no help", "000"},
      {"", "000"}};
  for (const auto& [reply, marks] : cases) {
    std::string got;
    for (const char* metric : {"choice", "simple-evals", "mmlu-pro"})
      got += score_reply(metric, reply, "B").correct ? '1' : '0';
    EXPECT_EQ(got, marks) << reply;
  }
}

TEST(OtherAnswers, AreComparedWithoutTheirDecoration) {
  EXPECT_TRUE(score_reply("boxed", "\\boxed{\\textbf{070}}.", "70").correct);
  EXPECT_TRUE(score_reply("boxed", "\\boxed{\\dfrac{1}{2}}", "\\frac{1}{2}").correct);
  EXPECT_FALSE(score_reply("boxed", "so it is 70, or \\boxed{7", "70").correct);
  EXPECT_FALSE(score_reply("boxed", "\\boxed{7,0}", "70").correct);
  EXPECT_TRUE(score_reply("exact", "<think>Lyon?</think>\n\"New  York\".", "new york").correct);
  EXPECT_TRUE(score_reply("exact", "ÉCOLE", "école").correct);
  EXPECT_FALSE(score_reply("exact", "?", "...").correct);
  EXPECT_TRUE(score_reply("contains", "It is 48213.", "48213").correct);
  EXPECT_FALSE(score_reply("contains", "It is 482130", "48213").correct);
}

TEST(QuestionFiles, AnyFormOfTheSameRowsIsTheSameDataset) {
  EXPECT_PROPERTY([] {
    const auto word = rc::gen::element<std::string>("a", "b,c", "\"d\"", "e\nf", "{g}", "é;");
    const auto texts = *rc::gen::nonEmpty(rc::gen::container<Strings>(word));
    Json rows;
    std::string lines;
    std::string table =
        "\xEF\xBB\xBF"
        "ANSWER,Question,Choices\r\n";
    for (const std::string& text : texts) {
      rows.push_back({{"question", text}, {"choices", {"x", "y"}}, {"answer", 1}});
      lines += dump_json(rows.back()) + "\n\n";
      table += "b,\"" + replace_all(text, "\"", "\"\"") + "\",\"['x', 'y']\"\r\n,,\r\n";
    }
    const std::string hash = parse_dataset(lines, "q").hash;
    RC_ASSERT(parse_dataset(dump_json(rows, 2), "q").hash == hash);
    RC_ASSERT(parse_dataset(table, "q").hash == hash);
  });
}

TEST(Needles, EachWordOfFillerAddsOneToken) {
  const Pattern token(R"(\w+|[^\w\s])");
  const Dataset needles = needle_questions({512});
  const size_t others = token.find_all(needle_text(needles.rows[0], 0, 16)).size() - 16;
  EXPECT_PROPERTY([&] {
    const int row = *rc::gen::inRange(0, 30);
    const int filler = *rc::gen::inRange(16, 900);
    const std::string text = needle_text(needles.rows[row], row, filler);
    RC_ASSERT(token.find_all(text).size() == others + filler);
    const double place =
        static_cast<double>(text.find(needles.rows[row].gold)) / static_cast<double>(text.size());
    RC_ASSERT(filler < 400 || std::abs(100 * place - needles.rows[row].depth) < 8);
  });
}

TEST(TestResults, OneOfLmEvalsFiltersCounts) {
  const std::string file = "out/samples_my_task_2026-01-02T03-04-05.jsonl";
  const auto line = [](const char* filter, double score) {
    return dump_json({{"doc_id", 7},
                      {"resps", {{"18"}}},
                      {"filter", filter},
                      {"metrics", {"ppl", "em"}},
                      {"ppl", -3},
                      {"em", score}}) +
           "\n";
  };
  const std::string samples = line("strict-match", 0) + line("flexible-extract", 1);
  const auto answer = [&](const std::string& score) {
    TestResults results(score);
    results.read(samples, file);
    return results.answers().at(0);
  };
  EXPECT_EQ(answer("").id, "my_task/7");
  EXPECT_TRUE(answer("").correct);
  EXPECT_FALSE(answer("em,strict-match").correct);
  EXPECT_THAT(input_error([&] { answer("em,other"); }), HasSubstr("no sample with the filter"));
  EXPECT_THAT(input_error([&] { answer("ppl"); }), HasSubstr(":1: the sample has no ppl from 0 to 1"));
}

}  // namespace
}  // namespace evalbisect
