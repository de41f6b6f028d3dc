#pragma once

#include <string>
#include <vector>

namespace evalbisect {

struct RouterOptions {
  std::string host = "127.0.0.1";
  int port = 0;
  std::vector<std::string> prefill_urls, decode_urls;
  std::string slot_dir;
};

// Serves llama.cpp's prefill and decode servers as one OpenAI-style endpoint, until a signal arrives.
int serve_router(const RouterOptions& options);

}  // namespace evalbisect
