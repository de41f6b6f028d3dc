#include "ci/logs/job_log.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;

const std::string kHeadHash(40, '1'), kBaseHash(40, '2'), kStaleHash(40, '9');

std::string merge_line(const std::string& base) {
  return "HEAD is now at 3333333 Merge " + kHeadHash + " into " + base + "\n";
}

CiJob read_job_log(std::string_view text, size_t piece = 1 << 20) {
  JobLog log("acme/engine");
  for (size_t at = 0; at < text.size(); at += piece) log.feed(text.substr(at, piece));
  return log.finish({}).front();
}

Strings log_verdicts(std::string_view text) {
  Strings verdicts;
  for (const CiTest& test : read_job_log(text).tests) {
    verdicts.push_back(test.name + (test.passed ? " pass" : " fail") +
                       (test.accuracy ? " " + std::to_string(*test.accuracy).substr(0, 5) : ""));
  }
  return verdicts;
}

const std::string kSuiteLog = R"(Begin (0/2):
python3 /checkout/test/a/test_x.py
[CI Test Method] TestX.test_gsm8k
Accuracy: 0.400
AssertionError: 0.4 not greater than 0.7
retry() failed once (0th try, maximum 1 retries). Will delay 1s
Accuracy: 0.935
[CI Test Method] TestInjectedFailure.test_gsm8k
.Accuracy: 0.100
OK
End (0/2):
Begin (1/2):
python3 /checkout/test/a/test_y.py
.EAccuracy: 0.005
  File "/checkout/python/pool.py", line 3, in read
AssertionError: np.float64(0.005) not greater than 0.7
FAILED (errors=1)
End (1/2):
)";

TEST(Checkout, TakesTheLineThatAnswersTheCheckout) {
  const CiJob job = read_job_log(
      "\xEF\xBB\xBF"
      "2026-10-27T08:15:02.1234567Z Runner name: 'gpu-1'\r\n"
      "[command]/usr/bin/git reset --hard HEAD\n" +
      merge_line(kStaleHash) +
      "[command]/usr/bin/git checkout --progress --force refs/remotes/pull/42/merge\n"
      "Previous HEAD position was 4444444 Merge " +
      kHeadHash + " into " + kStaleHash +
      "\n"
      "\xEF\xBB\xBF"
      "2026-10-27T08:15:02.1234567Z " +
      merge_line(kBaseHash) +
      "[command]/usr/bin/git checkout --progress --force refs/remotes/pull/7/merge\n" +
      merge_line(kStaleHash));
  EXPECT_EQ(job.base, kBaseHash);
  EXPECT_EQ(job.head, kHeadHash);
  EXPECT_EQ(job.pull_request, "42");
  EXPECT_EQ(job.runner, "gpu-1");
}

TEST(Checkout, ABranchCheckoutIgnoresThePreviousJobAndOtherRepositories) {
  const auto checkout = [](const std::string& name, const std::string& hash) {
    return "Syncing repository: " + name + "\n[command]/usr/bin/git reset --hard HEAD\n" +
           merge_line(kStaleHash) +
           "[command]/usr/bin/git checkout --force -B main refs/remotes/origin/main\n"
           "[command]/usr/bin/git log -1 --format='%H'\n'" +
           hash + "'\n";
  };
  const CiJob job = read_job_log(checkout("acme/tools", kStaleHash) + checkout("Acme/Engine", kBaseHash));
  EXPECT_EQ(job.base, "");
  EXPECT_EQ(job.head, kBaseHash);
}

TEST(Checkout, IsReadFromALogCopiedOutOfABrowser) {
  EXPECT_EQ(read_job_log(replace_all(merge_line(kBaseHash), " ", "\u00A0")).base, kBaseHash);
}

TEST(Checkout, BuildkitesMergeAfterAPlugin) {
  const CiJob job = read_job_log("$ git checkout -f " + kStaleHash +
                                 "\n\x1b_bk;t=1\a~~~ Preparing working directory\r\n"
                                 "\x1b[90m$\x1b[0m git fetch -v --prune -- origin refs/pull/45/merge\r\n"
                                 "$ git checkout -f FETCH_HEAD\n" +
                                 merge_line(kBaseHash));
  EXPECT_EQ(job.base, kBaseHash);
  EXPECT_EQ(job.pull_request, "45");
}

