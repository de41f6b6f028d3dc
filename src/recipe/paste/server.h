#pragma once

#include "recipe/paste/shell.h"

namespace evalbisect {

// A pasted server, with what a recipe has keys for taken out of its words.
struct PastedServer {
  PastedCommand command;
  std::string engine, protocol, model;
  Strings serve;  // For the engine's profile.
  std::string host, port;
  Json sizes = Json::object();  // For `topology`.
  Json block_size;
  int node = 0;
  std::string role;  // "prefill" or "decode", if it says so.
  std::string transfer;
  Json connector;  // vLLM's --kv-transfer-config, if it is one that moves the cache between servers.
};

// Nothing if the command starts no engine that is known. Throws InputError.
std::optional<PastedServer> read_pasted_server(PastedCommand command);

// Takes out what ties a server to its peers on the reporter's machines, for evalbisect to fill in.
void forget_addresses(PastedServer& server);

}  // namespace evalbisect
