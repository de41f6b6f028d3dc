#pragma once

#include <atomic>
#include <string>

#include "base/json.h"
#include "router/router.h"
#include "router/slot_pool.h"

namespace evalbisect {

struct RouterReply {
  int status = 200;
  std::string body;
};

// Prefill/decode for llama.cpp: prefill computes the prompt and saves its slot to a file, and decode restores
// that file and generates. Safe to call from many threads.
class HandOff {
 public:
  explicit HandOff(RouterOptions options) : options_(std::move(options)) {}

  RouterReply generate(const std::string& path, const std::string& body, const std::string& authorization);
  RouterReply health(const std::string& authorization);
  RouterReply flush(const std::string& authorization);  // Empties every slot of both servers.
  RouterReply ask_decode(const std::string& path, const std::string& authorization);
  std::string metrics() const;  // In Prometheus's text format.

 private:
  struct Side {
    std::string role, url;
    SlotPool slots;
  };
  class Session;

  void count_transfer(const Json& saved, const Json& reply);

  RouterOptions options_;
  Side prefill_{"prefill", options_.prefill_url};
  Side decode_{"decode", options_.decode_url};
  std::atomic<size_t> requests_ = 0, transferred_ = 0, recomputed_ = 0;
};

}  // namespace evalbisect
