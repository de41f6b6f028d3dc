#include "store/job_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

constexpr std::string_view kJobFileHeader = "evalbisect-history\t1";

// `is_ours` spares a hash or a name of our own making, which is no secret even if it equals one.
void append_cell(std::string& lines, std::string_view text, bool is_ours = false) {
  lines += '\t';
  if (text.empty()) return;
  for (const char c : is_ours ? std::string(text) : redact(text)) {
    const size_t special = std::string_view("\\\t\n\r").find(c);
    if (special != std::string_view::npos) lines += '\\';
    lines += special == std::string_view::npos ? c : "\\tnr"[special];
  }
}

// The cells of one line, left to right. Past the end they are empty.
class JobCells {
 public:
  explicit JobCells(std::string_view line) : rest_(line), escaped_(contains(line, "\\")) {}

  std::string_view raw() {
    const std::string_view cell = rest_.substr(0, rest_.find('\t'));
    rest_.remove_prefix(std::min(cell.size() + 1, rest_.size()));
    return cell;
  }

  void text(std::string& target) {
    const std::string_view cell = raw();
    target.assign(escaped_ ? "" : cell);
    for (size_t at = 0; escaped_ && at < cell.size(); ++at) {
      const bool escape = cell[at] == '\\' && at + 1 < cell.size();
      const char c = cell[escape ? ++at : at];
      target += !escape ? c : c == 't' ? '\t' : c == 'n' ? '\n' : c == 'r' ? '\r' : c;
    }
  }

  uint64_t id() {
    const std::string_view cell = raw();
    uint64_t value = 0;
    std::from_chars(cell.data(), cell.data() + cell.size(), value, 16);
    return value;
  }

 private:
  std::string_view rest_;
  bool escaped_;
};

// Each gives false for a damaged line. Both fill in a used object, which saves allocating its strings.
bool parse_job_line(JobCells& cells, CiJob& job) {
  job.id = cells.id();
  const auto tests = parse_int(cells.raw());
  if (!tests || *tests < 0 || *tests > 1'000'000) return false;
  job.tests.resize(*tests);
  job.log_id = cells.id();
  job.may_be_shard = cells.raw() == "1";
  for (std::string* text : {&job.base, &job.head, &job.pull_request, &job.config, &job.name, &job.runner,
                            &job.machine, &job.image, &job.date, &job.url}) {
    cells.text(*text);
  }
  job.revision =
      static_cast<uint32_t>(std::clamp<int64_t>(parse_int(cells.raw()).value_or(0), 0, 1'000'000'000));
  return true;
}

bool parse_test_line(JobCells& cells, CiTest& test) {
  const std::string_view result = cells.raw();
  test.passed = result == "pass";
  test.accuracy = parse_double(cells.raw());
  test.questions = parse_int(cells.raw());
  test.suite_size = static_cast<int>(parse_int(cells.raw()).value_or(0));
  for (std::string* text : {&test.name, &test.protocol, &test.suite, &test.error}) cells.text(*text);
  std::string files;
  cells.text(files);
  test.files = files.empty() ? Strings() : split(files, '\n');
  cells.text(test.settings);
  return (test.passed || result == "fail") && !test.name.empty();
}

void read_job_file(const fs::path& path, const std::function<void(const CiJob&)>& on_job) {
  Position where{path};
  CiJob job;
  size_t awaited = 0;
  Journal::read(path, [&](std::string_view line) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (++where.line == 1) {
      if (line != kJobFileHeader) throw InputError(where, "is damaged, or from a newer evalbisect");
      return;
    }
    JobCells cells(line);
    const std::string_view kind = cells.raw();
    if (kind == "job" && awaited == 0 && parse_job_line(cells, job)) {
      awaited = job.tests.size();
    } else if (kind == "test" && awaited > 0 &&
               parse_test_line(cells, job.tests[job.tests.size() - awaited])) {
      --awaited;
    } else {
      throw InputError(where, "damaged record");
    }
    if (awaited == 0) on_job(job);
    throw_if_interrupted();
  });
  if (awaited > 0) throw InputError(where, "is cut short");
}

}  // namespace

void append_job(std::string& lines, const CiJob& job) {
  const auto out = std::back_inserter(lines);
  fmt::format_to(out, "job\t{:x}\t{}\t{:x}\t{:d}", job.id, job.tests.size(), job.log_id, job.may_be_shard);
  for (const std::string* text : {&job.base, &job.head, &job.pull_request, &job.config, &job.name,
                                  &job.runner, &job.machine, &job.image, &job.date, &job.url}) {
    append_cell(lines, *text, text == &job.base || text == &job.head);
  }
  fmt::format_to(out, "\t{}", job.revision);
  for (const CiTest& test : job.tests) {
    fmt::format_to(out, "\ntest\t{}\t{}\t{}\t{}", test.passed ? "pass" : "fail",
                   test.accuracy ? fmt::to_string(*test.accuracy) : "",
                   test.questions ? fmt::to_string(*test.questions) : "", test.suite_size);
    for (const std::string* text : {&test.name, &test.protocol, &test.suite, &test.error})
      append_cell(lines, *text, text == &test.protocol);
    append_cell(lines, join(test.files, "\n"));
    append_cell(lines, test.settings);
  }
  lines += '\n';
}

fs::path write_job_file(const fs::path& store, const std::string& lines) {
  fs::path path = store / "history" / (sha256(lines).substr(0, 20) + ".tsv");
  write_file(path, fmt::format("{}\n{}", kJobFileHeader, lines));
  return path;
}

void read_jobs(const fs::path& store, const std::function<void(const CiJob&)>& on_job) {
  std::vector<fs::path> paths;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(store / "history", missing)) {
    if (entry.path().extension() == ".tsv" && entry.is_regular_file()) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  for (const fs::path& path : paths) {
    try {
      read_job_file(path, on_job);
    } catch (const InputError& error) {
      warn(fmt::format("{}; leaving out the rest of this file", error.what()));
    }
  }
}

}  // namespace evalbisect
