#include "check/questions/question_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/csv.h"
#include "base/hash.h"
#include "base/parquet/parquet.h"
#include "base/python_json.h"
#include "base/unicode.h"
#include "check/questions/python_random.h"
#include "check/row_fields.h"

namespace evalbisect {
namespace {

constexpr std::string_view kGoldMarker = "#### ";
constexpr size_t kMostChoices = 26;

// Each list has ours first, and then the names in MMLU, MMLU-Pro, GPQA and the copies of AIME.
const Strings kQuestionColumns{"question", "problem"};
const Strings kAnswerColumns{"answer", "expected_answer", "correct answer"};
const Strings kChoiceColumns{"choices", "options"};
const Strings kWrongColumns{"incorrect answer 1", "incorrect answer 2", "incorrect answer 3"};
const Strings kReasoningColumns{"cot_content"};

std::string question_text(const Json& value, const std::string& name, const Position& where) {
  if (value.is_number_float() && value == std::trunc(value.get<double>()))
    return fmt::format("{:.0f}", value.get<double>());
  if (value.is_number() || value.is_boolean()) return dump_json(value);
  if (!value.is_string() || trim(value.get_ref<const std::string&>()).empty())
    throw InputError(where, fmt::format("'{}' must be a text that is not empty", name));
  return value.get<std::string>();
}

std::string question_field(const Json& row, const Strings& names, const Position& where) {
  return question_text(required_field(row, names, where), names[0], where);
}

std::string choice_letter(size_t index) { return {static_cast<char>('A' + index)}; }

bool is_number_text(std::string text) {
  std::erase_if(text, [](char c) { return c == ',' || c == '$'; });
  return parse_double(text).has_value();
}

// A table holds the list as text. MMLU-Pro fills some with "N/A", which its own scripts drop.
Strings listed_choices(const Json& given, const Position& where) {
  const Json list =
      given.is_string() ? json_at(parse_python_arguments("list=" + given.get<std::string>()), "list") : given;
  Strings choices;
  for (const Json& choice : list.is_array() ? list : Json::array())
    choices.push_back(question_text(choice, "choices", where));
  while (choices.size() > kWrongColumns.size() && choices.back() == "N/A") choices.pop_back();
  if (choices.size() < 2 || choices.size() > kMostChoices)
    throw InputError(where, fmt::format("'choices' must be a list of 2 to {} texts", kMostChoices));
  return choices;
}

// MMLU gives the place in the list, from 0.
std::string right_letter(const Json& answer, const Strings& choices, const Position& where) {
  const std::string text(trim(question_text(answer, "answer", where)));
  for (size_t index = 0; index < choices.size(); ++index) {
    const std::string letter = choice_letter(index);
    if (answer == index || upper(text) == letter || upper(text) == "(" + letter + ")") return letter;
  }
  throw InputError(where, fmt::format("the answer must be a letter from A to {}, not '{}'",
                                      choice_letter(choices.size() - 1), one_line(text, 60)));
}

class QuestionCollector {
 public:
  void add(const Json& row, const Position& where) {
    if (!row.is_object()) throw InputError(where, "expected a JSON object with 'question' and 'answer'");
    Question question{question_field(row, kQuestionColumns, where)};
    const Strings choices = read_answer(question, row, where);
    for (size_t index = 0; index < choices.size(); ++index)
      question.choices +=
          fmt::format("{}{}) {}", index > 0 ? "\n" : "", choice_letter(index), trim(choices[index]));
    if (!dataset_.rows.empty() && question.choices.empty() != dataset_.rows[0].choices.empty())
      throw InputError(where, "some rows have choices, and others have none");
    is_competition_ |= find_field(row, {"question"}) == nullptr;
    if (is_number_text(question.gold)) {
      ++numbers_;
    } else if (!dataset_.not_a_number) {
      dataset_.not_a_number.emplace(
          where, fmt::format("the answer must be a number, or end in '#### ' and a number, not '{}'; "
                             "gate.metric: exact, boxed or choice scores other answers",
                             one_line(question.gold, 60)));
    }
    dataset_.rows.push_back(std::move(question));
  }

  Dataset finish(const std::string& file) {
    if (dataset_.rows.empty()) throw InputError({file}, "has no questions");
    // The choices may also stand in the question's own text.
    const auto is_letter = [](const Question& row) {
      return row.gold.size() == 1 && row.gold[0] >= 'A' && row.gold[0] <= 'Z';
    };
    dataset_.metric = std::ranges::all_of(dataset_.rows, is_letter) ? "choice"
                      : is_competition_                             ? "boxed"
                      : 2 * numbers_ < dataset_.rows.size()         ? "exact"
                                                                    : "";
    std::string digests;
    for (Question& question : dataset_.rows) {
      if (dataset_.metric.empty() && !contains(question.solution, kGoldMarker))
        question.solution.insert(0, kGoldMarker);
      if (dataset_.metric == "boxed") question.solution = "\\boxed{" + question.gold + "}";
      digests += sha256(question.with_choices() + '\0' + question.solution);
    }
    dataset_.hash = sha256(digests);
    return std::move(dataset_);
  }

