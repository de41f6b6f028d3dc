#include "check/questions/dataset.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <mutex>

#include "base/environment.h"
#include "base/hash.h"
#include "base/http.h"
#include "base/json.h"
#include "base/progress.h"
#include "base/unicode.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& dataset_files();  // Generated from datasets/.

namespace {

constexpr std::string_view kGoldMarker = "#### ";

std::string question_field(const Json& row, const std::string& name, const Position& where) {
  Strings keys;
  for (const auto& [key, value] : row.items()) {
    keys.push_back(key);
    if (key != name && (row.contains(name) || lower(trim(key)) != name)) continue;
    if (value.is_number_float() && value == std::trunc(value.get<double>()))
      return fmt::format("{:.0f}", value.get<double>());
    if (value.is_number()) return dump_json(value);
    if (!value.is_string() || trim(value.get_ref<const std::string&>()).empty()) {
      throw InputError(where, fmt::format("'{}' must be a text that is not empty", name));
    }
    return value.get<std::string>();
  }
  throw InputError(where,
                   fmt::format("the row has no '{}'; its keys are {}", name, one_line(join(keys, ", "))));
}

Question parse_question(std::string_view line, const Position& where) {
  if (!line.starts_with('{'))
    throw InputError(where, "expected one JSON object per line, with 'question' and 'answer'");
  const Json row = parse_json(line, where);
  Question question{question_field(row, "question", where), question_field(row, "answer", where)};
  if (!contains(question.solution, kGoldMarker)) question.solution.insert(0, kGoldMarker);
  std::string number = question.gold();
  std::erase_if(number, [](char c) { return c == ',' || c == '$'; });
  if (!parse_double(number)) {  // It could never be scored right, and would pass for a fault of the engine.
    throw InputError(where,
                     fmt::format("the answer must be a number, or end in '#### ' and a number, not '{}'",
                                 one_line(question.gold(), 60)));
  }
  return question;
}

std::string download_gsm8k(const std::string& url, const std::string& hash) {
  say("Downloading " + url);
  HttpResponse reply = fetch({.url = url, .timeout = 300, .follow_redirects = true, .use_proxy = true});
  if (reply.ok() && sha256(reply.body) == hash) return std::move(reply.body);
  throw std::runtime_error(
      fmt::format("cannot get GSM8K from {}: {}. Set EVALBISECT_DATASETS to a folder that holds "
                  "gsm8k/test.jsonl and gsm8k/train.jsonl",
                  url, reply.ok() ? "its SHA-256 is not the manifest's" : reply.describe()));
}

}  // namespace

std::string Question::gold() const {
  return std::string(
      trim(std::string_view(solution).substr(solution.rfind(kGoldMarker) + kGoldMarker.size())));
}

Dataset parse_dataset(const std::string& text, const std::string& file) {
  Dataset dataset;
  std::string digests;
  Position where{file};
  const auto on_line = [&](std::string_view line) {
    ++where.line;
    if (trim(line).empty()) return;
    const Question& question = dataset.rows.emplace_back(parse_question(trim(line), where));
    digests += sha256(question.text + '\0' + question.solution);
  };
  LineSplitter lines(kMaxDatasetBytes);
  lines.feed(text, on_line);
  lines.finish(on_line);
  if (dataset.rows.empty()) throw InputError({file}, "has no questions");
  dataset.hash = sha256(digests);
  return dataset;
}

std::string gsm8k_file(const std::string& file) {
  const Json manifest = Json::parse(dataset_files().at("manifest.json")).at("gsm8k");
  const std::string hash = manifest.at("sha256").at(file);
  if (const fs::path folder = env_value("EVALBISECT_DATASETS"); !folder.empty()) {
    const fs::path path = folder / "gsm8k" / file;
    if (fs::exists(path)) {
      std::string text = read_file(path, kMaxDatasetBytes);
      if (sha256(text) == hash) return text;
      text = std::string(trim(replace_all(decode_text(std::move(text)), "\n\n", "\n"))) + "\n";
      if (sha256(text) == hash) return text;
      throw InputError({path},
                       fmt::format("is not GSM8K's {}, whose SHA-256 is {}; give questions of your own as "
                                   "eval.dataset or --dataset",
                                   file, hash));
    }
    warn(fmt::format("EVALBISECT_DATASETS is set, but {} does not exist", path.string()));
  }
  const fs::path cached = cache_dir() / "datasets/gsm8k" / file;
  if (auto text = try_read_file(cached); text && sha256(*text) == hash) return std::move(*text);
  const std::string mirror = env_value("EVALBISECT_GSM8K_URL");
  std::string text =
      download_gsm8k((mirror.empty() ? json_string(manifest, "address") : mirror) + "/" + file, hash);
  try {
    write_file(cached, text);
  } catch (const std::system_error& error) {
    warn(fmt::format("GSM8K will be downloaded again next time: {}", error.what()));
  }
  return text;
}

std::shared_ptr<const Dataset> load_dataset(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const Dataset>> loaded;
  const std::scoped_lock lock(mutex);
  auto& dataset = loaded[name];
  if (dataset) return dataset;
  const std::string text = name == "gsm8k"         ? gsm8k_file("test.jsonl")
                           : name == "gsm8k-train" ? gsm8k_file("train.jsonl")
                           : name == "smoke"       ? std::string(dataset_files().at("smoke.jsonl"))
                                                   : decode_text(read_file(name, kMaxDatasetBytes));
  return dataset = std::make_shared<const Dataset>(parse_dataset(text, name));
}

}  // namespace evalbisect
