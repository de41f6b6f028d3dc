#include "cli/commands.h"
#include "cli/run_output.h"
#include "recipe/recipe.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

// Each is a short way to set a key of a recipe, so both are checked by the same code.
struct EvalFlag {
  const char *name, *value, *key, *help;
};

constexpr auto kEvalFlags = std::to_array<EvalFlag>({
    {"--model", "NAME", "eval.model", "The model to ask for (default: the first that the server lists)"},
    {"--protocol", "NAME", "eval.protocol",
     "lm-eval (default), lm-eval-chat, sglang-few-shot, sglang-chat or vllm"},
    {"--dataset", "NAME|FILE", "eval.dataset",
     "gsm8k (default), smoke, or JSON Lines with question and answer"},
    {"--limit", "N", "eval.limit", "Score only the first N questions"},
    {"--concurrency", "N", "eval.concurrency", "Requests in flight (default: 64)"},
    {"--min-accuracy", "X", "gate.min_accuracy", "Fail below this accuracy, from 0 to 1; a tie passes"},
    {"--metric", "NAME", "gate.metric", "The metric behind accuracy (default: the protocol's)"},
    {"--shots", "N", "eval.shots", "Examples in each prompt (default: 5)"},
    {"--max-tokens", "N", "eval.max_tokens", "The token budget of a reply (default: the protocol's)"},
    {"--temperature", "X", "eval.temperature", "Default: 0"},
    {"--top-p", "X", "eval.top_p", "Default: not sent"},
    {"--chat-template-kwargs", "JSON", "eval.chat_template_kwargs", "Such as '{\"enable_thinking\": false}'"},
    {"--api-key", "KEY", "eval.api_key", "Default: $OPENAI_API_KEY, which other users cannot see in `ps`"},
    {"--timeout", "TIME", "eval.timeout", "For one request (default: 1h)"},
    {"--retries", "N", "eval.retries", "After a request's first failure (default: 3)"},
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
  Arguments command = top.command("eval", "Score a server that is already up");
  command.option("--url", "URL", options->url, "The server or router (required)").required();
  for (size_t i = 0; i < kEvalFlags.size(); ++i) {
    command.option(kEvalFlags[i].name, kEvalFlags[i].value, options->values[i], kEvalFlags[i].help);
  }
  command.option("--set", "KEY=VALUE", options->sets, "Any other eval.* or gate.* key of a recipe")
      .option("--baseline", "RUN", options->baselines,
              "Compare with this run, question by question; may be repeated")
      .option("--commit", "REV", options->commit,
              "The commit that the server was built from, for the history")
      .option("--repo", "DIR", options->repo, "The repository in which to look up --commit");
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect eval --url http://127.0.0.1:8000 --limit 250 --min-accuracy 0.9");
  command.action([options] { return evaluate_url(*options); });
}

}  // namespace evalbisect
