#include "ci/logs/lm_eval_log.h"

#include "base/pattern.h"
#include "base/python_json.h"
#include "ci/files/lm_eval_results.h"
#include "model/names.h"

// Every line of a log passes through here, so each pattern is guarded by a plain search, which is quickest if
// its first character is rare.
namespace evalbisect {

using namespace std::string_view_literals;

std::optional<LmEvalLog::Reading> LmEvalLog::read(std::string_view line) {
  if (line.find('|') != std::string_view::npos) {
    if (trim(line).starts_with('|')) return read_row(trim(line));
    if (contains(line, "| measured="sv)) return read_measured(line);
  }
  if (contains(line, "_kwargs: ("sv)) {
    read_header(line);
  } else if (contains(line, "Using "sv) || contains(line, "Initializing "sv) ||
             contains(line, "Overwriting "sv) || contains(line, "Setting fewshot "sv)) {
    read_progress(line);
  } else if (contains(line, "val "sv) && contains(line, "lm-eval "sv)) {
    return read_trtllm(line);
  }
  return std::nullopt;
}

void LmEvalLog::start_evaluation() {
  if (scored_) *this = {};
}

// The line above the table.
void LmEvalLog::read_header(std::string_view line) {
  static const Pattern header(R"(([\w-]+) \((.*)\), gen_kwargs: \((.*)\), limit: ([^,]*))");
  const auto match = header.find(line);
  if (!match) return;
  start_evaluation();
  Json& config = results_["config"];
  config["model"] = (*match)[1];
  config["model_args"] = parse_python_arguments((*match)[2]);
  config["gen_kwargs"] = parse_python_arguments((*match)[3]);
  if (const auto limit = parse_double((*match)[4])) config["limit"] = *limit;
  percent_ = false;
}

// What lm-eval logs as it starts, which is all there is when a test calls it as a library.
void LmEvalLog::read_progress(std::string_view line) {
  static const Pattern model(R"(Initializing ([\w-]+) model, with arguments: (.*))");
  static const Pattern generation(R"(([\w-]*gsm8k[\w-]*): Using gen_kwargs: (\{.*\}))");
  static const Pattern shots(
      R"(Overwriting default num_fewshot of ([\w-]*gsm8k[\w-]*) from \w+ to (\d{1,4}))");
  static const Pattern seed(R"(Setting fewshot manual seed to (\d+))");
  const auto section = [&](const char* name) -> Json& {
    start_evaluation();
    return results_[name];
  };
  if (const auto started = model.find(line)) {
    section("config")["model"] = (*started)[1];
    section("config")["model_args"] = parse_python_arguments((*started)[2]);
  } else if (const auto used = generation.find(line)) {
    section("configs")[std::string((*used)[1])]["generation_kwargs"] = parse_python_arguments((*used)[2]);
  } else if (const auto count = shots.find(line)) {
    section("n-shot")[std::string((*count)[1])] = (*count)[2];
  } else if (const auto seeded = seed.find(line)) {
    section("config")["fewshot_seed"] = (*seeded)[1];
  } else if (contains(line, "Using default fewshot_as_multiturn=True")) {
    section("fewshot_as_multiturn") = true;
  }
}

// Says whether the task is one of GSM8K's. A metric that comes again starts another evaluation.
bool LmEvalLog::start_metric(const std::string& task, const std::string& metric) {
  if (task == task_ && results_["results"][task].contains(metric)) start_evaluation();
  if (task != task_) {
    task_ = task;
    results_["results"] = Json::object();
    met_floor_.reset();
    reported_ = false;
  }
  scored_ = true;
  return names_gsm8k(task);
}

// |gsm8k|3|flexible-extract|5|exact_match|↑|0.552|±|0.0315|. Older releases have no arrow.
std::optional<LmEvalLog::Reading> LmEvalLog::read_row(std::string_view line) {
  Strings cells = split(line, '|');
  if (cells.size() < 9) return std::nullopt;
  for (std::string& cell : cells) cell = std::string(trim(cell));
  if (cells[3] == "Filter") {
    if (cells[1] != "Groups") start_evaluation();
    in_groups_ = cells[1] == "Groups";  // A second table, which repeats rows of the first.
  }
  std::vector<double> numbers;
  for (size_t i = 6; i < cells.size(); ++i) {
    if (const auto number = parse_double(cells[i])) numbers.push_back(*number);
  }
  if (in_groups_ || numbers.empty()) return std::nullopt;
  // The task is named on its first row only, and after a dash if it is in a group.
  const std::string task = cells[1].empty() ? task_ : cells[1].substr(cells[1].starts_with("- ") ? 2 : 0);
  const std::string metric = cells[5] + "," + cells[3];
  if (!start_metric(task, metric) || results_["results"][task].size() > 100) return std::nullopt;
  if (!reported_) row_ = line;
  results_["results"][task][metric] = numbers[0];
  if (numbers.size() > 1) results_["results"][task][cells[5] + "_stderr," + cells[3]] = numbers[1];
  if (!cells[4].empty()) results_["n-shot"][task] = cells[4];
  return reading();
}

// vLLM's test passes if each metric reaches its ground truth, less a share `rtol` of it.
std::optional<LmEvalLog::Reading> LmEvalLog::read_measured(std::string_view line) {
  static const Pattern measured(
      R"((?:^[.EFsx]*|\s)([\w-]+) \| ([\w,-]+): ground_truth=([\d.]+) \| measured=([\d.e-]+)(?: \| rtol=([\d.]+))?)");
  const auto match = measured.find(line);
  const auto value = match ? parse_double((*match)[4]) : std::nullopt;
  if (!value) return std::nullopt;
  const std::string metric((*match)[2]);
  if (!start_metric(std::string((*match)[1]), metric) || results_["results"][task_].size() > 100)
    return std::nullopt;
  results_["results"][task_][metric] = *value;
  percent_ = false;
  constexpr double kRounding = 0.001;  // Both numbers are printed to three decimals.
  const double floor = parse_double((*match)[3]).value_or(0) * (1 - parse_double((*match)[5]).value_or(0.08));
  met_floor_ = met_floor_.value_or(true) && *value >= floor - kRounding;
  return reading();
}

// TensorRT-LLM multiplies the scores by 100, and writes a line before the table and one after it.
std::optional<LmEvalLog::Reading> LmEvalLog::read_trtllm(std::string_view line) {
  static const Pattern after(R"(lm-eval ([\w-]+) (\S+) accuracy: (\d+\.\d+))");
  if (contains(line, "scores normalized to range 0~100")) {
    start_evaluation();
    percent_ = true;
  }
  const auto match = after.find(line);
  if (!match) return std::nullopt;
  const std::string task((*match)[1]);
  if (task != task_) {  // The log has no table.
    start_evaluation();
    const std::string metric = (*match)[2] == "average" ? "exact_match,average" : std::string((*match)[2]);
    start_metric(task, metric);
    results_["results"][task][metric] = parse_double((*match)[3]).value_or(-1);
  }
  percent_ = true;
  auto last = names_gsm8k(task) ? reading() : std::nullopt;
  *this = {};
  return last;
}

std::optional<LmEvalLog::Reading> LmEvalLog::reading() {
  auto score = lm_eval_score(results_, task_, percent_);
  if (!score) return std::nullopt;
  score->met_floor = met_floor_;
  score->row = row_;
  const Json model_args = lm_eval_model_args(results_);
  score->settings.name_model(
      json_string(model_args, model_args.contains("pretrained") ? "pretrained" : "model"));
  if (const auto limit = json_number(results_, "config.limit"); limit >= 1 && limit < 1e9) {
    score->questions = static_cast<int>(*limit);
  } else if (limit) {
    score->settings.set("limit", *limit);  // A share of the questions.
  }
  return Reading{std::move(*score), !std::exchange(reported_, true)};
}

}  // namespace evalbisect
