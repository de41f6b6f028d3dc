#include "recipe/paste/server.h"

#include <fmt/format.h>

#include "base/environment.h"
#include "base/secrets.h"
#include "model/service.h"
#include "recipe/edit/rewrite.h"

namespace evalbisect {
namespace {

struct PastedDialect {
  std::string engine, protocol;
  Strings launchers;                                   // The last words of a command's start.
  Strings model;                                       // The spellings of the model's flag.
  std::vector<std::pair<std::string, Strings>> sizes;  // The recipe's key for a flag.
};

const std::vector<PastedDialect>& pasted_dialects() {
  static const std::vector<PastedDialect> dialects{
      {"vllm",
       "lm-eval",
       {"vllm serve", "-m vllm.entrypoints.openai.api_server", "-m vllm.entrypoints.cli.main serve"},
       {"--model"},
       {{"tp", {"--tensor-parallel-size", "-tp"}},
        {"dcp", {"--decode-context-parallel-size", "-dcp"}},
        {"dp", {"--data-parallel-size", "-dp"}},
        {"pp", {"--pipeline-parallel-size", "-pp"}},
        {"nodes", {"--nnodes"}},
        {"block_size", {"--block-size"}}}},
      {"sglang",
       "sglang-few-shot",
       {"-m sglang.launch_server", "sglang serve"},
       {"--model-path", "--model"},
       {{"tp", {"--tp-size", "--tp", "--tensor-parallel-size"}},
        {"dcp", {"--dcp-size", "--dcp"}},
        {"dp", {"--dp-size", "--dp", "--data-parallel-size"}},
        {"ep", {"--ep-size", "--ep", "--expert-parallel-size"}},
        {"pp", {"--pp-size", "--pipeline-parallel-size"}},
        {"nodes", {"--nnodes"}},
        {"block_size", {"--page-size"}}}},
      {"llama.cpp", "lm-eval", {"llama-server"}, {"-m", "--model"}, {}}};
  return dialects;
}

void hide_secret_flags(Strings& words) {
  Strings plain = words;  // "${HF_TOKEN}" names a secret, and is not one.
  std::ranges::replace_if(plain, [](const std::string& word) { return contains(word, "${"); }, "");
  register_settings(plain);
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string word = words[at];
    const size_t equals = word.find('=');
    if (!is_flag(word)) continue;
    if (equals != std::string::npos) {
      words[at] = word.substr(0, equals + 1) + hide_secret(word.substr(0, equals), word.substr(equals + 1));
    } else if (at + 1 < words.size() && !is_flag(words[at + 1])) {
      words[at + 1] = hide_secret(word, words[at + 1]);
      for (size_t n = 2; takes_several_secrets(word) && at + n < words.size() && !is_flag(words[at + n]); ++n)
        words[at + n] = hide_secret(fmt::format("{}_{}", secret_variable(word), n), words[at + n]);
    }
  }
}

// What comes before the launcher stays, since it may be `uv run` or a path into an environment.
void take_model(PastedServer& server, const PastedDialect& dialect, size_t start) {
  PastedCommand& command = server.command;
  Strings& words = command.words;
  server.serve.assign(words.begin(), words.begin() + static_cast<ptrdiff_t>(start));
  words.erase(words.begin(), words.begin() + static_cast<ptrdiff_t>(start));
  if (std::ranges::find_first_of(
          server.serve, Strings{"docker", "podman", "sudo", "ssh", "srun", "kubectl"}) != server.serve.end())
    command.refuse(
        "paste only the server's own command, or a whole `docker run`; --set runner.KEY=... says where it "
        "runs");
  const bool positional = server.serve.back() == "serve" && !words.empty() && !is_flag(words[0]);
  std::string flag = dialect.model[0];
  if (positional) {
    server.model = words[0];
    words.erase(words.begin());
  } else if (const auto hub = command.take({"-hf", "--hf-repo"})) {
    std::tie(flag, server.model) = std::pair("-hf", *hub);
  } else {
    server.model = command.take(dialect.model).value_or("");
  }
  if (server.model.empty()) command.refuse("it names no model");
  if (!positional && server.serve != Strings{"vllm", "serve"}) server.serve.push_back(flag);
  server.serve.insert(server.serve.end(), {"${MODEL_PATH}", "--host", "${HOST}", "--port", "${PORT}"});
  if (dialect.engine == "llama.cpp") server.serve.emplace_back("--metrics");
}

void take_sizes(PastedServer& server, const PastedDialect& dialect) {
  PastedCommand& command = server.command;
  for (const auto& [key, spellings] : dialect.sizes) {
    const auto use = find_flag(command.words, spellings);
    // A size that only the environment knows stays a flag.
    if (!use || (key != "block_size" && key != "nodes" && contains(use->value, "${"))) continue;
    const std::string text = command.take(spellings).value_or("");
    (key == "block_size" ? server.block_size : server.sizes[key]) =
        parse_int(text) ? Json(*parse_int(text)) : Json(text);
  }
  if (server.sizes.contains("nodes")) {
    server.node = static_cast<int>(parse_int(command.take({"--node-rank"}).value_or("0")).value_or(0));
    command.take_all({"--master-addr", "--master-port", "--dist-init-addr", "--nccl-init-addr", "--headless",
                      "--data-parallel-address", "--data-parallel-rpc-port"});
  }
  if (find_flag(command.words, {"--headless"}))
    command.refuse("a worker on several nodes is read only from --nnodes and --node-rank");
}

void read_role(PastedServer& server) {
  PastedCommand& command = server.command;
  if (const auto mode = command.take({"--disaggregation-mode"}); mode && *mode != "null") {
    if (*mode != "prefill" && *mode != "decode")
      command.refuse("--disaggregation-mode must be prefill or decode");
    server.role = *mode;
    server.transfer = command.take({"--disaggregation-transfer-backend"}).value_or("mooncake");
  }
  const auto config = find_flag(command.words, {"--kv-transfer-config"});
  if (!config) return;
  server.connector = parse_json(config->value, command.where);
  const std::string role = json_string(server.connector, "kv_role");
  server.role = role == "kv_producer" ? "prefill" : role == "kv_consumer" ? "decode" : "";
  server.transfer = lower(replace_all(json_string(server.connector, "kv_connector"), "Connector", ""));
}

}  // namespace

