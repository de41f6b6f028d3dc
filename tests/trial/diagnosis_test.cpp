#include <gmock/gmock.h>

#include "recipe/recipe.h"
#include "trial/provenance.h"
#include "trial/stack/counters.h"
#include "trial/stack/log_scanner.h"

namespace evalbisect {
namespace {

const fs::path kSampleLogs = "tests/inputs/logs";

Engine profile(const std::string& entry, const std::string& transfer = "") {
  const TempDir dir;
  write_file(dir.path() / "r.yaml",
             "model: {path: m}\ntopology: {mode: aggregated}\nengine: " + entry + "\ntransfer: " + transfer);
  return load_recipe(dir.path() / "r.yaml", {}).cells[0].engine;
}

struct ExpectedDiagnosis {
  std::string kind, quote;
  bool infrastructure = false;
};

TEST(Diagnosis, EveryLogGetsItsFirstRealError) {
  const std::map<std::string, ExpectedDiagnosis> expected{
      {"sglang-bad-flag", {"bad_flag", "unrecognized arguments: --no-such-flag"}},
      {"sglang-busy-port", {"port_in_use", "address already in use", true}},
      {"sglang-lost-prefill", {"lost_peer", "prefill"}},
      {"sglang-serving", {}},
      {"sglang-missing-library", {"no_device", "libcuda.so.1: cannot open", true}},
      {"sglang-prefill-crash", {"exception", "RuntimeError: Unexpected error from cudaGetDeviceCount"}},
      {"sglang-too-little-memory", {"out_of_memory", "ValueError: Loaded weights leave no GPU memory"}},
      {"sglang-rank-killed", {"exception", "Connection closed by peer"}},
      {"vllm-bad-flag", {"bad_flag", "unrecognized arguments: --no-such-flag"}},
      {"vllm-bad-tp", {"settings_refused", "must be divisible by tensor parallel size (2)"}},
      {"vllm-busy-port", {"port_in_use", "OSError: [Errno 98] Address already in use", true}},
      {"vllm-engine-killed", {"engine_died", "EngineCore_DP0 died unexpectedly"}},
      {"vllm-no-device", {"no_device", "RuntimeError: Failed to infer device type", true}},
      {"vllm-serving", {}},
      {"vllm-too-little-memory", {"out_of_memory", "ValueError: To serve at least one request"}}};
  for (const auto& [name, wanted] : expected) {
    const std::string own = name.substr(0, name.find('-'));
    for (const std::string& engine : {own, std::string("{serve: [wrapper]}")}) {
      LogScanner scanner(profile(engine).log);
      scanner.feed(read_file(kSampleLogs / (own + "-start.log")) + read_file(kSampleLogs / (name + ".log")));
      const auto found = scanner.finding().value_or(LogScanner::Finding{});
      EXPECT_EQ(std::tie(found.signature.kind, found.signature.infrastructure),
                std::tie(wanted.kind, wanted.infrastructure))
          << name << " as " << engine << ": " << found.line;
      EXPECT_THAT(found.line, testing::HasSubstr(wanted.quote)) << name;
      if (wanted.kind.empty()) {
        EXPECT_FALSE(scanner.saw_fatal_error()) << name;
      }
    }
  }
}

TEST(Diagnosis, AnErrorThatTheServerSurvivedIsNotBlamed) {
  LogScanner scanner(profile("vllm").log);
  scanner.feed("Traceback (most recent call last):\nImportError: optional\n");
  scanner.clear_errors();
  scanner.feed("serving\nterminate called after throwing an instance of 'x'");
  EXPECT_EQ(scanner.diagnosis().line, "terminate called after throwing an instance of 'x'");
}

Plan one_of_each() {
  return {{{"prefill", Service::Kind::kPrefill, "prefill"}, {"decode", Service::Kind::kDecode, "decode"}}};
}

TEST(TransferProofs, ReadEachEnginesCounters) {
  using State = TransferCheck::State;
  const auto counters = [](const char* file) { return parse_counters(read_file(kSampleLogs / file)); };
  const CounterSnapshot start{{"prefill", {}}, {"decode", {}}};
  const CounterSnapshot vllm{{"decode", counters("vllm-decode.metrics")}};
  EXPECT_EQ(check_transfer(profile("vllm", "nixl"), one_of_each(), start, vllm, 5).state, State::kVerified);
  EXPECT_EQ(check_transfer(profile("vllm", "nixl"), one_of_each(), start, {}, 5).state, State::kUnknown);
  const Engine sglang = profile("sglang", "mooncake");
  EXPECT_EQ(check_transfer(sglang, one_of_each(), start, {{"prefill", counters("sglang-prefill.metrics")}}, 5)
                .state,
            State::kVerified);
  const CounterSnapshot standing{{"prefill", counters("sglang-prefill.metrics")}};
  EXPECT_EQ(check_transfer(sglang, one_of_each(), standing, standing, 5).state, State::kMissing);
  // Decode's counters lack the histogram, as those of an older release do, and that proves nothing.
  EXPECT_EQ(
      check_transfer(sglang, one_of_each(), start, {{"prefill", counters("sglang-decode.metrics")}}, 5).state,
      State::kUnknown);
}

TEST(TransferProof, DoesNotAskForTokensThatDecodeHadItself) {
  const auto state = [](double transferred, double cached) {
    const CounterValues values{{"vllm:prompt_tokens_total", 4360},
                               {"vllm:external_prefix_cache_queries_total", 4360},
                               {"vllm:external_prefix_cache_hits_total", transferred},
                               {"vllm:prefix_cache_hits_total", cached}};
    return check_transfer(profile("vllm", "nixl"), one_of_each(), {{"decode", {}}}, {{"decode", values}}, 4)
        .state;
  };
  EXPECT_EQ(state(2952, 1408), TransferCheck::State::kVerified);
  EXPECT_EQ(state(2952, 0), TransferCheck::State::kMissing);
  EXPECT_EQ(state(0, 1408), TransferCheck::State::kMissing);
}

TEST(TransferProof, TakesAnAbsentCounterForZeroOnlyWhereTheProfileSaysSo) {
  const auto state = [](const std::string& starts_absent, const CounterValues& values) {
    const Engine engine = profile(
        "{serve: [s], transfer_proof: [{role: decode, counter: moved, starts_absent: " + starts_absent +
        "}]}");
    return check_transfer(engine, one_of_each(), {{"decode", {}}}, {{"decode", values}}, 4).state;
  };
  EXPECT_EQ(state("false", {{"other", 1}}), TransferCheck::State::kUnknown);
  EXPECT_EQ(state("true", {{"other", 1}}), TransferCheck::State::kMissing);
  EXPECT_EQ(state("true", {}), TransferCheck::State::kUnknown);  // It reports no counter at all.
  EXPECT_EQ(state("true", {{"moved", 4}}), TransferCheck::State::kVerified);
}

TEST(BaseCommit, ComesFromATagOrAVersionThatHasOne) {
  const std::string full(40, 'a');
  EXPECT_EQ(commit_in_image("vllm/vllm-openai-rocm:nightly-" + full), full);
  EXPECT_EQ(commit_in_image("lmsysorg/sglang:nightly-dev-cu13-20260815-a5ba081f"), "a5ba081f");
  EXPECT_EQ(commit_in_image("lmsysorg/sglang-rocm:v0.5.17-rocm720-mi35x-20260818"), "");
  EXPECT_EQ(commit_in_image("engine@sha256:" + std::string(64, 'a')), "");
  EXPECT_EQ(commit_in_version("0.9.2rc2.dev2065+g4f43dae12.rocm700"), "4f43dae12");
  EXPECT_EQ(commit_in_version("b1-3c585b3"), "3c585b3");
  EXPECT_EQ(commit_in_version("0.15.0+rocm700"), "");
}

}  // namespace
}  // namespace evalbisect
