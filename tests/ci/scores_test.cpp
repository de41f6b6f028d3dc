#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "base/python_json.h"
#include "ci/logs/job_log.h"
#include "support/property.h"
#include "support/scratch_store.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<CiTest> scores_in(const std::string& text) {
  JobLog log;
  log.feed(text);
  return log.finish({}).front().tests;
}

std::string score_row(double value, double error, int shots = 5, const std::string& task = "gsm8k") {
  return fmt::format("|{}|3|flexible-extract|{}|exact_match|↑|{:.4f}|±|{:.4f}|\n", task, shots, value, error);
}

std::string lm_eval_header(const std::string& model_args, const std::string& gen_kwargs = "{}") {
  return fmt::format(
      "local-completions ({}), gen_kwargs: ({}), limit: None, num_fewshot: None, batch_size: 1\n", model_args,
      gen_kwargs);
}

// The series that these files give together, each on a base of its own.
Strings series_of_files(const std::string& name, const Strings& texts) {
  const ScratchStore scratch;
  for (size_t i = 0; i < texts.size(); ++i) {
    const ImportSummary summary = scratch.import(name, texts[i], {.base = fmt::format("abcd{}", i)});
    EXPECT_THAT(summary.problems, testing::IsEmpty());
    EXPECT_GT(summary.results, 0U) << texts[i];
  }
  return scratch.series();
}

TEST(Scale, ATableIsReadInItsOwnScaleOrNotAtAll) {
  EXPECT_PROPERTY([](bool percent, bool low) {
    const int count = *rc::gen::resize(100, rc::gen::inRange(2, 1320));
    const int right = *rc::gen::resize(100, rc::gen::inRange(0, (low ? count / 100 : count) + 1));
    const double share = static_cast<double>(right) / count;
    const double scale = percent ? 100 : 1;
    const std::string row = score_row(share * scale, std::sqrt(share * (1 - share) / (count - 1)) * scale);
    const auto alone = scores_in(row).at(0).accuracy;
    RC_ASSERT(std::abs(alone.value_or(share) - share) < 1e-4);
    RC_ASSERT(alone.has_value() || percent || count < 20);
    for (const std::string& log :
         {percent ? "[TRT-LLM] [I] lm-eval gsm8k results (scores normalized to range 0~100):\n" + row
                  : lm_eval_header("{}") + row,
          percent ? row + "[TRT-LLM] [I] lm-eval gsm8k average accuracy: 0.50\n"
                  : lm_eval_header("model=m", "None") + row}) {
      const std::vector<CiTest> scores = scores_in(log);
      RC_ASSERT(scores.size() == 1U);
      RC_ASSERT(std::abs(scores[0].accuracy.value_or(-1) - share) < 1e-4);
    }
  });
}

TEST(Scale, TheStandardErrorTellsACollapseFromAHealthyScore) {
  EXPECT_EQ(scores_in(score_row(0.9856, 0.2721)).at(0).accuracy, 0.0099);
  EXPECT_EQ(scores_in(score_row(0.9856, 0.0033)).at(0).accuracy, 0.9856);
  EXPECT_EQ(scores_in(score_row(95.7544, 0.5554)).at(0).accuracy, 0.9575);
  EXPECT_EQ(
      scores_in("[TRT-LLM] [I] lm-eval gsm8k exact_match,flexible-extract accuracy: 0.99\n").at(0).accuracy,
      0.0099);
}

TEST(Scale, OneOfTwoOrOfTwoHundredIsReported) {
  const ImportSummary summary =
      ScratchStore().import("a.log", "a\rb\r\n" + score_row(0.5, 0.5), {.base = "abcd"});
  EXPECT_EQ(summary.results, 0U);
  EXPECT_THAT(summary.problems,
              ElementsAre(HasSubstr("a.log:2: lm-eval's score could be a share or a percentage")));
}

TEST(Scale, AResultsFileInPercent) {
  for (const auto& [value, error, share] : {std::tuple(0.5, 0.5, 0.005), {95.5, 1.4695, 0.955}}) {
    const ScratchStore scratch;
    const Json results{
        {"results",
         {{"gsm8k",
           {{"exact_match,flexible-extract", value}, {"exact_match_stderr,flexible-extract", error}}}}},
        {"n-samples", {{"gsm8k", {{"effective", 200}}}}}};
    scratch.import("samples_gsm8k.json", dump_json(results), {.base = "abcd"});
    EXPECT_EQ(scratch.jobs().at(0).tests.at(0).accuracy, share);
  }
}

