#pragma once

#include <atomic>
#include <deque>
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
  explicit HandOff(RouterOptions options);

  RouterReply generate(const std::string& path, const std::string& body, const std::string& authorization);
  RouterReply health(const std::string& authorization);
  RouterReply flush(const std::string& authorization);  // Empties every slot of every server.
  RouterReply ask_decode(const std::string& path, const std::string& authorization);
  std::string metrics() const;  // In Prometheus's text format.

 private:
  struct Side {
    std::string role, url;
    SlotPool slots;
    std::atomic<size_t> recomputed = 0;
  };
  class Session;

  void count_transfer(Side& decode, const Json& saved, const Json& reply);

  RouterOptions options_;
  std::deque<Side> sides_;  // The prefill servers, then the decode servers.
  std::atomic<size_t> turns_ = 0, requests_ = 0, transferred_ = 0;
};

}  // namespace evalbisect
