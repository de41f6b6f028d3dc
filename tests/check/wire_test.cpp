#include "check/wire.h"

#include <gtest/gtest.h>

#include "base/hash.h"
#include "check/fingerprint/fingerprint.h"
#include "check/fingerprint/fingerprint_prompts.h"
#include "stats/drift.h"

namespace evalbisect {
namespace {

std::string reading(const std::string& body, int status = 200) {
  const auto result = read_reply({.status = status, .body = body}, 256);
  const auto* error = std::get_if<RequestError>(&result);
  return error != nullptr ? "failed: " + error->kind : "text: " + std::get<Reply>(result).text;
}

TEST(Wire, ReadsRepliesInTheShapesOfVllmAndSglang) {
  EXPECT_EQ(
      reading(R"({"id":"cmpl-1","choices":[{"index":0,"text":" Six.","logprobs":null,"finish_reason":"length",
                       "stop_reason":null}],"usage":{"completion_tokens":256,"prompt_tokens_details":{}},
                       "kv_transfer_params":null})"),
      "text:  Six.");
  EXPECT_EQ(reading(R"({"choices":[{"message":{"role":"assistant","content":"Six.","reasoning_content":null},
                       "finish_reason":"stop","matched_stop":2}],"usage":{"prompt_tokens_details":null}})"),
            "text: Six.");
  EXPECT_EQ(reading(R"({"text":" Six.","meta_info":{"finish_reason":{"type":"stop","matched":2}}})"),
            "text:  Six.");
  EXPECT_EQ(reading(R"({"error":{"message":"Too long.","type":"BadRequestError","code":400}})"),
            "failed: bad_body");
  EXPECT_EQ(reading(R"({"object":"error","message":"Too long.","param":null,"code":400})", 400),
            "failed: status");
}

TEST(Wire, TellsAnEmptyReplyFromAFailure) {
  EXPECT_EQ(reading(R"({"choices":[{"text":"","finish_reason":"stop"}]})"), "text: ");
  EXPECT_EQ(reading(R"({"choices":[{"message":{"content":null},"finish_reason":"length"}]})"),
            "failed: aborted");
  EXPECT_EQ(
      reading(R"({"choices":[{"text":"","finish_reason":"length"}],"usage":{"completion_tokens":256}})"),
      "text: ");
  EXPECT_EQ(reading(R"({"text":"So","meta_info":{"finish_reason":{"type":"abort"}}})"), "failed: aborted");
  for (const char* body :
       {"", "[]", "7", R"({"choices":[]})", R"({"choices":[{}]})", R"({"choices":[{"text":7}]})", "<html>"}) {
    EXPECT_EQ(reading(body), "failed: bad_body") << body;
  }
}

TEST(Wire, AcceptsAUrlAsPeoplePasteIt) {
  for (const char* url : {"h:1", "http://h:1/", "http://h:1/v1", "http://h:1/v1/chat/completions"})
    EXPECT_EQ(server_url(url), "http://h:1");
  EXPECT_EQ(server_url("https://h/team/a/v1/"), "https://h/team/a");
  EXPECT_THROW(server_url("file:///etc/passwd"), InputError);
}

TEST(FingerprintPrompts, CannotChangeWithoutTheirVersion) {
  EXPECT_EQ(std::pair(kFingerprintVersion, sha256(join(fingerprint_prompts(), "\n")).substr(0, 16)),
            std::pair(1, std::string("de32fceb391b2ae5")));
}

TEST(FingerprintOdds, ANullLogprobIsVeryUnlikely) {
  const auto steps = read_token_odds(Json::parse(
      R"({"choices":[{"logprobs":{"tokens":["a"],"token_logprobs":[null],"top_logprobs":[null]}}]})"));
  EXPECT_EQ(steps.at(0).top.at("a"), -30);
}

TEST(FingerprintDrift, StopsAtTheFirstTokenThatDiffersAndNeedsTheSamePrompts) {
  const TokenOdds near_tie{"a", {{"a", -0.7}, {"b", -0.701}}};
  const TokenOdds flipped{"b", {{"a", -0.701}, {"b", -0.7}}};
  const Fingerprint healthy{1, "completions", {{near_tie, {"x", {{"x", -0.1}, {"y", -9}}}}}};
  Fingerprint candidate{1, "completions", {{flipped, {"y", {{"x", -9}, {"y", -0.1}}}}}};
  EXPECT_FALSE(measure_drift(candidate, {&healthy, 1})->drifted);
  candidate.alone[0][0] = near_tie;
  EXPECT_TRUE(measure_drift(candidate, {&healthy, 1})->drifted);
  candidate.version = 2;
  EXPECT_FALSE(measure_drift(candidate, {&healthy, 1}));
}

}  // namespace
}  // namespace evalbisect
