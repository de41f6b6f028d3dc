#pragma once

#include <string>

namespace evalbisect {

struct RouterOptions {
  std::string host = "127.0.0.1";
  int port = 0;
  std::string prefill_url, decode_url;
  std::string slot_dir;
};

// Serves two llama.cpp servers as one OpenAI-style endpoint, until a signal arrives.
int serve_router(const RouterOptions& options);

}  // namespace evalbisect
