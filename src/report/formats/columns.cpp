#include "report/formats/columns.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/unicode.h"
#include "base/wrap.h"

namespace evalbisect {
namespace {

using ColumnWidths = std::vector<size_t>;

constexpr size_t kColumnGap = 2;
constexpr size_t kNarrowestProse = 24;  // Fewer words a line are harder to read than a list.

// Of each column, when text is wrapped at `limit`.
ColumnWidths column_widths(const std::vector<Strings>& rows, size_t limit = std::string::npos) {
  ColumnWidths widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      for (const std::string& line : wrap_words(row[i], limit))
        widths[i] = std::max(widths[i], text_width(line));
    }
  }
  return widths;
}

// The widest columns give way first.
std::optional<ColumnWidths> widths_within(const std::vector<Strings>& rows, size_t width) {
  const ColumnWidths whole = column_widths(rows);
  const ColumnWidths words = column_widths(rows, 0);
  for (size_t limit = width; limit >= kNarrowestProse; --limit) {
    ColumnWidths widths = whole;
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::min(whole[i], std::max(words[i], limit));
    if (std::accumulate(widths.begin(), widths.end(), kColumnGap * widths.size()) <= width) return widths;
  }
  return std::nullopt;
}

std::vector<Strings> wrap_rows(const std::vector<Strings>& rows, const ColumnWidths& widths) {
  std::vector<Strings> lines;
  for (const Strings& row : rows) {
    const size_t first = lines.size();
    for (size_t i = 0; i < row.size(); ++i) {
      const Strings parts = wrap_words(row[i], widths[i]);
      lines.resize(std::max(lines.size(), first + parts.size()), Strings(row.size()));
      for (size_t part = 0; part < parts.size(); ++part) lines[first + part][i] = parts[part];
    }
  }
  return lines;
}

std::string rows_as_lists(const std::vector<Strings>& rows, size_t width) {
  const Strings& header = rows[0];
  const size_t labels = std::min(width / 3, std::ranges::max(column_widths({header})));
  Strings lists;
  for (size_t at = 1; at < rows.size(); ++at) {
    std::vector<Strings> cells;
    for (size_t i = 0; i < rows[at].size(); ++i) {
      if (!rows[at][i].empty()) cells.push_back({i < header.size() ? header[i] : "", rows[at][i]});
    }
    lists.push_back(align_columns(wrap_rows(cells, {labels, width - labels - 2 * kColumnGap})));
  }
  return join(lists, "\n");
}

}  // namespace

std::string align_columns(const std::vector<Strings>& rows) {
  const ColumnWidths widths = column_widths(rows);
  std::string out;
  for (const Strings& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += std::string(kColumnGap, ' ') + row[i] + std::string(widths[i] - text_width(row[i]), ' ');
    out += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return out;
}

std::string fit_table(const std::vector<Strings>& rows, size_t width) {
  const auto widths = widths_within(rows, width);
  return widths ? align_columns(wrap_rows(rows, *widths)) : rows_as_lists(rows, width);
}

}  // namespace evalbisect
