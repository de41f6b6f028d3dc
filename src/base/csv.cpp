#include "base/csv.h"

#include <algorithm>

#include "base/unicode.h"

namespace evalbisect {

void CsvReader::read_quoted(std::string& cell) {
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const size_t end = rest_.find('"', 1);
    if (end == std::string_view::npos) throw InputError(where_, "a quote is never closed");
    cell.append(first ? rest_.substr(1, end - 1) : rest_.substr(0, end));  // A doubled quote stands for one.
    rest_.remove_prefix(end + 1);
  }
  lines_read_ += static_cast<int>(std::ranges::count(cell, '\n'));
}

bool CsvReader::next(Strings& cells) {
  if (rest_.empty()) return false;
  where_.line = ++lines_read_;
  cells.clear();
  std::string cell;
  for (bool more = true; more;) {
    cell.clear();
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    read_quoted(cell);
    const size_t end =
        std::ranges::find_if(rest_, [&](char c) { return c == delimiter_ || c == '\n'; }) - rest_.begin();
    cells.emplace_back(trim_pasted(cell.append(rest_.substr(0, end))));
    more = end < rest_.size() && rest_[end] == delimiter_;
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
  }
  return true;
}

CsvHeader find_csv_header(std::string_view text, const std::function<int(const Strings&)>& fit) {
  CsvHeader best;
  for (int line = 1; line <= 30 && !text.empty(); ++line) {
    const std::string_view first = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(first.size() + 1, text.size()));
    const std::string unquoted = replace_all(first.substr(0, 1 << 16), "\"", "");
    for (const char delimiter : {',', ';', '\t', '|'}) {
      Strings cells;
      CsvReader(unquoted, delimiter, "").next(cells);
      if (const int found = fit(cells); found > best.fit) best = {delimiter, line, found};
    }
  }
  return best;
}

}  // namespace evalbisect