 private:
  // Sets the gold answer and the solution, and gives the choices if there are any.
  Strings read_answer(Question& question, const Json& row, const Position& where) {
    Strings choices;
    if (find_field(row, kWrongColumns) != nullptr) {
      // GPQA keeps the right answer apart. This is the order that SGLang's script gives the choices.
      Strings given{question_field(row, {"correct answer"}, where)};
      for (const std::string& name : kWrongColumns) given.push_back(question_field(row, {name}, where));
      for (const uint32_t index : random_.sample(4, 4)) {
        if (index == 0) question.gold = choice_letter(choices.size());
        choices.push_back(given[index]);
      }
    } else if (const Json* list = find_field(row, kChoiceColumns)) {
      choices = listed_choices(*list, where);
      question.gold = right_letter(required_field(row, kAnswerColumns, where), choices, where);
    } else {
      question.solution = question_field(row, kAnswerColumns, where);
      const size_t marker = question.solution.rfind(kGoldMarker);
      question.gold =
          trim(question.solution.substr(marker == std::string::npos ? 0 : marker + kGoldMarker.size()));
      return choices;
    }
    question.solution = question.gold;
    const Json* reasoning = find_field(row, kReasoningColumns);
    if (const std::string text = reasoning != nullptr && reasoning->is_string() ? *reasoning : "";
        !text.empty())
      question.solution = text.substr(text.starts_with("A: ") ? 3 : 0) + "\nAnswer: " + question.gold;
    return choices;
  }

  Dataset dataset_;
  PythonRandom random_{0};
  size_t numbers_ = 0;
  bool is_competition_ = false;  // Its rows are problems rather than questions.
};

void add_numbered_rows(QuestionCollector& collector, const auto& rows, const std::string& file) {
  size_t number = 0;
  for (const Json& row : rows) collector.add(row, {fmt::format("{}, row {}", file, ++number)});
}

bool is_column_among(const std::string& cell, std::initializer_list<Strings> lists) {
  return std::ranges::any_of(
      lists, [&](const Strings& names) { return std::ranges::count(names, lower(trim(cell))) > 0; });
}

void add_table_rows(QuestionCollector& collector, std::string_view text, const std::string& file) {
  const CsvHeader header = find_csv_header(text, [](const Strings& cells) {
    const auto has = [&](const Strings& names) {
      return std::ranges::any_of(cells,
                                 [&](const std::string& cell) { return is_column_among(cell, {names}); });
    };
    return has(kQuestionColumns) && has(kAnswerColumns) ? 1 : 0;
  });
  if (header.line == 0)
    throw InputError({file, 1},
                     "expected one JSON object per line, or a table's header, with 'question' and 'answer'");
  CsvReader reader(text, header.delimiter, file);
  Strings cells;
  while (reader.next(cells) && reader.where().line < header.line) continue;
  for (const Strings names = cells; reader.next(cells);) {
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty() || cells == names) continue;
    if (cells.size() > names.size())
      throw InputError(reader.where(),
                       fmt::format("has {} cells but the header has {}; quote a cell that holds '{}'",
                                   cells.size(), names.size(), header.delimiter));
    cells.resize(names.size());
    Json row;
    for (size_t index = 0; index < cells.size(); ++index) row[names[index]] = cells[index];
    collector.add(row, reader.where());
  }
}

}  // namespace

Dataset parse_dataset(std::string bytes, const std::string& file) {
  QuestionCollector collector;
  if (is_parquet(bytes)) {
    const auto wanted = [](const std::string& name) {
      return is_column_among(
          name, {kQuestionColumns, kAnswerColumns, kChoiceColumns, kWrongColumns, kReasoningColumns});
    };
    add_numbered_rows(collector, read_parquet(bytes, file, wanted, kMaxDatasetBytes), file);
    return collector.finish(file);
  }
  const std::string text = decode_text(std::move(bytes));
  if (trim(text).starts_with('[')) {
    add_numbered_rows(collector, parse_json(text, {file}), file);
  } else if (trim(text).starts_with('{')) {
    for_each_json_line(text, file,
                       [&](const Json& row, const Position& where) { collector.add(row, where); });
  } else if (!trim(text).empty()) {
    add_table_rows(collector, text, file);
  }
  return collector.finish(file);
}

}  // namespace evalbisect
