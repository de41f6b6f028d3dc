#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace evalbisect {

// The records of delimited text with "\n" line ends, quoted as RFC 4180 says.
class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter, std::string file)
      : rest_(text), delimiter_(delimiter), where_{std::move(file)} {}

  // Gives the next record's cells without the spaces around them, or false at the end. Throws InputError for
  // a quote that is never closed.
  bool next(Strings& cells);

  const Position& where() const { return where_; }  // The line on which that record began.

 private:
  void read_quoted(std::string& cell);

  std::string_view rest_;
  char delimiter_;
  Position where_;
  int lines_read_ = 0;
};

struct CsvHeader {
  char delimiter = ',';
  int line = 0;  // 0 if no line fits at all.
  int fit = 0;
};

// The line among the first 30, and the delimiter, whose cells fit best, whatever title is above it.
CsvHeader find_csv_header(std::string_view text, const std::function<int(const Strings&)>& fit);

}  // namespace evalbisect