TEST(SuiteLog, JudgesFilesAndLeavesOutThoseNeverReached) {
  const std::string log =
      "  - /checkout/test/a/test_z.py (est_time=300)\n" + kSuiteLog +
      "✗ FAILED: /checkout/test/a/test_y.py returned exit code 1\n"
      "✓ PASSED:\n  /checkout/test/a/test_x.py\n\n✗ FAILED:\n  /checkout/test/a/test_y.py (exit code 1)\n";
  EXPECT_THAT(log_verdicts(log), ElementsAre("test/a/test_x.py pass 0.935", "test/a/test_y.py fail 0.005"));
  EXPECT_THAT(read_job_log(log).tests[1].files, ElementsAre("/checkout/python/pool.py"));
}

TEST(SuiteLog, ACancelledJobKeepsWhatEnded) {
  EXPECT_THAT(log_verdicts(kSuiteLog + "Begin (2/2):\npython3 /checkout/test/a/test_z.py\nAccuracy: 0.9\n"),
              ElementsAre("test/a/test_x.py pass 0.935", "test/a/test_y.py fail 0.005"));
}

TEST(SuiteLog, TimeoutsRetriesAndTimings) {
  EXPECT_THAT(log_verdicts(
                  "Begin (0/1):\npython3 /c/test/test_a.py\n✗ TIMEOUT: /c/test/test_a.py after 1200 seconds\n"
                  "Begin (1/1):\npython3 /c/test/test_b.py\nFAILED (errors=1)\nEnd (1/1):\n"
                  "Begin (1/1):\npython3 /c/test/test_b.py\nEnd (1/1):\n✓ PASSED on retry (attempt 2): "
                  "/c/test/test_b.py\n"
                  R"({"file": "test/test_c.py", "passed": true, "elapsed": 1})"),
              ElementsAre("test/test_a.py fail", "test/test_b.py pass", "test/test_c.py pass"));
}

TEST(UnittestLog, VerboseNamesEveryTest) {
  EXPECT_THAT(log_verdicts(R"(test_a (__main__.T.test_a) ... Accuracy: 0.900
ok
test_b (__main__.T) ... FAIL
test_c (__main__.T.test_c) ... skipped 'no gpu'
FAIL: test_b (__main__.T) (model='x')
Ran 3 tests in 0.1s
FAILED (failures=1, skipped=1)
)"),
              ElementsAre("unittest fail 0.900", "T.test_b fail", "T.test_a pass 0.900"));
}

TEST(PytestLog, VerbosePlainAndQuiet) {
  EXPECT_THAT(
      log_verdicts(
          "t/test_p.py::test_a[x - y] PASSED   [ 50%]\nt/test_p.py::K::test_b \n  Measured metric: "
          "0.0050\nFAILED\n"
          "t/test_p.py::test_c SKIPPED (no gpu)  [100%]\n=== 1 failed, 1 passed in 75.20s (0:01:15) ===\n"),
      ElementsAre("t/test_p.py::K::test_b fail 0.005", "t/test_p.py::test_a[x - y] pass"));
  EXPECT_THAT(
      log_verdicts(
          "t/test_p.py .F  [ 50%]\nt/test_q.py ..s  [ 90%]\nt/test_r.py s  [100%]\n=== short test summary "
          "info ===\n"
          "FAILED t/test_p.py::test_a[x - y] - AssertionError: low\n=== 1 failed, 3 passed in 1.0s ===\n"),
      ElementsAre("t/test_p.py fail", "t/test_p.py::test_a[x - y] fail", "t/test_q.py pass"));
  EXPECT_THAT(log_verdicts("$ pytest -q tests/evals\n..  [100%]\n2 passed in 0.04s\n"),
              ElementsAre("tests/evals pass"));
}