TEST(LmEvalTable, OlderLayoutsGroupsAndOtherFilters) {
  for (const char* table : {"|gsm8k|Yaml|get-answer|5|exact_match|0.75|±|0.0119|\n",
                            "  |gsm8k_llama|3|flexible_extract|8|exact_match|↑|0.75|±|0.0119|\n  | | "
                            "|strict_match|8|exact_match|↑|0.1|±|0.01|\n",
                            "| - gsm8k|3|flexible-extract|5|exact_match|↑|0.75|±|N/A|\n| - "
                            "mgsm|3|flexible-extract|5|exact_match|↑|0.1|±|N/A|\n",
                            "|gsm8k|3|strict-match|5|exact_match|↑|0.75| | "
                            "|\n|Groups|Version|Filter|n-shot|Metric| |Value| |Stderr|\n"
                            "|gsm8k|3|strict-match|5|exact_match|↑|0.75| | |\n"}) {
    const std::vector<CiTest> scores = scores_in(table);
    ASSERT_EQ(scores.size(), 1U) << table;
    EXPECT_EQ(scores[0].accuracy, 0.75) << table;
  }
}

TEST(MeasuredLines, FailBelowTheirOwnFloorOnAnyMetric) {
  const auto measured = [](double strict, double truth) {
    return fmt::format(
        ".gsm8k | exact_match,strict-match: ground_truth={0} | measured={1} | rtol=0.08\n"
        "gsm8k | exact_match,flexible-extract: ground_truth={0} | measured={0} | rtol=0.08\n",
        truth, strict);
  };
  EXPECT_THAT(series_of_files("a.log", {measured(0.465, 0.5), measured(0.02, 0.02)}),
              ElementsAre("gsm8k [lm-eval] 2/2"));
  EXPECT_THAT(series_of_files("a.log", {measured(0.45, 0.5)}), ElementsAre("gsm8k [lm-eval] 0/1"));
  const std::vector<CiTest> tests =
      scores_in("t.py::test_lm_eval[m] \n" + measured(0.1, 0.5) + "FAILED\n1 failed in 1.0s\n");
  ASSERT_EQ(tests.size(), 1U);
  EXPECT_EQ(tests[0].accuracy, 0.5);
}

TEST(BareScore, NextToNothingIsNoPassUnlessAFloorAllowsIt) {
  const ScratchStore scratch;
  scratch.import("a.log", "Accuracy: 0.020\n", {.base = "abcd", .test = "collapsed"});
  scratch.import("b.log", "Accuracy: 0.021\n", {.base = "abcd", .test = "tiny"}, 0.01);
  scratch.import("c.json", R"({"results": {"aime24": {"exact_match,none": 0.0}}})", {.base = "abcd"});
  EXPECT_THAT(scratch.series(), ElementsAre("aime24 [lm-eval] 1/1", "collapsed [sglang-few-shot] 0/1",
                                            "tiny [sglang-few-shot] 1/1"));
}

Json plain_results() {
  return Json::parse(R"({"results": {"gsm8k": {"exact_match,flexible-extract": 0.9}}, "n-shot": {"gsm8k": 5},
    "configs": {"gsm8k": {"doc_to_text": "Question: {{question}}\nAnswer:", "generation_kwargs": {"temperature": 0.0}}},
    "config": {"model": "local-completions", "model_args": {"model": "m", "base_url": "http://a:1"}}})");
}

Strings series_after_change(const char* pointer, const Json& value) {
  Json changed = plain_results();
  changed[Json::json_pointer(pointer)] = value;
  return series_of_files("results.json", {dump_json(plain_results()), dump_json(changed)});
}

TEST(Settings, OfAResultsFileKeepScoresApart) {
  const std::vector<std::pair<const char*, Json>> changes{
      {"/config/model_args/max_gen_toks", 1024},
      {"/config/model_args", "model=m,max_gen_toks=1024"},
      {"/config/model_args/enable_thinking", false},
      {"/config/gen_kwargs", "max_tokens=64,top_p=1"},
      {"/config/gen_kwargs/chat_template_kwargs/thinking", true},
      {"/config/fewshot_seed", 7},
      {"/configs/gsm8k/generation_kwargs/temperature", 0.6},
      {"/configs/gsm8k/generation_kwargs/until", Json::array()},
      {"/configs/gsm8k/doc_to_text", "Q: {{question}}"},
      {"/configs/gsm8k/description", "Think."},
      {"/chat_template", "{{ messages }}"},
      {"/chat_template_sha", "0123456789abcdef"},
      {"/system_instruction", "Be brief."},
      {"/fewshot_as_multiturn", true},
      {"/n-shot/gsm8k", 0},
      {"/results/gsm8k", {{"exact_match,strict-match", 0.5}}}};
  for (const auto& [pointer, value] : changes)
    EXPECT_EQ(series_after_change(pointer, value).size(), 2U) << pointer;
  EXPECT_THAT(series_after_change("/config/gen_kwargs/max_tokens", 64),
              ElementsAre("gsm8k [lm-eval (defaults)] 1/1", "gsm8k [lm-eval (max_gen_toks=64)] 1/1"));
}

