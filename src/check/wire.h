#pragma once

#include <string>
#include <variant>

#include "base/http.h"
#include "model/answer.h"
#include "model/questions.h"

// Requests and replies as they travel.
namespace evalbisect {

// The server that questions go to.
struct Endpoint {
  std::string url;  // Without a path such as /v1.
  std::string model;
  bool routed = false;  // Some routers refuse a request that names no model, so every request then names it.
};

// Accepts what users paste: with or without a scheme, a final slash, /v1 or a whole route. Throws InputError.
std::string server_url(const std::string& text);

// The header for the API key, if there is one.
Strings auth_headers(const Questions& settings);

// The first model that a server lists; empty if it lists none.
std::string served_model(const std::string& url, const Strings& headers);

// A POST to the route of the settings' API.
HttpRequest api_request(const Questions& settings, const Endpoint& endpoint, std::string body);

// The body is, byte for byte, what the protocol's own tool sends for `prompt`.
HttpRequest generation_request(const Questions& settings, const Endpoint& endpoint, const Json& prompt);

// Asks for a few tokens, to show that the stack generates. Each `variant` has a prompt of its own.
inline constexpr int kTokensOfAProbe = 4;  // More than one, or decode would have nothing to do.
HttpRequest probe_request(Questions settings, const Endpoint& endpoint, int variant = 0);

// A prompt of the right shape for the settings' API.
Json plain_prompt(const Questions& settings, const std::string& text);

struct RequestError {
  std::string kind;  // As in FailedRequest.
  std::string message;
  bool retryable = true;  // False for a refusal that would only repeat.
};

// Tells a reply, even an empty one, from a request that failed. `budget` is the request's, in tokens.
std::variant<Reply, RequestError> read_reply(const HttpResponse& response, int budget);

// The most tokens that generation_request() asks for.
int token_budget(const Questions& settings);

// As Python's json.dumps() writes it by default.
std::string python_json(const Json& value, bool ascii = true);

}  // namespace evalbisect
