#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/csv.h"
#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/python_json.h"
#include "base/unicode.h"
#include "check/row_fields.h"
#include "ci/files/file_import.h"
#include "model/names.h"

// Tables of results: CSV, JSON Lines and JSON arrays, all with the same columns.
namespace evalbisect {
namespace {

enum TableColumn : size_t {
  kBase,
  kTest,
  kResult,
  kJob,
  kRunner,
  kImageColumn,
  kAccuracy,
  kDate,
  kUrl,
  kConfig,
  kPr,
  kColumnCount
};

using TableRow = std::array<std::string, kColumnCount>;

const Strings& table_columns() {
  static const Strings names{"base",     "test", "result", "job",    "runner", "image",
                             "accuracy", "date", "url",    "config", "pr"};
  return names;
}

// kColumnCount for a column that we do not read.
size_t column_named(std::string_view name) {
  const std::string plain = lower(plain_name(name));
  if (plain == "configuration") return kConfig;
  if (plain == "pull_request") return kPr;
  return std::ranges::find(table_columns(), plain) - table_columns().begin();
}

// Nothing for a test that was not run to its end.
std::optional<bool> parse_result(const std::string& text, const Position& where) {
  const std::string word = "," + lower(plain_name(text)) + ",";
  if (contains(",pass,passed,success,ok,true,", word)) return true;
  if (contains(",fail,failed,failure,error,false,", word)) return false;
  if (contains(",skip,skipped,cancelled,canceled,", word)) return std::nullopt;
  throw InputError(where, fmt::format("the result must be pass or fail, not '{}'", one_line(text, 60)));
}

// Its fit is how many of base, test and result it has.
CsvHeader find_table_header(std::string_view text) {
  return find_csv_header(text, [](const Strings& cells) {
    return static_cast<int>(std::ranges::count_if(std::array{kBase, kTest, kResult}, [&](size_t column) {
      return std::ranges::any_of(cells, [&](const auto& cell) { return column_named(cell) == column; });
    }));
  });
}

// Which column each cell of the header names. Throws InputError unless the required ones are there, once
// each.
std::vector<size_t> map_columns(const Strings& header, const Position& where) {
  std::vector<size_t> columns;
  std::ranges::transform(header, std::back_inserter(columns), column_named);
  for (size_t column = 0; column < kColumnCount; ++column) {
    const auto count = std::ranges::count(columns, column);
    const std::string& name = table_columns()[column];
    if (count > 1) throw InputError(where, fmt::format("the header has '{}' twice", name));
    if (count == 0 && column <= kResult) {
      Strings unused = header;
      std::erase_if(unused, [](const std::string& cell) { return column_named(cell) != kColumnCount; });
      const auto similar = nearest(name, unused);
      throw InputError(where,
                       fmt::format("the header needs base, test and result, and has no '{}'{}", name,
                                   similar ? fmt::format("; is '{}' meant?", one_line(*similar, 60)) : ""));
    }
  }
  return columns;
}

TableRow row_of_object(const Json& object, const Position& where) {
  if (!object.is_object()) throw InputError(where, "expected a JSON object with base, test and result");
  TableRow row;
  for (const auto& item : object.items()) {
    const size_t column = column_named(item.key());
    if (column == kColumnCount || item.value().is_null()) continue;
    if (item.value().is_structured())
      throw InputError(where, fmt::format("'{}' must be a single value", item.key()));
    row[column] =
        item.value().is_string() ? trim(item.value().get_ref<const std::string&>()) : dump_json(item.value());
  }
  return row;
}

}  // namespace

std::optional<double> FileImport::parse_accuracy(std::string_view text, const Position& where) {
  if (contains(",,-,na,n/a,#n/a,nan,null,none,", "," + lower(plain_name(text)) + ",")) return std::nullopt;
  // An accuracy is at most 1 or 100%, so a comma in it can only be a decimal one.
  const std::string plain = replace_all(replace_all(plain_name(text), ",", "."), " ", "");
  const bool percent = plain.ends_with('%');
  const double value =
      parse_double(plain.substr(0, plain.size() - (percent ? 1 : 0))).value_or(-1) / (percent ? 100 : 1);
  if (value >= 0 && value <= 1) return value;
  throw InputError(where, fmt::format("the accuracy must be from 0 to 1, or have a % sign; '{}' is neither",
                                      one_line(text, 60)));
}

class FileImport::Rows {
 public:
  explicit Rows(FileImport& files) : files_(files) {}

  // `read` gives the row. One that is bad is reported, and the others go on.
  void add(const Position& where, const auto& read) {
    throw_if_interrupted();
    try {
      add_row(read(), where);
    } catch (const InputError& error) {
      files_.refuse(error);
    }
  }