TEST(ScoreLines, EachToolsShapeGivesItsProtocol) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Accuracy: 0.935\nInvalid: 0.000\n", "sglang-few-shot"},
      {"Accuracy: 0.935\nInvalid responses: 0.000\n", "vllm"},
      {"Score: 0.935\n", "sglang-chat"},
      {"Repeat: 3, mean: 0.935\n", "sglang-chat"},
      {"|mmlu|1|flexible-extract|5|exact_match|↑|0.1|±|0|\n|gsm8k|3|strict-match|5|exact_match|↑|0.2|±|0|\n"
       "|  |  |flexible-extract|5|exact_match|↑  |0.935|±  |0.03|\n",
       "lm-eval"}};
  for (const auto& [log, protocol] : cases) {
    ASSERT_THAT(log_verdicts(log), ElementsAre("gsm8k pass 0.935")) << log;
    EXPECT_EQ(read_job_log(log).tests[0].protocol, protocol);
  }
}

TEST(ScoreLines, AnEchoedScriptIsNotOutputAndAFailedStepFailsItsScore) {
  EXPECT_THAT(log_verdicts("##[group]Run ./check.sh\n\x1b[36;1m# Accuracy: 0.999\x1b[0m\n##[endgroup]\n"
                           " 50%|#####\rAccuracy: 0.005\n##[error]Process completed with exit code 1.\n"),
              ElementsAre("gsm8k fail 0.005"));
}

TEST(ScoreLines, EachCiSaysInItsOwnWayThatTheJobFailed) {
  for (const char* line : {"🚨 Error: The command exited with status 1", "ERROR: Job failed: exit code 1",
                           "ERROR: script returned exit code 1", "Finished: FAILURE"}) {
    EXPECT_THAT(log_verdicts(std::string("Accuracy: 0.500\n") + line), ElementsAre("gsm8k fail 0.500"))
        << line;
  }
}

TEST(ScoreLines, ALaterScoreOfTheStepIsNotLostButARepeatOrRetryIsOne) {
  EXPECT_THAT(log_verdicts("Accuracy: 0.900\nEvaluation metrics: {'accuracy': 0.9}\nAccuracy: 0.200\n"),
              ElementsAre("gsm8k pass 0.900", "gsm8k pass 0.200"));
  EXPECT_THAT(log_verdicts("Accuracy: 0.200\nretry() failed once\nAccuracy: 0.900\n"),
              ElementsAre("gsm8k pass 0.900"));
}

TEST(PytestLog, AFailureCountsWithNoSessionAroundIt) {
  EXPECT_THAT(
      log_verdicts("FAILED t/test_p.py::test_a[x] - AssertionError: GSM8K metric too low: 0.2048 < 0.7\n"
                   "ERROR t/test_q.py::test_b – OSError: x\n"),
      ElementsAre("t/test_p.py::test_a[x] fail 0.204", "t/test_q.py::test_b fail"));
  EXPECT_THAT(
      log_verdicts("t/test_p.py outputF\nFAILED t/test_p.py::test_gsm8k - AssertionError: Expected: 0.7 | "
                   "Measured: 0.25\n=== 1 failed in 1.0s ===\n"),
      ElementsAre("t/test_p.py::test_gsm8k fail 0.250"));
}

TEST(PytestLog, ALaterPassDoesNotHideAFailure) {
  EXPECT_THAT(
      log_verdicts(
          "t/test_p.py::test_a FAILED\n1 failed in 1.0s\nt/test_p.py::test_a PASSED\n1 passed in 1.0s\n"),
      ElementsAre("t/test_p.py::test_a fail", "t/test_p.py::test_a pass"));
}

