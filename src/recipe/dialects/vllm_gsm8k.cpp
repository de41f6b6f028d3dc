#include <fmt/format.h>

#include "recipe/dialects/readers.h"
#include "recipe/dialects/translation.h"

namespace evalbisect {
namespace {

constexpr double kVllmTolerance = 0.08;
constexpr const char* kVllmConnections = "100";  // Its client's limit, where a config sets none.

// The parallel sizes move from the flags into `topology`, where GPUs are counted and --set can change them.
void translate_server_args(Translation& out, const Position& file) {
  const Node& server_args = out.take("server_args");
  std::vector<Node> words = shell_words(server_args);
  if (server_args) {
    out.decline("max_model_len", "beside 'server_args', vLLM's test ignores it too");
  } else {
    const Node& length = out.take("max_model_len");
    words = shell_words(Node::scalar("--enforce-eager --max-model-len", file));
    words.push_back(length ? literal(length) : Node::scalar("4096", file));
  }
  out.set("topology.tp", lift_flag(words, {"--tensor-parallel-size", "-tp"}));
  out.set("topology.dp", lift_flag(words, {"--data-parallel-size", "-dp"}));
  out.set("topology.dcp", lift_flag(words, {"--decode-context-parallel-size", "-dcp"}));
  out.set("topology.pp", lift_flag(words, {"--pipeline-parallel-size", "-pp"}));
  out.set("topology.pcp", lift_flag(words, {"--prefill-context-parallel-size", "-pcp"}));
  out.set("topology.ep", lift_flag(words, {"--enable-expert-parallel", "-ep"}, false));
  if (lift_flag(words, {"--port"}) || lift_flag(words, {"--seed"}))
    server_args.fail("'server_args' may set neither --port nor --seed");
  out.add_words("flags", words);
  out.add_words("flags",
                shell_words(Node::scalar("--trust-remote-code --disable-uvicorn-access-log --seed 0", file)));
}

void translate_vllm_eval(Translation& out, const Position& file, const std::string& vendor) {
  out.set("eval.protocol", Node::scalar("vllm", file));
  out.set("eval.limit", out.take_required("num_questions"));
  out.set("eval.shots", out.take_required("num_fewshot"));
  for (const char* key : {"max_tokens", "temperature", "seed"})
    out.set(std::string("eval.") + key, out.take(key));
  if (const Node& chat = out.take("use_chat_completions"); chat.boolean())
    out.set("eval.api", Node::scalar("chat", chat.where));
  out.set("eval.answer_prefix", out.take("gen_prefix"));
  out.set("eval.concurrency", Node::scalar(kVllmConnections, file));
  out.set("eval.concurrency", out.take("max_concurrency"));
  out.set("eval.timeout", Node::scalar("600", file));
  out.set("eval.timeout", out.take("request_timeout_seconds"));
  if (const Node& on_rocm = out.take("rocm_request_timeout_seconds"); vendor == "amd")
    out.set("eval.timeout", on_rocm);

  // Its "threshold" is the expected score.
  const Node& expected = out.take_required("accuracy_threshold");
  const double floor = *expected.number(0, 1) - out.take("tolerance").number(0, 1).value_or(kVllmTolerance);
  out.set("gate.min_accuracy", Node::scalar(fmt::format("{:.6g}", std::max(0.0, floor)), expected.where));
  out.set("gate.min_accept_length", out.take("min_acceptance_length"));
}

}  // namespace

Node read_vllm_gsm8k_config(const Node& root, const std::string& vendor) {
  Translation out(root);
  const Position launcher{"vLLM's GSM8K test"};
  out.set("model.model", out.take_required("model_name"));
  out.set("model.path", root["model_name"]);
  out.set("engine", Node::scalar("vllm", launcher));
  out.set("topology.mode", Node::scalar("aggregated", root.where));
  translate_server_args(out, launcher);
  translate_vllm_eval(out, launcher, vendor);

  out.set("env.VLLM_WORKER_MULTIPROC_METHOD", Node::scalar("spawn", launcher));
  out.take("env").entries();  // It must be a map.
  out.add_variables("env", root["env"]);
  for (const char* path : {"timeouts.startup", "env.VLLM_ENGINE_READY_TIMEOUT_S"}) {
    out.set(path, Node::scalar("1200", launcher));
    out.set(path, out.take("startup_max_wait_seconds"));
  }
  for (const char* key : {"startup_rpc_checks", "final_rpc_checks"})
    out.decline(key, "no method is called on the workers");
  return out.finish("");
}

}  // namespace evalbisect
