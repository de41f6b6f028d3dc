#include "ci/files/lm_eval_results.h"

#include <cmath>

#include "base/pattern.h"
#include "base/python_json.h"
#include "model/protocol.h"

namespace evalbisect {
namespace {

constexpr int kGsm8kQuestions = 1319;

// A task's name may have a dot, which json_at() would take for a step.
const Json& of_task(const Json& results, const char* section, const std::string& task) {
  static const Json none;
  const Json& all = json_at(results, section);
  return all.contains(task) ? all[task] : none;
}

Json arguments_at(const Json& results, std::string_view path) {
  const Json& given = json_at(results, path);
  return given.is_object() ? given : parse_python_arguments(json_string(results, path));
}

// Each task spells its filters' names in its own way.
std::string best_metric(const Json& scores) {
  static const std::vector<Pattern> preferred{
      Pattern("^exact_match,flexible[-_]extract$"), Pattern("^exact_match,strict[-_]match$"),
      Pattern("^exact_match,none$"), Pattern("^acc,none$"), Pattern("^exact_match(,|$)")};
  for (const Pattern& pattern : preferred) {
    for (const auto& item : scores.items()) {
      if (item.value().is_number() && pattern.found_in(item.key())) return item.key();
    }
  }
  return "";
}

// Whether some count of right answers gives this mean and standard error, as printed to four decimals.
bool fits_scale(double value, double error, double scale, std::optional<int> questions) {
  for (int64_t count = questions.value_or(2); count <= questions.value_or(kGsm8kQuestions); ++count) {
    const auto n = static_cast<double>(count);
    const double share = std::round(value / scale * n) / n;
    const double its_error = std::sqrt(share * (1 - share) / (n - 1));
    if (std::abs(share * scale - value) < 6e-5 && std::abs(its_error * scale - error) < 6e-5) return true;
  }
  return false;
}

// Under 1, only the standard error tells 0.83 from 0.83%. Nothing if it fits both.
std::optional<bool> is_in_percent(const Json& scores, const std::string& metric,
                                  std::optional<int> questions) {
  for (const auto& item : scores.items()) {
    const bool is_score = item.key() == metric || item.key().starts_with("exact_match,");
    if (is_score && item.value().is_number() && item.value() > 1) return true;
  }
  const double value = scores[metric];
  const auto error = json_number(scores, replace_all(metric, ",", "_stderr,"));
  if (value == 0 || !error || !fits_scale(value, *error, 100, questions)) return false;
  return fits_scale(value, *error, 1, questions) ? std::nullopt : std::optional(true);
}

// A function is printed with its address, which is new in every process.
Json without_address(const Json& value) {
  static const Pattern function(R"(^(<function \S+) at 0x)");
  const auto match = value.is_string() ? function.find(value.get_ref<const std::string&>()) : std::nullopt;
  return match ? Json((*match)[1]) : value;
}

void add_prompt_settings(ScoreSettings& settings, const Json& results, const Json& task) {
  const Json usual{{"doc_to_text", "Question: {{question}}\nAnswer:"},
                   {"doc_to_target", "{{answer}}"},
                   {"description", ""},
                   {"gen_prefix", ""},
                   {"target_delimiter", " "},
                   {"fewshot_delimiter", "\n\n"},
                   {"repeats", 1}};
  for (const auto& [key, value] : usual.items())
    settings.set(key, without_address(json_at(task, key)), value);
  settings.set("fewshot_sampler", json_at(task, "fewshot_config.sampler"), "default");
  settings.set("fewshot_samples", without_address(json_at(task, "fewshot_config.samples")));
  settings.set("fewshot_seed", json_at(results, "config.fewshot_seed"), 1234);
  settings.set("fewshot_as_multiturn", json_at(results, "fewshot_as_multiturn"), false);
  for (const std::string key : {"chat_template", "system_instruction"}) {
    settings.name(key, json_string(results, key + "_sha").substr(0, 8));
    if (!json_string(results, key).empty()) settings.set(key, json_at(results, key));
  }
}

void add_request_settings(ScoreSettings& settings, const Json& results, const Json& task) {
  const Json model_args = lm_eval_model_args(results);
  Json request = Json::object();
  // The other arguments say where the model is and how it runs, and may hold credentials.
  for (const char* key : {"max_gen_toks", "max_length", "temperature", "add_bos_token", "enable_thinking",
                          "think_end_token", "chat_template_args"}) {
    if (model_args.contains(key)) request[key] = model_args[key];
  }
  Json generation = arguments_at(task, "generation_kwargs");
  generation.update(arguments_at(results, "config.gen_kwargs"));
  for (const char* alias : {"max_completion_tokens", "max_tokens", "max_new_tokens", "max_gen_toks"}) {
    if (generation.contains(alias)) request["max_gen_toks"] = generation[alias];
    generation.erase(alias);
  }
  generation.erase("seed");  // Another draw of the same experiment.
  request.update(generation);
  const Protocol& stock = find_protocol("lm-eval");
  const Json usual{{"max_gen_toks", stock.max_tokens},
                   {"until", stock.stop},
                   {"temperature", 0},
                   {"do_sample", false},
                   {"top_p", 1},
                   {"top_k", -1},
                   {"max_length", 2048},
                   {"add_bos_token", false}};
  for (const auto& [key, value] : request.items()) settings.set(key, value, json_at(usual, key));
}

void add_scoring_settings(ScoreSettings& settings, const Json& task, const std::string& metric) {
  const std::string spelled = replace_all(metric, "flexible_extract", "flexible-extract");
  settings.name("metric", spelled == "exact_match,flexible-extract" ? "" : metric);
  for (const Json& filter : json_at(task, "filter_list")) {
    if (!metric.ends_with("," + json_string(filter, "name"))) continue;
    settings.set("regex_pattern", json_at(filter, "filter.0.regex_pattern"), "(-?[$0-9.,]{2,})|(-?[0-9]+)");
  }
}

}  // namespace

Json lm_eval_model_args(const Json& results) { return arguments_at(results, "config.model_args"); }

std::optional<ReportedScore> lm_eval_score(const Json& results, const std::string& task,
                                           std::optional<bool> percent) {
  const Json& scores = of_task(results, "results", task);
  const std::string metric = scores.is_object() ? best_metric(scores) : "";
  if (metric.empty()) return std::nullopt;
  ReportedScore score{.accuracy = scores[metric]};
  const double questions = json_number(of_task(results, "n-samples", task), "effective").value_or(0);
  if (questions >= 1 && questions < 1e9) score.questions = static_cast<int>(questions);
  if (!percent) percent = is_in_percent(scores, metric, score.questions);
  score.unknown_scale = !percent;
  if (percent == true) score.accuracy = std::round(score.accuracy * 100) / 10000;
  if (score.accuracy < 0 || score.accuracy > 1) return std::nullopt;
  score.protocol = percent == true ? "trtllm" : "lm-eval";

  const Json& config = of_task(results, "configs", task);
  const Json& shots = of_task(results, "n-shot", task);
  score.settings.name("task", task == "gsm8k" ? "" : task);
  score.settings.name("backend", json_string(results, "config.model"));
  score.settings.set("shots", shots.is_null() ? json_at(config, "num_fewshot") : shots, 5);
  add_prompt_settings(score.settings, results, config);
  add_request_settings(score.settings, results, config);
  add_scoring_settings(score.settings, config, metric);
  return score;
}

}  // namespace evalbisect