TEST(JobLog, ReadsTheSameBehindAnyPrefixes) {
  const Strings prefixes{"2026-10-27T08:15:02.1234567Z ",
                         "[2026-10-27T08:15:02Z] ",
                         "[2026-10-27T08:15:02.123Z] ",
                         "[2026-10-27T08:15:02+05:30] ",
                         "2026-10-27T08:15:02.123456789-07:00 ",
                         "2026-10-27T08:15:02.123456789Z stdout F ",
                         "2026-10-27T08:15:02.123456Z 01O ",
                         "2026-10-27 08:15:02,123 ",
                         "[2026-10-27 08:15:02] ",
                         "[08:15:02] ",
                         "08:15:02  ",
                         "Oct  7 08:15:02 ",
                         "\x1b_bk;t=1793088902000\a",
                         "\x1b[90m[2026-10-27T08:15:02Z]\x1b[0m ",
                         "\x1b[0m",
                         "[pod/eval-0/main] ",
                         "#12 34.56 ",
                         "\x1b[36mtests-1  | \x1b[0m"};
  const std::string log =
      "$ git fetch origin refs/pull/45/merge\n$ git checkout -f FETCH_HEAD\n" + merge_line(kBaseHash) +
      kSuiteLog +
      "✓ PASSED:\n  /checkout/test/a/test_x.py\n\n"
      "t/test_p.py::test_a \x1b[32mPASSED\x1b[0m\n=== 1 passed in 1.0s ===\n"
      "|gsm8k|3|flexible-extract|5|exact_match|↑|0.7500|±|0.0119|\n"
      "gsm8k_cot | exact_match,strict-match: ground_truth=0.550 | measured=0.531 | rtol=0.08\n";
  const CiJob plain = read_job_log(log);
  ASSERT_EQ(plain.tests.size(), 5U);
  ASSERT_EQ(plain.base, kBaseHash);
  const auto reads_the_same = [&](const std::string& prefix, const std::string& end) {
    CiJob job = read_job_log(prefix + replace_all(log, "\n", end + prefix));
    job.id = plain.id;
    return job == plain;
  };
  for (const std::string& prefix : prefixes) EXPECT_TRUE(reads_the_same(prefix, "\n")) << prefix;
  EXPECT_PROPERTY([&](bool crlf) {
    const auto chosen = *rc::gen::container<Strings>(3, rc::gen::elementOf(prefixes));
    RC_ASSERT(reads_the_same(join(chosen, ""), crlf ? "\r\n" : "\n"));
  });
}

TEST(JobLog, SplitsTheOutputOfGhRunView) {
  JobLog log;
  log.feed(
      "amd\tUNKNOWN STEP\t2026-10-27T08:15:02.1Z Accuracy: 0.100\ncuda\tTest\t2026-10-27T08:15:02.1Z "
      "Accuracy: 0.900\n");
  const std::vector<CiJob> jobs = log.finish({});
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[1].config, "cuda");
  EXPECT_EQ(jobs[1].tests.at(0).accuracy, 0.9);
  EXPECT_NE(jobs[0].id, jobs[1].id);
}

TEST(JobLog, AnyMixOfLinesReadsTheSameInPiecesOfAnySize) {
  Strings parts = split(kSuiteLog + merge_line(kBaseHash), '\n');
  parts.insert(parts.end(), {"\r",
                             "\t",
                             "\x1b[",
                             "\x1b_bk;",
                             "\xEF\xBB\xBF",
                             "2026-10-27T08:15:02",
                             "Z",
                             "✓ PASSED:",
                             "|",
                             "=== FAILURES ===",
                             "t/test_p.py::test_a",
                             " PASSED",
                             "t/test_p.py .F",
                             "FAILED t/test_p.py::a[",
                             "1 passed in 1.0s",
                             "___ a ___",
                             "Ran 2 tests in 1s",
                             "FAIL: a (b)",
                             "test_a (b) ... ",
                             "ok",
                             "##[group]Run ",
                             "[command]git log -1 --format=%H"});
  EXPECT_PROPERTY([&](const std::vector<std::pair<uint8_t, uint8_t>>& picks, uint8_t piece) {
    std::string text;
    for (const auto& [pick, end] : picks) text += parts[pick % parts.size()] + (end % 4 == 0 ? "" : "\n");
    RC_ASSERT(read_job_log(text) == read_job_log(text, piece + 1));
  });
}

}  // namespace
}  // namespace evalbisect
