#include "ci/files/file_import.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/csv.h"
#include "base/secrets.h"
#include "store/job_file.h"
#include "support/property.h"
#include "support/scratch_store.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Csv, AnyCellsSurviveQuoting) {
  EXPECT_PROPERTY([] {
    const auto cell = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a,\";\n ")));
    Strings cells = *rc::gen::nonEmpty(rc::gen::container<Strings>(cell));
    Strings quoted;
    for (std::string& text : cells) {
      quoted.push_back('"' + replace_all(text, "\"", "\"\"") + '"');
      text = std::string(trim(text));
    }
    const std::string text = join(quoted, ",") + "\n";
    CsvReader reader(text, ',', "f");
    Strings read;
    RC_ASSERT(reader.next(read));
    RC_ASSERT(read == cells);
    RC_ASSERT(!reader.next(read));
  });
}

TEST(Table, ASpreadsheetsExportIsTheSameAsAPlainOne) {
  const ScratchStore scratch;
  EXPECT_EQ(scratch.import("a.csv", "base,test,result,accuracy\nabc1234,t,pass,0.935\nabc1234,t,pass,0.935\n")
                .results,
            2U);
  const ImportSummary again =
      scratch.import("b.txt",
                     "\xEF\xBB\xBFNightly results\r\n\r\nResult; Test "
                     ";BASE;Accuracy;\r\nPassed;t;ABC1234;0,935;\r\n;;;;\r\nPASS;\"t\";abc1234;93.5%\r\n");
  EXPECT_EQ(again.results, 0U);
  EXPECT_EQ(again.known, 2U);
}

TEST(Table, ABadRowIsNamedAndTheRestKept) {
  const ScratchStore scratch;
  const ImportSummary summary =
      scratch.import("a.csv",
                     "base,test,result,accuracy\nabc1234,\"two\nlines\",pass\nabc1234,t,maybe\n1.2E+09,t,"
                     "pass\nabc1234,t,pass,93.5\nabc1234,t,fail\n");
  EXPECT_EQ(summary.results, 2U);
  EXPECT_THAT(summary.problems, ElementsAre(HasSubstr("a.csv:4: the result must be"),
                                            HasSubstr("a spreadsheet"), HasSubstr("a.csv:6: the accuracy")));
  EXPECT_THAT(scratch.import("b.csv", "base,tests,result\n").problems,
              ElementsAre(HasSubstr("b.csv:1: the header needs")));
  EXPECT_THAT(
      scratch.import("c.jsonl", "{\"base\":\"abcd\",\"test\":\"t\",\"result\":true}\n{broken\n").problems,
      ElementsAre(HasSubstr("c.jsonl:2: broken JSON")));
}

TEST(Table, PythonsNanIsNoAccuracy) {
  const ScratchStore scratch;
  scratch.import("a.jsonl", R"({"base": "abcd", "test": "a \"NaN\"", "result": "fail", "accuracy": NaN})");
  const CiTest test = scratch.jobs().at(0).tests.at(0);
  EXPECT_EQ(test.name, "a \"NaN\"");
  EXPECT_FALSE(test.accuracy);
}

TEST(Junit, EachKindOfCase) {
  const ScratchStore scratch;
  scratch.import("r.xml", R"(<testsuites><testsuite name="pytest" hostname="h">
    <testcase classname="tests.test_p" name="test_ok"><properties><property name="accuracy" value="0.9"/></properties></testcase>
    <testcase classname="tests.test_p.TestK" name="test_twice"><failure message="low">pool.py:3: Error</failure></testcase>
    <testcase classname="tests.test_p.TestK" name="test_twice"><error message="teardown"/></testcase>
    <testcase classname="tests.test_p" name="test_skip"><skipped/></testcase></testsuite></testsuites>)",
                 {.base = "abcd"});
  EXPECT_THAT(scratch.series(),
              ElementsAre("tests/test_p.py::TestK::test_twice [] 0/1", "tests/test_p.py::test_ok [] 1/1"));
  const CiJob job = scratch.jobs().at(0);
  EXPECT_EQ(job.runner, "h");
  EXPECT_EQ(job.tests[0].error, "low");
  EXPECT_THAT(job.tests[0].files, ElementsAre("pool.py"));
  EXPECT_EQ(job.tests[1].accuracy, 0.9);
}

