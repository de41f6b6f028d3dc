#include "recipe/paste/client.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

Json number_or_text(const std::string& text) {
  return parse_double(text) ? try_parse_json(text).value_or(text) : Json(text);
}

// lm_eval takes "a=1,b=2", "a=1 b=2" or JSON.
Json key_values(const PastedCommand& command, const std::optional<Strings>& words) {
  const std::string text = join(words.value_or(Strings()), ",");
  if (text.starts_with('{')) return parse_json(text, command.where);
  Json values = Json::object();
  for (const std::string& pair : split(text, ',')) {
    const size_t equals = pair.find('=');
    if (trim(pair).empty()) continue;
    if (equals == std::string::npos) command.refuse(fmt::format("'{}' is not KEY=VALUE", pair));
    values[std::string(trim(pair.substr(0, equals)))] = number_or_text(pair.substr(equals + 1));
  }
  return values;
}

void move_values(const PastedCommand& command, const Json& values,
                 const std::map<std::string, std::string>& keys, Json& eval) {
  static const Pattern ignored(
      "^(?:pretrained|base_url|api_key|auth_token|tokeniz\\w+|trust_remote_code|max_length|do_sample|"
      "batch_size)$");
  for (const auto& item : values.items()) {
    if (keys.contains(item.key())) {
      eval[keys.at(item.key())] = item.value();
    } else if (!ignored.found_in(item.key())) {
      command.refuse(fmt::format(
          "lm_eval's '{}' cannot be honoured; leave it out, and if it matters say it with --set eval.KEY=...",
          item.key()));
    }
  }
}

Json read_lm_eval(PastedCommand& command) {
  const std::string tasks = join(command.take_all({"--tasks", "-t"}).value_or(Strings()), ",");
  if (tasks != "gsm8k") command.refuse(fmt::format("lm_eval's task must be gsm8k, not '{}'", tasks));
  const std::string kind = command.take({"--model", "-M", "-m"}).value_or("hf");
  if (!kind.ends_with("-completions"))
    command.refuse(fmt::format(
        "with --model {}, lm_eval loads the model itself; paste a server's command instead", kind));
  const bool chat = contains(kind, "chat");
  if (command.take_all({"--apply_chat_template"}) && !chat)
    command.refuse("--apply_chat_template needs local-chat-completions, where the server applies it");
  Json eval{{"protocol", chat ? "lm-eval-chat" : "lm-eval"}, {"concurrency", 1}};
  if (const auto turns = command.take_all({"--fewshot_as_multiturn"}))
    eval["multiturn"] = lower(join(*turns, "")) != "false";
  move_values(command, key_values(command, command.take_all({"--model_args", "-a"})),
              {{"model", "model"},
               {"num_concurrent", "concurrency"},
               {"max_retries", "retries"},
               {"timeout", "timeout"},
               {"max_gen_toks", "max_tokens"},
               {"seed", "seed"}},
              eval);
  move_values(command, key_values(command, command.take_all({"--gen_kwargs"})),
              {{"max_gen_toks", "max_tokens"},
               {"max_tokens", "max_tokens"},
               {"temperature", "temperature"},
               {"top_p", "top_p"},
               {"top_k", "top_k"},
               {"until", "stop"}},
              eval);
  // Each of its requests holds a batch of prompts, except in a chat.
  if (const auto batch = parse_int(command.take({"--batch_size", "-b"}).value_or(""));
      batch && !chat && eval["concurrency"].is_number_integer())
    eval["concurrency"] = eval["concurrency"].get<int>() * std::clamp<int64_t>(*batch, 1, 1 << 20);
  return eval;
}

}  // namespace

std::optional<PastedClient> read_pasted_client(PastedCommand command) {
  static const std::vector<std::pair<std::string, std::string>> protocols{
      {"lm_eval run", ""},
      {"lm-eval run", ""},
      {"lm_eval", ""},
      {"lm-eval", ""},
      {"sglang.test.few_shot_gsm8k", "sglang-few-shot"},
      {"few_shot_gsm8k.py", "sglang-few-shot"},
      {"bench_sglang.py", "sglang-few-shot"},
      {"sglang.test.run_eval", "sglang-chat"},
      {"gsm8k_eval.py", "vllm"}};
  const auto found =
      std::ranges::find_if(protocols, [&](const auto& entry) { return command.find_start(entry.first) > 0; });
  if (found == protocols.end() || command.find_start("install") > 0) return std::nullopt;
  const size_t start = command.find_start(found->first);
  const bool is_other_set =
      (found->first == "bench_sglang.py" && contains(command.words[start - 1], "benchmark/") &&
       !contains(command.words[start - 1], "gsm8k")) ||
      (found->second == "sglang-chat" && command.take({"--eval-name"}) != "gsm8k");
  if (is_other_set) command.refuse("only GSM8K can be scored");
  register_settings(command.words);
  command.words.erase(command.words.begin(), command.words.begin() + static_cast<ptrdiff_t>(start));
  static const Pattern address(R"((?:--port[ =]|://[\w.-]+:)(\d+))");
  const std::string text = join(command.words, " ");
  const auto port = address.find(text);
  Json eval = found->second.empty() ? read_lm_eval(command) : Json{{"protocol", found->second}};
  for (const auto& [key, spellings] : std::vector<std::pair<const char*, Strings>>{
           {"limit", {"--limit", "-L", "--num-questions", "--num-examples"}},
           {"shots", {"--num_fewshot", "-f", "--num-shots"}},
           {"concurrency", {"--parallel", "--num-threads", "--max-concurrency"}},
           {"max_tokens", {"--max-tokens", "--max-new-tokens"}},
           {"temperature", {"--temperature"}},
           {"top_p", {"--top-p"}}}) {
    if (const auto value = command.take(spellings)) eval[key] = number_or_text(*value);
  }
  if (json_at(eval, "limit").is_number_float())
    command.refuse("give the limit as a number of questions, not as a share");
  command.take_all({"--host", "--port", "--base-url", "--model", "--output_path", "-o", "--log_samples", "-s",
                    "--batch_size", "-b", "--trust_remote_code", "--verbosity", "-v", "--write_out",
                    "--show_config", "--save-results", "--result-file"});
  if (!command.words.empty())
    command.refuse(fmt::format(
        "the client's {} cannot be honoured; leave it out, and if it matters say it with --set eval.KEY=...",
        command.words[0]));
  return PastedClient{command.where, eval, port ? std::string(port->at(1)) : ""};
}

}  // namespace evalbisect