std::optional<PastedServer> read_pasted_server(PastedCommand command) {
  if (command.words[0] == "sglang.launch_server")
    command.words.insert(command.words.begin(), {"python3", "-m"});
  for (const PastedDialect& dialect : pasted_dialects()) {
    for (const std::string& launcher : dialect.launchers) {
      const size_t start = command.find_start(launcher);
      if (start == 0) continue;
      PastedServer server{std::move(command), dialect.engine, dialect.protocol};
      hide_secret_flags(server.command.words);
      take_model(server, dialect, start);
      take_sizes(server, dialect);
      server.host = server.command.take({"--host"}).value_or("");
      server.port = server.command.take({"--port"}).value_or("");
      read_role(server);
      return server;
    }
  }
  return std::nullopt;
}

void forget_addresses(PastedServer& server) {
  PastedCommand& command = server.command;
  command.take_all({"--disaggregation-bootstrap-port", "--base-gpu-id", "--nccl-port", "--dist-init-addr"});
  for (const char* name : {"VLLM_HOST_IP", "SGLANG_HOST_IP", "VLLM_NIXL_SIDE_CHANNEL_HOST",
                           "VLLM_NIXL_SIDE_CHANNEL_PORT", "VLLM_MOONCAKE_BOOTSTRAP_PORT",
                           "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"})
    command.env.erase(name);
  if (server.role.empty() || !server.connector.is_object()) return;
  command.take({"--kv-transfer-config"});
  server.connector.erase("engine_id");  // Each worker needs its own, and makes one up.
  const Environment ours{{"proxy_ip", "${ROUTER_HOST}"},
                         {"proxy_ping_port", "${ROUTER_DISCOVERY_PORT}"},
                         {"http_port", "${PORT}"},
                         {"handshake_port", "${HANDSHAKE_PORT}"},
                         {"notify_port", "${NOTIFY_PORT}"}};
  Json& extra = server.connector["kv_connector_extra_config"];
  if (extra.is_object()) extra.erase("host_ip");
  for (const auto& [key, value] :
       server.transfer == "moriio" && (extra.is_object() || extra.is_null()) ? ours : Environment())
    extra[key] = value;
  if (extra.is_null()) server.connector.erase("kv_connector_extra_config");
}

}  // namespace evalbisect