TEST(Junit, DeepNestingNeedsNoStack) {
  std::string text = R"(<testsuite><testcase name="t"/></testsuite>)";
  text = replace_all(std::string(100'000, 'x'), "x", "<a>") + text +
         replace_all(std::string(100'000, 'x'), "x", "</a>");
  EXPECT_EQ(ScratchStore().import("deep.xml", text, {.base = "abcd"}).results, 1U);
}

TEST(Import, DamagedFilesAreReportedOrRead) {
  const std::vector<std::pair<std::string, std::string>> samples{
      {"a.csv", "base,test,result,accuracy\nabc1234,\"t\",pass,0.9\n"},
      {"a.jsonl", R"({"base":"abcd","test":"t","result":"pass"})"
                  "\n"
                  R"({"base":"abcd","test":"u","result":"fail"})"},
      {"a.json",
       R"({"results":{"gsm8k":{"exact_match,flexible-extract":0.5}},"n-shot":{"gsm8k":5},"config":{"model":"m"}})"},
      {"a.xml",
       R"(<testsuite name="pytest"><testcase classname="a.B" name="t"><failure message="m">x</failure></testcase></testsuite>)"}};
  const ScratchStore scratch;
  Importer importer(scratch.store);
  EXPECT_PROPERTY([&](uint8_t which, uint8_t at, uint8_t length, const std::string& noise) {
    auto [name, text] = samples[which % samples.size()];
    text.replace(at % text.size(), length % 8, noise.substr(0, 4));
    const fs::path path = scratch.dir.path() / name;
    std::ofstream(path) << text;
    const size_t before = importer.summary().problems.size();
    FileImport(importer, {.base = "abcd"}).import(path);
    for (const std::string& problem : std::span(importer.summary().problems).subspan(before))
      RC_ASSERT(problem.starts_with(path.string()));
  });
}

TEST(JobFile, AnyTextComesBack) {
  const ScratchStore scratch;
  std::vector<CiJob> written;
  std::string lines;
  EXPECT_PROPERTY([&](uint64_t id, const std::string& text) {
    const std::string tricky = text + "\t\\n\r\n\\";
    written.push_back({.id = id,
                       .name = text,
                       .url = tricky,
                       .tests = {{.name = tricky, .accuracy = 0.125, .error = text, .files = {"a", "b"}}}});
    append_job(lines, written.back());
  });
  write_job_file(scratch.store.root(), lines);
  EXPECT_TRUE(scratch.jobs() == written);
}

TEST(JobFile, HoldsNoSecret) {
  register_secret("hunter2-hunter2");
  const ScratchStore scratch;
  scratch.import("a.log", "Accuracy: 0.1\nAssertionError: 0.1 not greater than 0.7 with hunter2-hunter2\n",
                 {.base = "abcd"});
  EXPECT_THAT(scratch.jobs().at(0).tests.at(0).error, testing::EndsWith("with ***"));
}

TEST(JobFile, HoldsNoCredentialsOfAJobsAddress) {
  const ScratchStore scratch;
  scratch.import(
      "a.csv", "base,test,result,url\nabcd,t,pass,https://ci:pass-word@ci.example.com/7?token=open-sesame\n");
  EXPECT_EQ(scratch.jobs().at(0).url, "https://ci:***@ci.example.com/7?token=***");
}

TEST(Import, AJobThatNowReadsDifferentlyIsReplaced) {
  const ScratchStore scratch;
  const auto import = [&](std::optional<double> floor) {
    return scratch.import("a.log", "Accuracy: 0.5\n", {.base = "abcd"}, floor);
  };
  EXPECT_EQ(import({}).results, 1U);
  EXPECT_EQ(import({}).known, 1U);
  const ScratchStore other;
  const auto merge = [](const ScratchStore& from, const ScratchStore& to) {
    Importer importer(to.store);
    FileImport(importer, {}).import(from.store.root());
  };
  merge(scratch, other);
  EXPECT_EQ(import(0.7).revised, 1U);
  EXPECT_EQ(import(0.7).known, 1U);
  merge(other, scratch);
  merge(scratch, other);
  for (const ScratchStore* one : {&scratch, &other})
    EXPECT_THAT(one->series(), ElementsAre("gsm8k [sglang-few-shot] 0/1"));
}

TEST(Import, TheNewestRecordCountsWhateverTheOrderOfFiles) {
  EXPECT_PROPERTY([] {
    const auto revisions =
        *rc::gen::nonEmpty(rc::gen::unique<std::vector<uint32_t>>(rc::gen::inRange(0U, 9U)));
    std::string lines;
    for (const uint32_t revision : revisions)
      append_job(lines, {.id = 1, .tests = {{.name = std::to_string(revision)}}, .revision = revision});
    append_job(lines, {.id = 1, .revision = 10});  // Its log has expired since.
    const ScratchStore scratch;
    write_job_file(scratch.store.root(), lines);
    RC_ASSERT(scratch.series() == Strings{std::to_string(std::ranges::max(revisions)) + " [] 0/1"});
  });
}

TEST(Junit, AnAccuracyThatIsNoShareIsReadOrReported) {
  const auto report = [](const std::string& value) {
    return "<testsuite>\n<testcase name='t'><properties><property name='accuracy' value='" + value +
           "'/></properties></testcase></testsuite>";
  };
  const ScratchStore scratch;
  scratch.import("a.xml", report("93,5 %"), {.base = "abcd"});
  EXPECT_EQ(scratch.jobs().at(0).tests.at(0).accuracy, 0.935);
  const ImportSummary summary = scratch.import("b.xml", report("93.5"), {.base = "abcd"});
  EXPECT_EQ(summary.results, 1U);
  EXPECT_THAT(summary.problems, ElementsAre(HasSubstr("b.xml:2: the accuracy must be")));
}

TEST(Series, NamesThatLookTheSameAreTheSameInEveryReader) {
  const ScratchStore scratch;
  const FileFacts facts{.base = "abcd"};
  size_t files = 0;
  for (const char* space : {" ", "\u00A0", "\u202F", "\u2009", "\u200B\x1b[0m ", "\xA0"}) {
    const auto import = [&](const std::string& name, const std::string& text) {
      const std::string written = name == "a.jsonl" ? replace_all(space, "\x1b", "\\u001b") : space;
      files += scratch.import(name, replace_all(text, "~", written), facts).results;
    };
    import("a.csv", "base,test~,result,config,runner\nabcd~,t.py::a[x~y]~,pass~,mi~300,gpu~1\n");
    import(
        "a.jsonl",
        R"({"base~": "abcd~", "test": "~t.py::a[x~y]", "result": "~pass", "config": "mi~300", "runner": "gpu~1", "job": "j"})");
    import("a.xml",
           R"(<testsuite hostname="gpu~1"><properties><property name="config~" value="mi~300"/></properties>
                       <testcase name="t.py::a[x~y]"/></testsuite>)");
    import("a.log", "Complete job name:~mi~300\nRunner name: 'gpu~1'\nt.py::a[x~y]~PASSED\n");
  }
  EXPECT_GE(files, 21U);  // Decoded, the last space is the second.
  EXPECT_THAT(scratch.series(), ElementsAre(HasSubstr("t.py::a[x y] [mi 300] ")));
  const LoadedHistory history = load_history(scratch.store);
  for (const TestRecord& result : history.series.at(0).results)
    EXPECT_EQ(history.texts[result.runner], "gpu 1");
}

TEST(Series, ATestThatMayHaveBeenSkippedHasNotPassed) {
  const ScratchStore scratch;
  scratch.import("a.log", "FAIL: test_a (__main__.T.test_a)\nRan 2 tests in 1.0s\nFAILED (failures=1)\n",
                 {.base = "aaaa"});
  scratch.import("b.log", "Ran 2 tests in 1.0s\nOK\n", {.base = "bbbb"});
  scratch.import("c.log", "Ran 2 tests in 1.0s\nOK (skipped=1)\n", {.base = "cccc"});
  EXPECT_THAT(scratch.series(), ElementsAre("T.test_a [] 1/2", "unittest [] 2/3"));
}

TEST(Series, ShardsAreJoinedAndMatrixCellsAreNot) {
  const ScratchStore scratch;
  const auto job = [&](const std::string& name, const std::string& base) {
    scratch.import("a.log", "Complete job name: " + name + "\nt/test_p.py::test_a PASSED\n", {.base = base});
  };
  job("unit (mi35x, 0)", "aaaa");
  job("unit (mi35x, 1)", "bbbb");
  job("tp (2)", "aaaa");
  job("tp (4)", "aaaa");
  EXPECT_THAT(scratch.series(),
              ElementsAre("t/test_p.py::test_a [tp (2)] 1/1", "t/test_p.py::test_a [tp (4)] 1/1",
                          "t/test_p.py::test_a [unit (mi35x, *)] 2/2"));
}

TEST(Series, APathIsJoinedWithItsOnlyLongerForm) {
  const ScratchStore scratch;
  scratch.import("a.csv",
                 "base,test,result\nabcd,test_x.py,pass\nabcd,t/a/"
                 "test_x.py,fail\nabcd,test_y.py,pass\nabcd,a/test_y.py,pass\nabcd,b/test_y.py,pass\n");
  EXPECT_THAT(scratch.series(), ElementsAre("a/test_y.py [] 1/1", "b/test_y.py [] 1/1",
                                            "t/a/test_x.py [] 1/2", "test_y.py [] 1/1"));
}

TEST(Series, ATestNamedOnlyOnFailurePassedWhereItsSuiteRanWithoutNamingIt) {
  const ScratchStore scratch;
  const std::string red = "FAIL: test_red (__main__.T.test_red)\n";
  scratch.import("a.log", red + "Ran 2 tests in 1.0s\nFAILED (failures=1)\n", {.base = "aaaa"});
  scratch.import("b.log",
                 red + "ERROR: test_new (__main__.T.test_new)\nRan 2 tests in 1.0s\nFAILED (failures=2)\n",
                 {.base = "bbbb"});
  scratch.import("c.log", "ERROR: setUpClass (__main__.T)\nRan 0 tests in 1.0s\nFAILED (errors=1)\n",
                 {.base = "cccc"});
  EXPECT_THAT(scratch.series(), ElementsAre("T.test_new [] 1/2", "T.test_red [] 0/2", "unittest [] 0/3"));
}

}  // namespace
}  // namespace evalbisect