TEST(Settings, ThatChangeNoScoreKeepNothingApart) {
  const std::vector<std::pair<const char*, Json>> changes{
      {"/config/model_args", "model=m,base_url=http://b:2,num_concurrent=64,max_gen_toks=256"},
      {"/config/gen_kwargs", {{"temperature", 0}, {"do_sample", false}, {"seed", 5}}},
      {"/config/fewshot_seed", 1234},
      {"/chat_template", nullptr},
      {"/configs/gsm8k/description", ""},
      {"/fewshot_as_multiturn", false}};
  for (const auto& [pointer, value] : changes)
    EXPECT_THAT(series_after_change(pointer, value), ElementsAre("gsm8k [lm-eval] 2/2")) << pointer;
}

TEST(Settings, InALogKeepScoresApart) {
  const std::string row = score_row(0.9, 0.0083);
  const std::string measured = "gsm8k | exact_match,flexible-extract: ground_truth=0.9 | measured=0.9\n";
  const auto sampler = [](const std::string& rest) {
    return "ChatCompletionSampler initialized with self.system_message=None " + rest + "\nScore: 0.9\n";
  };
  const Strings logs{
      lm_eval_header("{'model': 'm'}") + row,
      lm_eval_header("{'model': 'other'}") + row,
      lm_eval_header("{'model': 'm', 'max_gen_toks': 128}") + row,
      lm_eval_header("{'model': 'm'}", "{'temperature': 0.6}") + row,
      lm_eval_header("model=m", "temperature=0.7,top_p=0.9") + row,
      lm_eval_header("{'model': 'm'}", "{'chat_template_kwargs': {'enable_thinking': False}}") + row,
      replace_all(lm_eval_header("{'model': 'm'}"), "local-", "local-chat-") + row,
      replace_all(lm_eval_header("{'model': 'm'}"), "limit: None", "limit: 0.1") + row,
      "Using default fewshot_as_multiturn=True.\n" + lm_eval_header("{'model': 'm'}") + row,
      score_row(0.9, 0.0083, 0),
      score_row(0.9, 0.0083, 5, "gsm8k_cot"),
      measured,
      "INFO gsm8k: Using gen_kwargs: {'max_gen_toks': 64}\n" + measured,
      "WARNING Overwriting default num_fewshot of gsm8k from 5 to 2\n" + measured,
      "Running GSM8K evaluation: 1319 questions, 5-shot\nAccuracy: 0.9\nInvalid responses: 0\n",
      "Running GSM8K evaluation: 1319 questions, 8-shot\nAccuracy: 0.9\nInvalid responses: 0\n",
      sampler("self.temperature=0.0 self.max_tokens=2048"),
      sampler("self.temperature=0.6 self.max_tokens=2048"),
      sampler("self.temperature=0.0 self.max_tokens=512"),
      sampler("self.temperature=0.0 self.max_tokens=2048") + "Writing report to /tmp/mmlu_m.html\n"};
  EXPECT_EQ(series_of_files("a.log", logs).size(), logs.size());
  // One evaluation after another in one step, of which none may inherit the settings of the last.
  EXPECT_EQ(series_of_files("a.log", {join(logs, "")}).size(), logs.size());
  EXPECT_THAT(
      series_of_files("a.log", {lm_eval_header("{'model': '/a/m', 'max_gen_toks': 99}") + row,
                                lm_eval_header("model=/b/m/,num_concurrent=8", "max_gen_toks=99") + row}),
      ElementsAre("gsm8k [lm-eval] 2/2"));
}

