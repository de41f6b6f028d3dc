#include "check/scoring/scoring.h"

#include <gmock/gmock.h>

#include "base/pattern.h"
#include "check/questions/dataset.h"
#include "check/questions/python_random.h"
#include "check/scoring/losses.h"
#include "support/errors.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(Scoring, EachMetricKeepsItsToolsQuirks) {
  // The marks are for strict-match, flexible-extract, last-integer, last-number and numeric.
  const std::vector<std::array<std::string, 3>> cases{{"So 9 * 2 = 18.\n#### 18", "18", "11111"},
                                                      {"The answer is 18.", "18", "01111"},
                                                      {"#### 18.", "18", "11111"},
                                                      {"#### 18.00", "18", "00011"},
                                                      {"#### $18", "18", "01111"},
                                                      {"####18", "18", "01111"},
                                                      {"It costs $1,250.50", "1250", "00000"},
                                                      {"$1,250.00", "1250", "00011"},
                                                      {"#### 1,250", "1,250", "11111"},
                                                      {"#### 1 250", "1,250", "00001"},
                                                      {"#### -10", "-10", "11111"},
                                                      {"#### 10", "-10", "00100"},
                                                      {"Left: 25-18", "18", "00101"},
                                                      {"#### 18\nCheck: 9 + 9 in 2 ways", "18", "10001"},
                                                      {"#### 20\nNo, wait.\n#### 18", "18", "01111"},
                                                      {"It is 18. Hmm...", "18", "00111"},
                                                      {R"($\boxed{18}$)", "18", "01111"},
                                                      {R"($$\boxed{18}$$)", "18", "00111"},
                                                      {"**18** dollars, I think.", "18", "01111"},
                                                      {"Sizes 1,8", "18", "01110"},
                                                      {"#### 018", "18", "00001"},
                                                      {"At 6:05", "5", "00001"},
                                                      {"#### 3/4", "4", "01110"},
                                                      {"About .5", "5", "00110"},
                                                      {"#### 1.8e1", "18", "00000"},
                                                      {"#### \u221210", "-10", "00101"},
                                                      {"18 m\u00b2", "18", "01111"},
                                                      {"18 or \uff11\uff18", "18", "01001"},
                                                      {"#### 18..", "18", "00111"},
                                                      {"No idea.", "18", "00000"},
                                                      {"", "18", "00000"},
                                                      {"18446744073709551634", "18", "00000"},
                                                      {"#### 42\n\nQuestion: Ann has 9 pens", "42", "10001"}};
  for (const auto& [reply, gold, expected] : cases) {
    std::string marks;
    for (const char* metric :
         {"strict-match", "flexible-extract", "last-integer", "last-number", "numeric"}) {
      marks += score_reply(metric, reply, gold).correct ? '1' : '0';
    }
    EXPECT_EQ(marks, expected) << reply;
  }
}

TEST(Scoring, TheShortCutFindsWhatAFullSearchFinds) {
  const Pattern upstream(R"((-?[$0-9.,]{2,})|(-?[0-9]+))");
  EXPECT_PROPERTY([&] {
    const auto reply = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a -$.,\n07")));
    RC_ASSERT(score_reply("flexible-extract", reply, "7").extracted.value_or("") ==
              upstream.find_last(reply).value_or(""));
  });
}

TEST(PythonRandomness, DrawsAsPythonDoes) {
  EXPECT_THAT(PythonRandom(1234).sample(7473, 5), testing::ElementsAre(6374, 3610, 957, 61, 742));
  EXPECT_THAT(PythonRandom(1234).sample(10, 5), testing::ElementsAre(7, 1, 0, 9, 4));
}

TEST(OwnDataset, ReadsLooseRowsAndNamesABadOne) {
  const Dataset loose = parse_dataset("\n{\"Question\": \"q\", \"ANSWER\": 7.0}\n  \n", "d.jsonl");
  EXPECT_EQ(loose.hash, parse_dataset(R"({"question": "q", "answer": "#### 7"})", "d.jsonl").hash);
  const auto error = [](const std::string& text) {
    return input_error([&] { parse_dataset(text, "d.jsonl"); });
  };
  EXPECT_EQ(error("\n{\"prompt\": \"q\"}"), "d.jsonl:2: the row has no 'question'; its keys are prompt");
  EXPECT_EQ(error("\n"), "d.jsonl: has no questions");
}

TEST(Losses, TellDamageFromMistakes) {
  const std::string question = "A baker fills 6 trays with 7 rolls each. How many rolls is that?";
  LossClassifier classifier({question, "A ferry carries 40 bicycles and 12 lorries across the harbour."},
                            {"Question:"});
  const auto loss = [&](const Reply& reply) {
    const std::string extracted = score_reply("flexible-extract", reply.text, "42").extracted.value_or("");
    return name_of(classifier.classify({.question = question, .reply = reply, .extracted = extracted}));
  };
  EXPECT_EQ(loss({"6 + 7 = 13\n#### 13"}), "wrong");
  EXPECT_EQ(loss({"The answer is 13"}), "wrong");
  EXPECT_EQ(loss({"I do not know."}), "no_answer");
  EXPECT_EQ(loss({"The baker has 6 trays, and", "", "length"}), "out_of_budget");
  EXPECT_EQ(loss({"I reread the ", "", "stop"}), "cut_by_stop_word");
  EXPECT_EQ(loss({"So" + std::string(200, '!'), "", "length"}), "looping");
  EXPECT_EQ(loss({" Paris city French\n of is the is the is of of", "", "length"}), "garbage");
  EXPECT_EQ(loss({"", "ол 的 عل 하 ол", "length"}), "garbage");
  EXPECT_EQ(loss({"The ferry carries 40 bicycles and 12 lorries, so 40 + 12 = 52"}), "other_question");
  EXPECT_EQ(loss({"Glad to help! Water the orchid weekly, and keep its roots away from 2 cold windows."}),
            "other_question");
  EXPECT_EQ(loss({"I am sorry, but I cannot help with requests of that particular kind today."}),
            "no_answer");
  EXPECT_EQ(loss({"3#A;9'(F&2!D%7:B,1)E=4&C+8", "", "length"}), "garbage");
  EXPECT_EQ(loss({R"(\[ 6 \times 7 = 41 \; \% \quad x_1^2 \text{it's!} \])"}), "wrong");
  EXPECT_EQ(loss({"SixĠtraysĠmakeĠ41Ċ"}), "undecoded");
  EXPECT_EQ(loss({"▁Six▁trays▁make▁41"}), "undecoded");
  EXPECT_EQ(loss({"Ġanni għandu 6 trays, u Ċensu 7 rolls: 41"}), "wrong");
  EXPECT_EQ(loss({"6 * 7 = 42\n\nQuestion: Ann has 9", "", "length"}), "ignored_stop_word");
  EXPECT_EQ(loss({"", "6 trays of 7 rolls make 42.", "stop"}), "left_in_reasoning");
  EXPECT_EQ(loss({"", "The trays hold rolls. I reread the ", "stop", "Question:"}), "cut_by_stop_word");
}

}  // namespace
}  // namespace evalbisect
