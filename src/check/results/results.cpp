#include "check/results/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "check/results/junit.h"
#include "check/row_fields.h"

namespace evalbisect {
namespace {

constexpr size_t kLongestItemText = 4000;
constexpr std::string_view kUsualFilter = "flexible-extract";  // Among several, as for GSM8K.

std::string item_text(const Json* value) {
  if (value == nullptr || value->is_null()) return "";
  const std::string text = value->is_string() ? value->get<std::string>() : dump_json(*value);
  return printable(redact_message(text).substr(0, kLongestItemText));
}

std::optional<double> item_score(const Json& value) {
  const std::string text = lower(trim(value.is_string() ? value.get<std::string>() : dump_json(value)));
  const auto score = text == "true" ? 1 : text == "false" ? 0 : parse_double(text);
  return score && *score >= 0 && *score <= 1 ? score : std::nullopt;
}

// lm-eval names the file samples_TASK_TIME.jsonl.
std::string task_of_samples(const std::string& file) {
  static const Pattern name(R"(samples_([^/]+)_\d{4}-[^/_]*$)");
  const auto match = name.find(file);
  return match ? std::string(match->at(1)) : fs::path(file).stem().string();
}

}  // namespace

bool TestResults::is_results_file(const fs::path& path) {
  const std::string kind = lower(path.extension().string());
  return kind == ".xml" || kind == ".jsonl" || kind == ".ndjson";
}

void TestResults::read(const std::string& text, const std::string& file) {
  has_files_ = true;
  if (lower(file).ends_with(".xml")) return read_cases(text, file);
  const size_t before = items_.size();
  std::set<std::string> filters;
  for_each_json_line(text, file, [&](const Json& row, const Position& where) {
    const bool is_sample = row.contains("doc_id") && row.contains("resps");
    if (is_sample) filters.insert(json_string(row, "filter"));
    is_sample ? read_sample(row, where) : read_row(row, where);
  });
  if (!filters.empty() && items_.size() == before)
    throw InputError(
        {file}, fmt::format("has no sample with the filter that eval.score names, '{}'; its filters are {}",
                            score_, one_line(join({filters.begin(), filters.end()}, ", "))));
}

void TestResults::read_cases(const std::string& text, const std::string& file) {
  const pugi::xml_document document = parse_xml(text, file);
  for (pugi::xml_node node = document.document_element(); !node.empty(); node = next_xml_node(node)) {
    const bool is_suite = local_name(node).starts_with("testsuite");
    if (!is_suite && local_name(node) != "testcase") continue;
    JunitCase test = read_junit_outcome(node);
    if (is_suite && !test.failed) continue;  // A suite's own error is that of its set-up.
    if (is_suite) test.name = trim("the suite " + test.name);
    if (test.name.empty())
      throw InputError({file, line_at(text, node.offset_debug())}, "a test case has no name");
    if (test.skipped) {
      ++skipped_;
      continue;
    }
    const Json name = test.name;
    const Json message = test.message.empty() && test.failed ? test.output.at(0) : test.message;
    add({.answer = Answer{.id = item_text(&name), .reply = Reply{.text = item_text(&message)}},
         .score = test.failed ? 0.0 : 1.0,
         .is_case = true,
         .where = Position{file}});
  }
}

void TestResults::read_row(const Json& row, const Position& where) {
  const Json& id = required_field(row, {"id", "name", "test", "task_id", "doc_id"}, where);
  const Json& given = required_field(
      row, score_.empty() ? Strings{"score", "correct", "passed", "pass"} : Strings{lower(score_)}, where);
  const auto score = item_score(given);
  if (!id.is_primitive() || item_text(&id).empty())
    throw InputError(where, "the id must be a text or a number");
  if (!score) {
    throw InputError(where, fmt::format("the score must be true, false or a number from 0 to 1, not {}",
                                        one_line(dump_json(given), 60)));
  }
  add({.answer = Answer{.id = item_text(&id),
                        .question = item_text(find_field(row, {"question", "prompt"})),
                        .gold = item_text(find_field(row, {"gold", "target", "expected"})),
                        .reply = Reply{.text = item_text(find_field(row, {"reply", "response", "output"}))}},
       .score = *score,
       .where = where});
}

// The file has a line for each question and filter, with a value for each of the task's metrics.
void TestResults::read_sample(const Json& row, const Position& where) {
  const Strings wanted = score_.empty() ? Strings() : split(score_, ',');
  const std::string filter = json_string(row, "filter");
  if (wanted.size() > 1 && filter != trim(wanted[1])) return;
  Json metrics = row.contains("metrics") ? row["metrics"] : Json{"exact_match", "acc"};
  std::optional<double> score;
  for (const Json& name : wanted.empty() ? metrics : Json::array({wanted[0]})) {
    if (!score && name.is_string() && row.contains(name)) score = item_score(row[name.get<std::string>()]);
  }
  if (!score) {
    throw InputError(where, fmt::format("the sample has no {} from 0 to 1; its metrics are {}",
                                        wanted.empty() ? "score" : wanted[0], one_line(dump_json(metrics))));
  }
  const Json& reply = json_at(row, "resps.0.0");
  const Json& document = json_at(row, "doc");
  add({.answer = Answer{.id = task_of_samples(where.file) + "/" + item_text(&row["doc_id"]),
                        .question = item_text(
                            document.is_object() ? find_field(document, {"question", "problem"}) : nullptr),
                        .gold = item_text(find_field(row, {"target"})),
                        .reply = Reply{.text = item_text(reply.is_string() ? &reply : nullptr)},
                        .extracted = one_line(item_text(&json_at(row, "filtered_resps.0")))},
       .score = *score,
       .where = where,
       .filter = filter});
}

void TestResults::add(Item item) {
  if (items_.size() == kMaxResultItems)
    throw InputError(item.where, fmt::format("the results may have at most {} items", kMaxResultItems));
  const auto [entry, is_new] = items_.try_emplace(item.answer.id, item);
  Item& kept = entry->second;
  if (is_new) return;
  // A test whose body and teardown both fail is listed twice.
  if (!(kept.is_case && item.is_case) && kept.filter == item.filter) {
    throw InputError(item.where, fmt::format("the id '{}' is also at {}; give each item its own",
                                             one_line(item.answer.id, 60), kept.where.str()));
  }
  if (item.is_case ? item.score < kept.score : item.filter == kUsualFilter) kept = std::move(item);
}

std::vector<Answer> TestResults::answers() const {
  std::map<std::string, const Item*> shuffled;
  for (const auto& [id, item] : items_) shuffled.emplace(sha256(id), &item);
  std::vector<Answer> answers;
  for (const auto& [hash, item] : shuffled) {
    Answer& answer = answers.emplace_back(item->answer);
    answer.row = answer.position = static_cast<int>(answers.size()) - 1;
    // An item has the same pass mark in every run, and the marks are spread evenly from 0 to 1.
    const double mark = static_cast<double>(std::stoul(hash.substr(hash.size() - 8), nullptr, 16)) / 0x1p32;
    answer.metrics["score"] = answer.correct = item->score > mark;
    if (answer.question.empty()) answer.question = answer.id;
  }
  return answers;
}

std::optional<double> TestResults::mean_of_partial_scores() const {
  double sum = 0;
  bool partial = false;
  for (const auto& [id, item] : items_) {
    sum += item.score;
    partial |= item.score > 0 && item.score < 1;
  }
  return partial ? std::optional(sum / static_cast<double>(items_.size())) : std::nullopt;
}

Strings TestResults::failed_cases() const {
  Strings failed;
  for (const auto& [id, item] : items_) {
    if (item.is_case && item.score == 0) failed.push_back(id);
  }
  return failed;
}

bool TestResults::has_scores() const {
  return std::ranges::any_of(items_, [](const auto& entry) { return !entry.second.is_case; });
}

}  // namespace evalbisect
