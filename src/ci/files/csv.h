#pragma once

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

}  // namespace evalbisect
