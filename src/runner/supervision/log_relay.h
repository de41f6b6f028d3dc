#pragma once

#include <string>

#include "base/files.h"
#include "base/text.h"

namespace evalbisect {

// Redacts a stream. It holds back only its last word, or an ending that could be the start of a secret.
class StreamRedactor {
 public:
  StreamRedactor();  // For the secrets registered so far.

  std::string feed(std::string_view data);
  std::string finish();

 private:
  std::string release(size_t cut);

  Strings secrets_;
  std::string text_;  // What is held back, after a little of what went before: that may be a secret's name.
  size_t released_ = 0;  // The size of the latter.
};

// Copies a child's output to a log without its secrets. If the log cannot be written, the output is dropped
// rather than left to block the child.
class LogRelay {
 public:
  LogRelay(Fd source, int sink);

  int fd() const { return source_.get(); }  // -1 once every writer has closed it.

  void pump();                 // Copies what is there now.
  void drain(double seconds);  // Copies until the writers have closed it, or for at most that long.

  size_t bytes() const { return bytes_; }            // Copied so far.
  const std::string& tail() const { return tail_; }  // The last thousand or so of them.

 private:
  void write(const std::string& text);

  size_t bytes_ = 0;
  std::string tail_;
  Fd source_;
  int sink_;
  StreamRedactor redactor_;
};

}  // namespace evalbisect