 private:
  void add_row(TableRow row, const Position& where) {
    static const Pattern pull_address(R"(/pull/(\d+))");
    const FileFacts& facts = files_.facts_;
    for (const auto& [column, fact] : {std::pair(kBase, &facts.base),
                                       {kTest, &facts.test},
                                       {kConfig, &facts.config},
                                       {kRunner, &facts.runner},
                                       {kImageColumn, &facts.image}}) {
      if (row[column].empty()) row[column] = *fact;
    }
    for (const size_t column : {kBase, kTest, kResult}) {
      if (plain_name(row[column]).empty())
        throw InputError(where, fmt::format("has no {}", table_columns()[column]));
    }
    const auto passed = parse_result(row[kResult], where);
    CiTest test{row[kTest], passed.value_or(false), parse_accuracy(row[kAccuracy], where)};
    CiJob job{.name = row[kJob],
              .config = row[kConfig],
              .base = files_.importer_.commit_named(row[kBase], where),
              .pull_request = row[kPr].substr(row[kPr].starts_with('#') ? 1 : 0),
              .runner = row[kRunner],
              .image = row[kImageColumn],
              .date = row[kDate],
              .url = row[kUrl],
              .tests = {test}};
    if (!passed) {
      ++files_.importer_.summary().without_verdicts;
      return;
    }
    if (job.pull_request.empty() && contains(job.url, "/pull/")) {
      if (const auto match = pull_address.find(job.url)) job.pull_request = (*match)[1];
    }
    row[kBase] = job.base;
    row[kResult] = test.passed ? "pass" : "fail";
    row[kAccuracy] = test.accuracy ? fmt::format("{:.6f}", *test.accuracy) : "";
    JobId id;
    for (const std::string& cell : row) id.field(cell);
    // Equal rows of one file are different jobs, unless they give the same job's address.
    const bool is_one_job = !job.url.empty() && !job.name.empty();
    const int repeat = is_one_job ? 0 : repeats_[id.value()]++;
    job.id = id.field(std::to_string(repeat)).value();
    files_.importer_.add(std::move(job));
  }

  FileImport& files_;
  std::unordered_map<uint64_t, int> repeats_;
};

bool FileImport::has_table_header(std::string_view text) { return find_table_header(text).fit == 3; }

void FileImport::read_csv(std::string_view text, const std::string& file) {
  const CsvHeader header = find_table_header(text);
  CsvReader reader(text, header.delimiter, file);
  Strings cells;
  while (reader.next(cells) && reader.where().line < header.line) continue;
  const Strings names = cells;
  const std::vector<size_t> columns = map_columns(names, {file, std::max(header.line, 1)});
  Rows rows(*this);
  while (reader.next(cells)) {
    if (cells == names) continue;  // Files were joined.
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty() || (cells.size() == 1 && cells[0].starts_with('#'))) continue;
    rows.add(reader.where(), [&] {
      if (cells.size() > columns.size()) {
        throw InputError(reader.where(),
                         fmt::format("has {} cells but the header has {}; quote a cell that holds '{}'",
                                     cells.size(), columns.size(), header.delimiter));
      }
      TableRow row;
      for (size_t i = 0; i < cells.size(); ++i) {
        if (columns[i] != kColumnCount) row[columns[i]] = std::move(cells[i]);
      }
      return row;
    });
  }
}

void FileImport::read_json(std::string_view text, const std::string& file) {
  const std::string_view body = trim(text);
  const std::string_view first_line = body.substr(0, body.find('\n'));
  const Json first =
      first_line.size() <= kMaxDocumentBytes ? try_parse_json(first_line).value_or(Json()) : Json();
  if (first.contains("doc_id") && first.contains("resps")) return read_lm_eval_samples(text, file);
  Rows rows(*this);
  // Only the first line of a document that spans lines ends inside a bracket or after a comma.
  const std::string_view opening = trim(first_line);
  const bool spans_lines =
      first.is_null() && (opening.starts_with('[') || opening.ends_with('{') || opening.ends_with(','));
  if (first_line.size() == body.size() || spans_lines) {
    if (text.size() > kMaxDocumentBytes)
      throw InputError({file}, "is larger than the limit of 256 MiB; use JSON Lines");
    const Json whole = parse_python_json(text, {file});
    if (json_at(whole, "results").is_object()) return read_lm_eval_results(whole, file);
    if (whole.is_object() && row_of_object(whole, {file})[kResult].empty()) {
      throw InputError({file}, "is neither lm-eval's results nor a row with base, test and result");
    }
    const Json items = whole.is_array() ? whole : Json::array({whole});
    for (size_t i = 0; i < items.size(); ++i) {
      const Position where =
          whole.is_array() ? Position{fmt::format("{}: item {}", file, i + 1)} : Position{file, 1};
      rows.add(where, [&] { return row_of_object(items[i], where); });
    }
    return;
  }
  for_each_filled_line(text, file, [&](std::string_view line, const Position& where) {
    rows.add(where, [&] { return row_of_object(parse_python_json(line, where), where); });
  });
}

}  // namespace evalbisect
