#include <fmt/format.h>

#include <map>

#include "base/pattern.h"
#include "base/progress.h"
#include "base/python_json.h"
#include "base/unicode.h"
#include "check/row_fields.h"
#include "check/scoring/grader.h"
#include "ci/files/file_import.h"
#include "ci/files/lm_eval_results.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

// lm-eval names its results results_<stamp>.json and its samples samples_<task>_<stamp>.jsonl.
fs::path results_beside(const fs::path& samples) {
  const std::string stem = samples.stem();
  return samples.parent_path() / ("results_" + stem.substr(stem.rfind('_') + 1) + ".json");
}

// One line of a samples file for each question; the file has one for each filter.
std::map<int, std::pair<int, Json>> samples_by_row(std::string_view text, const std::string& file) {
  std::map<int, std::pair<int, Json>> samples;
  for_each_json_line(text, file, [&](const Json& sample, const Position& where) {
    const double row = json_number(sample, "doc_id").value_or(-1);
    if (row < 0 || row > 1e8 || !json_at(sample, "resps.0.0").is_string()) {
      throw InputError(where, "is not a sample of a generated answer: it needs doc_id and resps");
    }
    samples.try_emplace(static_cast<int>(row), where.line, sample);
  });
  return samples;
}

// A text, or for the chat API a list of messages, which the file holds as JSON in a string.
Json sample_prompt(const Json& sample) {
  const Json& prompt = json_at(sample, "arguments.gen_args_0.arg_0");
  const Json& text = prompt.is_array() ? json_at(prompt, "0") : prompt;
  if (!text.is_string() || !text.get_ref<const std::string&>().starts_with("[{")) return text;
  Json messages = Json::array();
  for (const Json& message : try_parse_json(text.get_ref<const std::string&>()).value_or(Json::array())) {
    messages.push_back(
        {{"role", json_string(message, "role")}, {"content", json_string(message, "content")}});
  }
  return messages;
}

// The `eval` section of a recipe that would send what lm-eval sent.
Json settings_of_sample(const Json& sample, const Json& model_args) {
  const Json prompt = sample_prompt(sample);
  const std::string text = dump_json(prompt);
  const size_t questions = (text.size() - replace_all(text, "\\nAnswer:", "").size()) / 9;
  Json eval{{"protocol", prompt.is_array() ? "lm-eval-chat" : "lm-eval"},
            {"shots", std::max<size_t>(questions, 1) - 1}};
  if (prompt.is_array() && prompt.size() == 1) eval["multiturn"] = false;
  const std::map<std::string, std::string> ours{{"until", "stop"},
                                                {"max_gen_toks", "max_tokens"},
                                                {"max_tokens", "max_tokens"},
                                                {"max_new_tokens", "max_tokens"},
                                                {"max_completion_tokens", "max_tokens"},
                                                {"temperature", "temperature"},
                                                {"top_p", "top_p"},
                                                {"top_k", "top_k"},
                                                {"seed", "seed"},
                                                {"chat_template_kwargs", "chat_template_kwargs"}};
  for (const char* key : {"max_gen_toks", "seed"}) {
    if (model_args.contains(key)) eval[ours.at(key)] = model_args[key];
  }
  for (const auto& item : json_at(sample, "arguments.gen_args_0.arg_1").items()) {
    if (ours.contains(item.key())) {
      eval[ours.at(item.key())] = item.value();
    } else if (item.key() != "do_sample") {
      eval["extra_body"][item.key()] = item.value();
    }
  }
  return eval;
}

// The options of `eval` that set all of these, less what the protocol sets anyway.
Strings eval_arguments(const Json& eval, const Exam& exam) {
  const Json usual = Exam(usual_questions(eval["protocol"])).protocol();
  const Json wanted = exam.protocol();
  Strings words{"--protocol", eval["protocol"]};
  for (const auto& [key, value] : eval.items()) {
    if (key == "rows" || json_at(wanted, key) == json_at(usual, key)) continue;
    if (key == "shots" || key == "max_tokens" || key == "temperature") {
      words.insert(words.end(), {"--" + replace_all(key, "_", "-"), dump_json(wanted[key])});
    } else {
      words.insert(words.end(), {"--set", fmt::format("eval.{}={}", key, dump_json(value))});
    }
  }
  const std::vector<int>& rows = exam.rows();
  if (rows.back() + size_t{1} != rows.size()) {
    words.insert(words.end(), {"--set", "eval.rows=" + dump_json(rows)});
  } else if (rows.size() != exam.dataset().rows.size()) {
    words.insert(words.end(), {"--limit", std::to_string(rows.size())});
  }
  return words;
}

// Without the endpoint's path, and without any credentials.
std::string server_of(const Json& model_args) {
  static const Pattern endpoint(R"(^(https?://)(?:.*@)?([\w.:\[\]/-]+?)/v1/(?:chat/)?completions)");
  const std::string url = json_string(model_args, "base_url");
  const auto match = endpoint.find(url);
  return match ? fmt::format("{}{}", (*match)[1], (*match)[2]) : "";
}

