#include "check/fingerprint/fingerprint.h"

#include <fmt/format.h>

#include "base/progress.h"
#include "check/fingerprint/fingerprint_prompts.h"

namespace evalbisect {
namespace {

constexpr int kTokensPerPrompt =
    4;  // The first comes from prefill; more than four were found to add nothing.
constexpr int kTopTokens = 5;
constexpr double kLowestLogprob = -30;  // Also stands for the null that engines write for -inf and NaN.

double logprob_of(const Json& value) {
  return value.is_number() ? std::clamp(value.get<double>(), kLowestLogprob, 0.0) : kLowestLogprob;
}

// Pieces of one character can all print alike; the likeliest stands for them.
void add_odds(TokenOdds& odds, const std::string& token, const Json& logprob) {
  double& kept = odds.top.try_emplace(token, kLowestLogprob).first->second;
  kept = std::max(kept, logprob_of(logprob));
}

TokenOdds chat_step(const Json& step) {
  TokenOdds odds{json_string(step, "token")};
  for (const Json& other : json_at(step, "top_logprobs"))
    add_odds(odds, json_string(other, "token"), json_at(other, "logprob"));
  add_odds(odds, odds.token, json_at(step, "logprob"));
  return odds;
}

TokenOdds completion_step(const Json& logprobs, const std::string& step) {
  TokenOdds odds{json_string(logprobs, "tokens." + step)};
  for (const auto& [token, logprob] : json_at(logprobs, "top_logprobs." + step).items())
    add_odds(odds, token, logprob);
  add_odds(odds, odds.token, json_at(logprobs, "token_logprobs." + step));
  return odds;
}

// Each entry is [logprob, token id, text].
TokenOdds native_step(const Json& meta, const std::string& step) {
  const Json& chosen = json_at(meta, "output_token_logprobs." + step);
  TokenOdds odds{dump_json(json_at(chosen, "1"))};
  for (const Json& other : json_at(meta, "output_top_logprobs." + step))
    add_odds(odds, dump_json(json_at(other, "1")), json_at(other, "0"));
  add_odds(odds, odds.token, json_at(chosen, "0"));
  return odds;
}

HttpRequest fingerprint_request(const Questions& settings, const Endpoint& endpoint,
                                const std::string& prompt) {
  Json body{{"model", endpoint.model}, {"max_tokens", kTokensPerPrompt}, {"temperature", 0}};
  if (settings.api == "completions") {
    body.update({{"prompt", prompt}, {"logprobs", kTopTokens}});
  } else if (settings.api == "chat") {
    body.update(
        {{"messages", plain_prompt(settings, prompt)}, {"logprobs", true}, {"top_logprobs", kTopTokens}});
  } else {
    body = {{"text", prompt},
            {"sampling_params", {{"max_new_tokens", kTokensPerPrompt}, {"temperature", 0}}},
            {"return_logprob", true},
            {"top_logprobs_num", kTopTokens}};
  }
  return api_request(settings, endpoint, dump_json(body));
}

}  // namespace

std::vector<TokenOdds> read_token_odds(const Json& reply) {
  const Json& logprobs = json_at(reply, "choices.0.logprobs");
  const Json& meta = json_at(reply, "meta_info");
  std::vector<TokenOdds> steps;
  for (int index = 0; index < kTokensPerPrompt; ++index) {
    const std::string step = std::to_string(index);
    if (const Json& content = json_at(logprobs, "content." + step); content.is_object()) {
      steps.push_back(chat_step(content));
    } else if (json_at(logprobs, "tokens." + step).is_string()) {
      steps.push_back(completion_step(logprobs, step));
    } else if (json_at(meta, "output_token_logprobs." + step).is_array()) {
      steps.push_back(native_step(meta, step));
    }
  }
  return steps;
}

FingerprintTaker::FingerprintTaker(const Questions& settings, Endpoint endpoint, double stall,
                                   ServerWatch& servers)
    : settings_(settings),
      exam_api_(settings.api),
      endpoint_(std::move(endpoint)),
      stall_(stall),
      servers_(servers) {}

FingerprintPass FingerprintTaker::ask(size_t first, size_t count, int concurrency) {
  FingerprintPass pass(count);
  int failures = 0;
  const auto request = [&](size_t index) {
    return fingerprint_request(settings_, endpoint_, fingerprint_prompts()[first + index]);
  };
  const auto deliver = [&](const Delivery& delivery) {
    show_status(fmt::format("Taking the fingerprint: {}", count_of(replies_, "reply", "replies")));
    if (const auto* error = std::get_if<RequestError>(&delivery.result)) {
      last_error_ = error->message;
      return ++failures < 6;  // The questions will show what is wrong with such a server.
    }
    ++replies_;
    pass[delivery.index] = read_token_odds(try_parse_json(delivery.body).value_or(Json()));
    return true;
  };
  send_requests(
      {count, request, deliver, concurrency, std::min(settings_.retries, 1), stall_, kTokensPerPrompt},
      servers_);
  return pass;
}

std::optional<Fingerprint> FingerprintTaker::take() {
  // Completions if the server has them, whatever the exam uses: a chat template would only dilute the
  // prompts.
  settings_.api = "completions";
  FingerprintPass pass = ask(0, 1, 1);
  if (pass[0].empty() && exam_api_ != settings_.api) {
    settings_.api = exam_api_;
    pass = ask(0, 1, 1);
  }
  if (pass[0].empty()) return std::nullopt;
  std::ranges::move(ask(1, fingerprint_prompts().size() - 1, 1), std::back_inserter(pass));
  return Fingerprint{kFingerprintVersion, settings_.api, std::move(pass)};
}

void FingerprintTaker::repeat(Fingerprint& fingerprint) {
  const size_t count = fingerprint_prompts().size();
  fingerprint.together = ask(0, count, std::clamp(settings_.concurrency, 2, static_cast<int>(count)));
}

}  // namespace evalbisect
