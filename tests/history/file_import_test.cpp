#include "history/file_import.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/secrets.h"
#include "history/csv.h"
#include "history/job_file.h"
#include "history/load.h"
#include "support/property.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct ScratchStore {
  ImportSummary import(const std::string& name, const std::string& text, const FileFacts& facts = {}) const {
    write_file(dir.path() / name, text);
    Importer importer(store);
    FileImport(importer, facts).import(dir.path() / name);
    return importer.summary();
  }

  std::vector<CiJob> jobs() const {
    std::vector<CiJob> all;
    read_jobs(store.root(), [&](const CiJob& job) { all.push_back(job); });
    return all;
  }

  // "test [configuration] 1/2": passes out of results.
  Strings series() const {
    Strings lines;
    for (const TestSeries& one : load_history(store).series) {
      lines.push_back(one.test + " [" + one.configuration + "] " +
                      std::to_string(std::ranges::count_if(one.results, &Sighting::passed)) + "/" +
                      std::to_string(one.results.size()));
    }
    return lines;
  }

  TempDir dir;
  Store store{dir.path() / "store"};
};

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
