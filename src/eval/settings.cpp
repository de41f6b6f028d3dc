#include "eval/settings.h"

#include <climits>

#include "base/environment.h"
#include "base/secrets.h"
#include "eval/dataset.h"

namespace evalbisect {
namespace {

constexpr int kMostRows = 10'000'000;

std::string dataset_name(const Node& node, const fs::path& dir, const std::string& fallback) {
  std::string name = node.string(fallback);
  if (is_builtin_dataset(name)) return name;
  // A path given on the command line has no line, and is relative to the caller.
  return fs::absolute(node.where.line > 0 ? dir / name : fs::path(name)).lexically_normal();
}

// A YAML map, or JSON in a string.
Json json_object(const Node& node) {
  Json value = node.is_scalar() ? parse_json(node.text, node.where) : node.to_json();
  if (node && !value.is_object()) node.fail("'" + node.key + "' must be a map");
  return value.empty() ? Json() : value;
}

void read_questions(EvalSettings& settings, const Node& eval, const fs::path& dir) {
  settings.dataset = dataset_name(eval["dataset"], dir, "gsm8k");
  settings.shots_from = dataset_name(eval["shots_from"], dir, "gsm8k-train");
  const bool is_gsm8k = settings.dataset == "gsm8k";
  settings.limit = eval["limit"].integer(0, kMostRows);
  if (!settings.limit && is_gsm8k) settings.limit = settings.protocol->limit;
  for (const Node& row : eval["rows"].items()) settings.rows.push_back(row.integer(0, kMostRows).value_or(0));
  settings.shots = eval["shots"].integer(0, 1000).value_or(is_gsm8k || eval["shots_from"] ? 5 : 0);
  settings.multiturn = eval["multiturn"].boolean(true) && settings.protocol->name == "lm-eval-chat";
  settings.answer_prefix = eval["answer_prefix"].string();
  settings.pad_bytes = eval["pad_bytes"].integer(0, 8 << 20).value_or(0);
}

void read_request(EvalSettings& settings, const Node& eval) {
  const Protocol& protocol = *settings.protocol;
  settings.model = eval["model"].string();
  settings.max_tokens = eval["max_tokens"].integer(1, 1 << 20).value_or(protocol.max_tokens);
  const bool has_no_stop = protocol.tool == Protocol::Tool::kSglangRunEval && settings.api == "chat";
  settings.stop = eval["stop"] ? eval["stop"].strings() : has_no_stop ? Strings{} : protocol.stop;
  settings.temperature = eval["temperature"].number(0, 100).value_or(0);
  settings.top_p = eval["top_p"].number(0, 1);
  settings.top_k = eval["top_k"].integer(-1, INT_MAX);
  settings.seed = eval["seed"] ? eval["seed"].integer(0, INT_MAX) : protocol.seed;
  settings.chat_template_kwargs = json_object(eval["chat_template_kwargs"]);
  if (!settings.chat_template_kwargs.is_null() && settings.api != "chat") {
    eval["chat_template_kwargs"].fail(
        "chat template options need a chat protocol, such as lm-eval-chat or sglang-chat");
  }
  settings.extra_body = json_object(eval["extra_body"]);
  settings.api_key = trim(eval["api_key"].string(env_value("OPENAI_API_KEY")));
  if (settings.api_key.find_first_of("\r\n") != std::string::npos)
    eval["api_key"].fail("the API key has a line break");
  register_settings({{"api_key", settings.api_key},
                     {"body", settings.extra_body},
                     {"template", settings.chat_template_kwargs}});
}

}  // namespace

EvalSettings read_eval_settings(const Node& eval, const fs::path& dir) {
  eval.allow_keys(
      {"protocol",   "api",         "dataset",       "limit",      "rows",    "shots",
       "shots_from", "multiturn",   "answer_prefix", "pad_bytes",  "model",   "max_tokens",
       "stop",       "temperature", "top_p",         "top_k",      "seed",    "chat_template_kwargs",
       "extra_body", "api_key",     "concurrency",   "timeout",    "retries", "allow_failures",
       "order",      "order_seed",  "warm",          "fingerprint"});
  EvalSettings settings{.where = eval.where};
  settings.protocol = &find_protocol(eval["protocol"].one_of(protocol_names(), "lm-eval"));
  settings.api = eval["api"].one_of(settings.protocol->apis, settings.protocol->apis[0]);
  read_questions(settings, eval, dir);
  read_request(settings, eval);
  settings.concurrency = eval["concurrency"].integer(1, 16384).value_or(64);
  settings.timeout = eval["timeout"].seconds(3600);
  settings.retries = eval["retries"].integer(0, 100).value_or(3);
  settings.allow_failures = eval["allow_failures"].integer(0, kMostRows).value_or(0);
  settings.shuffled = eval["order"].one_of({"shuffled", "dataset"}) != "dataset";
  settings.order_seed = eval["order_seed"].integer(0, INT_MAX);
  settings.warm = eval["warm"].boolean();
  settings.fingerprint = eval["fingerprint"].boolean(true);
  return settings;
}

}  // namespace evalbisect
