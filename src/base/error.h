#pragma once

#include <stdexcept>
#include <string>

namespace evalbisect {

// Where a piece of input was written: a file, or a stand-in such as "--set".
struct Position {
  std::string file;
  int line = 0;  // From 1; 0 when there is none.

  std::string str() const { return line > 0 ? file + ":" + std::to_string(line) : file; }
};

// Bad usage or input: exit code 2. Every other exception is an infrastructure fault.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause) : std::runtime_error(cause) {}
  InputError(const Position& where, const std::string& cause)
      : std::runtime_error(where.file.empty() ? cause : where.str() + ": " + cause) {}
};

// Throws std::system_error for the current errno, as "what: reason".
[[noreturn]] void throw_errno(const std::string& what);

}  // namespace evalbisect
