#pragma once

#include <optional>
#include <string>

#include "check/request_loop.h"
#include "model/fingerprint.h"

namespace evalbisect {

// The log-probabilities in a reply, in any of the shapes that engines use: OpenAI's for completions and for
// chat, and SGLang's own. Empty if there are none.
std::vector<TokenOdds> read_token_odds(const Json& reply);

// Asks the fixed prompts through an endpoint. A prompt that fails, as one beyond the server's context does,
// is left out. Throws what send_requests() throws.
class FingerprintTaker {
 public:
  FingerprintTaker(const Questions& settings, Endpoint endpoint, double stall, ServerWatch& servers);

  // With only `alone` filled in, which is enough to judge it. Nothing if the server gives no
  // log-probabilities.
  std::optional<Fingerprint> take();

  // Fills in `together`, which it needs to serve as a baseline.
  void repeat(Fingerprint& fingerprint);

  const std::string& last_error() const { return last_error_; }
  int replies() const { return replies_; }

 private:
  FingerprintPass ask(size_t first, size_t count, int concurrency);

  Questions settings_;
  std::string exam_api_;
  Endpoint endpoint_;
  double stall_;
  ServerWatch& servers_;
  std::string last_error_;
  int replies_ = 0;
};

}  // namespace evalbisect