// Scores the replies afresh. Each prompt must be the one that `exam` would send, or the run is no baseline.
std::vector<Answer> answers_of_samples(const std::map<int, std::pair<int, Json>>& samples, const Exam& exam,
                                       const std::string& file) {
  Grader grader(exam, exam.settings().definition().metrics[0]);
  std::vector<Answer> answers;
  for (const auto& [row, entry] : samples) {
    const auto& [line, sample] = entry;
    if (sample_prompt(sample) != exam.prompt(row)) {
      throw InputError(
          {file, line},
          fmt::format("the prompt of question {} is not that of lm-eval's gsm8k task with its "
                      "default seed, so these samples cannot be a baseline; import the results file instead",
                      row));
    }
    const Question& question = exam.dataset().rows[row];
    answers.push_back({.row = row,
                       .position = static_cast<int>(answers.size()),
                       .question = question.text,
                       .gold = question.gold,
                       .reply = Reply{json_string(sample, "resps.0.0")}});
    grader.grade(answers.back());
  }
  return answers;
}

void store_imported_run(const Store& store, Run& run, const std::vector<Answer>& answers) {
  for (const Run& stored : store.runs({.name = run.name})) {
    if (stored.launch == run.launch && stored.protocol_key == run.protocol_key) run.id = stored.id;
  }
  if (!run.id.empty()) return;
  const std::string reason = run.reason;
  RunWriter writer(store.folder("runs"), run);
  for (const Answer& answer : answers) writer.add(answer);
  run.outcome = Outcome::kPass;
  run.reason = reason;
  writer.finish(run);
}

}  // namespace

void FileImport::read_lm_eval_results(const Json& results, const std::string& file) {
  CiJob job{.id = JobId().bytes(dump_json(results)).value(),
            .name = fs::path(file).filename(),
            .config = json_string(results, "model_name")};
  for (const auto& task : results["results"].items()) {
    auto score = task.key().empty() ? std::nullopt : lm_eval_score(results, task.key(), std::nullopt);
    if (!score) continue;
    // lm-eval's own files have `config`, and TensorRT-LLM's have not.
    if (score->unknown_scale && results.contains("config")) score = lm_eval_score(results, task.key(), false);
    if (!score || score->unknown_scale) {
      throw InputError({file},
                       fmt::format("the score of {} could be a share or a percentage; n-samples would tell",
                                   one_line(task.key(), 60)));
    }
    const double shots = json_number(json_at(results, "n-shot"), task.key()).value_or(5);
    score->protocol +=
        fmt::format("{}{}", contains(json_string(results, "config.model"), "chat") ? "-chat" : "",
                    shots == 5 ? "" : fmt::format(" shots={}", shots));
    job.tests.push_back(score->result(task.key()));
  }
  if (job.tests.empty()) throw InputError({file}, "has no task with an exact_match or acc score");
  add_job(std::move(job), file);
}

void FileImport::read_lm_eval_samples(std::string_view text, const std::string& file) {
  const auto samples = samples_by_row(text, file);
  const fs::path results_file = results_beside(file);
  const Json results = fs::exists(results_file)
                           ? parse_python_json(decode_text(read_file(results_file)), {results_file})
                           : Json();
  Json eval = settings_of_sample(samples.begin()->second.second, lm_eval_model_args(results));
  for (const auto& [row, entry] : samples) eval["rows"].push_back(row);
  Json settings = usual_questions(eval["protocol"]);
  settings.update(eval);
  if (settings["stop"].is_string()) settings["stop"] = Json::array({settings["stop"]});
  const Exam exam(convert_record<Questions>(settings, {file}));
  const std::vector<Answer> answers = answers_of_samples(samples, exam, file);

  const uint64_t digest = JobId().bytes(text).value();
  Run run{.reason = "imported from " + fs::path(file).filename().string(),
          .name = "gsm8k",
          .cell = "gsm8k",
          .model = json_string(results, "model_name"),
          .launch = fmt::format("import-{:016x}", digest),
          .origin = "import",
          .protocol = exam.protocol(),
          .protocol_key = exam.protocol().key()};
  run.tally = {.planned = static_cast<int>(answers.size()),
               .metric = exam.settings().definition().metrics[0]};
  count_answers(run.tally, answers);
  if (results.is_null() && !eval.contains("max_tokens")) {
    run.notes.emplace_back(
        "No results file lay beside the samples, so lm-eval's default token limit and seed are assumed.");
    warn(fmt::format("{}: the token limit is in {}, which is missing; taking it for lm-eval's default", file,
                     results_file.filename().string()));
  }
  if (!facts_.base.empty()) {
    run.base = facts_.base;
    run.base_from = "commit";
  }
  store_imported_run(importer_.store(), run, answers);
  importer_.summary().baselines.push_back(
      {run.id, server_of(lm_eval_model_args(results)), eval_arguments(eval, exam)});

  if (facts_.base.empty()) return;
  if (json_at(results, "results").is_object()) return read_lm_eval_results(results, results_file);
  const Json& request = json_at(samples.begin()->second.second, "arguments.gen_args_0.arg_1");
  const Json told{
      {"results", {{"gsm8k", {{"exact_match,flexible-extract", run.tally.accuracy.value_or(0)}}}}},
      {"n-shot", {{"gsm8k", exam.settings().shots}}},
      {"config", {{"gen_kwargs", request}}},
      {"fewshot_as_multiturn", run.protocol.multiturn}};
  ReportedScore score = lm_eval_score(told, "gsm8k", false).value();
  score.protocol = exam.settings().protocol;
  score.questions = run.tally.answered;
  add_job({.id = digest, .name = fs::path(file).filename(), .tests = {score.result("gsm8k")}}, file);
}

}  // namespace evalbisect
