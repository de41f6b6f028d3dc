#include "cli/commands.h"
#include "cli/run_output.h"
#include "recipe/recipe.h"
#include "recipe/starter.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

// Each is a short way to set a key of a recipe, so both are checked by the same code.
struct EvalFlag {
  const char *name, *value, *key, *help;
};

constexpr auto kEvalFlags = std::to_array<EvalFlag>({
    {"--model", "NAME", "eval.model", "The name in requests (default: the server's first)"},
    {"--protocol", "NAME", "eval.protocol",
     "lm-eval (default), lm-eval-chat, sglang-few-shot, sglang-chat or vllm"},
    {"--dataset", "NAME|FILE", "eval.dataset", "gsm8k (default), smoke, needle, or a file of questions"},
    {"--limit", "N", "eval.limit", "Score only the first N questions"},
    {"--concurrency", "N", "eval.concurrency", "Requests in flight (default: 64)"},
    {"--min-accuracy", "X", "gate.min_accuracy", "Fail below this accuracy, from 0 to 1; a tie passes"},
    {"--metric", "NAME", "gate.metric", "How an answer is read (default: the protocol's)"},
    {"--shots", "N", "eval.shots", "Examples in each prompt (default: 5)"},
    {"--max-tokens", "N", "eval.max_tokens", "The longest reply (default: the protocol's)"},
    {"--temperature", "X", "eval.temperature", "For sampling (default: 0)"},
    {"--top-p", "X", "eval.top_p", "For nucleus sampling"},
    {"--chat-template-kwargs", "JSON", "eval.chat_template_kwargs", "Such as '{\"enable_thinking\": false}'"},
    {"--api-key", "KEY", "eval.api_key", "Prefer $OPENAI_API_KEY, which `ps` does not show"},
    {"--timeout", "TIME", "eval.timeout", "How long one request may take (default: 1h)"},
    {"--retries", "N", "eval.retries", "Retries of a failed request (default: 3)"},
    {"--stall", "TIME", "timeouts.stall", "Give up after this long with no reply (default: 5m)"},
    {"--order", "NAME", "eval.order", "shuffled (default) or dataset"},
    {"--name", "NAME", "name", "The test's name in the history (default: eval)"},
});

struct EvalOptions {
  std::string url, store, repo, commit;
  std::array<std::string, kEvalFlags.size()> values;
  Strings sets, baselines;
  Output output;
};

int evaluate_url(const EvalOptions& options) {
  std::map<std::string, Text> values;
  for (size_t i = 0; i < kEvalFlags.size(); ++i) {
    if (!options.values[i].empty()) values[kEvalFlags[i].key] = {options.values[i], {kEvalFlags[i].name}};
  }
  Experiment experiment = read_options(values, options.sets, {"name", "eval", "gate", "timeouts"});
  if (experiment.gate.min_accept_length) throw InputError({"--set"}, "only `run` can read the accept length");
  experiment.pins = {options.repo, options.commit};
  const Store store(options.store);
  return print_run(evaluate_remote(options.url, experiment, find_runs(store, options.baselines), store),
                   options.output);
}

}  // namespace

void add_eval_command(Arguments top) {
  const auto options = std::make_shared<EvalOptions>();
  Arguments command = top.command("eval", "Score a server that is already running");
  command.option("--url", "URL", options->url, "The server or router").required();
  for (size_t i = 0; i < kEvalFlags.size(); ++i) {
    command.option(kEvalFlags[i].name, kEvalFlags[i].value, options->values[i], kEvalFlags[i].help)
        .sets_key(kEvalFlags[i].key)
        .suggests(key_choices(kEvalFlags[i].key));
  }
  command.option("--set", "KEY=VALUE", options->sets, "Any other eval.* or gate.* key of a recipe")
      .option("--baseline", "RUN", options->baselines, "Use this run as the baseline")
      .option("--commit", "REV", options->commit, "The server's commit, for the history")
      .option("--repo", "DIR", options->repo, "Where to look up --commit");
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect eval --url http://127.0.0.1:8000 --limit 250 --min-accuracy 0.9");
  command.action([options] { return evaluate_url(*options); });
}

}  // namespace evalbisect