TEST(Settings, OfATestKeepItsScoresApartAndLoseNoFailure) {
  const auto test = [](int shots, const char* end) {
    return fmt::format(
        "t.py::test_a \nRunning GSM8K evaluation: 100 questions, {}-shot\n{}\n1 passed in 1.0s\n", shots,
        end);
  };
  const char* passes = "Measured metric: 0.9\nPASSED";
  EXPECT_THAT(series_of_files("a.log", {test(5, passes), test(5, "FAILED")}),
              ElementsAre("t.py::test_a [] 1/2"));
  EXPECT_THAT(series_of_files("a.log", {test(5, passes), test(0, "Measured metric: 0.4\nFAILED")}),
              ElementsAre("t.py::test_a [(defaults)] 1/1", "t.py::test_a [(shots=0)] 0/1"));
  const auto file = [](const char* output) {
    return fmt::format("Begin (0/0):\npython3 t.py\n{}\nEnd (0/0):\n", output);
  };
  EXPECT_THAT(series_of_files("a.log",
                              {file("Accuracy: 0.9\nScore: 0.7\nOK"), file("Score: 0.7\nFAILED (errors=1)")}),
              ElementsAre("t.py [] 1/2"));
}

TEST(Settings, AResultThatTellsNoneFollowsTheLastThatDoes) {
  TextTable texts;
  const TextId one = texts.intern("a=1\nb=1");
  const TextId two = texts.intern("a=2\nb=1");
  const std::vector<TestRecord> results{{.position = 0},
                                        {.position = 1, .settings = one},
                                        {.position = 2, .passed = true, .accuracy = 1},
                                        {.position = 3, .settings = two},
                                        {.position = 4}};
  Strings parts;
  for (const TestSeries& part : split_by_settings({{"t", "c", results}}, texts)) {
    parts.push_back(part.configuration);
    for (const TestRecord& result : part.results) parts.back() += fmt::format(" {}", result.position);
  }
  EXPECT_THAT(parts, ElementsAre("c (a=1) 0 1", "c (a=2) 3 4", "c (settings unknown) 2"));
}

TEST(Settings, HoldNoTextOfTheRequest) {
  const std::string log =
      lm_eval_header("{'model': 'm', 'api_key': 'hunter2', 'base_url': 'http://u:hunter2@h'}",
                     "{'user': 'hunter2', 'headers': {'a': 'hunter2'}}") +
      score_row(0.9, 0.0083);
  EXPECT_THAT(scores_in(log).at(0).settings,
              testing::AllOf(HasSubstr("user="), testing::Not(HasSubstr("hunter2"))));
}

TEST(PythonArguments, BothFormsGiveTheSameValues) {
  const std::vector<std::pair<std::string, Json>> values{{"1", 1},
                                                         {"-0.5", -0.5},
                                                         {"None", nullptr},
                                                         {"True", true},
                                                         {"'a, b: c=[d'", "a, b: c=[d"},
                                                         {R"("it's")", "it's"},
                                                         {R"('\'"\n')", "'\"\n"},
                                                         {"['x', ']']", Json::array({"x", "]"})},
                                                         {"{'k': False}", {{"k", false}}},
                                                         {"<f at 0x1>", "<f at 0x1>"}};
  EXPECT_PROPERTY([&](const std::vector<uint8_t>& picks) {
    Json wanted = Json::object();
    Strings dict;
    Strings pairs;
    for (const uint8_t pick : picks) {
      const auto& [text, value] = values[pick % values.size()];
      const std::string key = fmt::format("k{}", dict.size());
      wanted[key] = value;
      dict.push_back(fmt::format("'{}': {}", key, text));
      pairs.push_back(fmt::format("{}={}", key, text));
    }
    RC_ASSERT(dump_json(parse_python_arguments("{" + join(dict, ", ") + "}")) == dump_json(wanted));
    RC_ASSERT(dump_json(parse_python_arguments(join(pairs, ","))) == dump_json(wanted));
  });
}

TEST(ScoreLines, DamagedOnesGiveAShareOrNothing) {
  const std::string log =
      "Initializing vllm model, with arguments: {'pretrained': 'm'}\ngsm8k: Using gen_kwargs: {'until': "
      "['a']}\n" +
      lm_eval_header("{'model': 'm'}", "{'a': {'b': 1e400}}") + score_row(0.9, 0.0083) +
      "lm-eval gsm8k average accuracy: 90.00\ngsm8k | exact_match,a: ground_truth=0.5 | measured=0.4\n";
  EXPECT_PROPERTY([&] {
    std::string text = log;
    for (int i = 0; i < 4; ++i) {
      const size_t at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size()));
      text.replace(
          at, at % 3,
          *rc::gen::element<std::string>("|", "'", "\"", "\\", "{", "]", "9", "-", ",", "\n", "\xff", ""));
    }
    for (const CiTest& score : scores_in(text)) RC_ASSERT(std::abs(score.accuracy.value_or(0) - 0.5) <= 0.5);
  });
}

}  // namespace
}  // namespace evalbisect
