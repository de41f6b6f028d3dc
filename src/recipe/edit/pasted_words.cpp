#include <fmt/format.h>

#include "base/pattern.h"
#include "base/unicode.h"
#include "recipe/edit/pasted.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

class PastedWords {
 public:
  explicit PastedWords(std::string_view text) : rest_(text) {}

  Strings read() {
    while (!rest_.empty()) {
      const char c = rest_.front();
      if (skip("\\\n") || skip("\\\r\n") || skip(" ") || skip("\t") || skip("\r") || skip(kNoBreakSpace))
        continue;
      if (skip("\n") || skip(";") || skip("&&")) {
        ended_ = has_program_;
      } else if (c == '#' || c == '|' || c == '&' || c == '>' || c == '<' || rest_.starts_with("2>") ||
                 rest_.starts_with("1>")) {
        skip_line();
      } else {
        add(take_word());
      }
    }
    return std::move(words_);
  }

 private:
  [[noreturn]] static void refuse(const std::string& why) { throw InputError({"the pasted command"}, why); }

  bool skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  void skip_line() {
    while (!rest_.empty() && rest_.front() != '\n') {
      if (!skip("\\\n")) rest_.remove_prefix(1);
    }
  }

  void add(std::string word) {
    if (ended_) refuse(fmt::format("a second command starts with '{}'; paste only one", one_line(word, 40)));
    if (!has_program_) {
      if (word == "$" || word == "export" || word == "env" || word == "nohup" || word == "exec") return;
      has_program_ = !contains(word, "=") || !is_variable_name(word.substr(0, word.find('=')));
    }
    words_.push_back(std::move(word));
  }

  std::string take_word() {
    word_.clear();
    while (!rest_.empty() && !contains(" \t\r\n;|&<>", rest_.substr(0, 1)) &&
           !rest_.starts_with(kNoBreakSpace)) {
      if (skip("\\\n") || skip("\\\r\n")) continue;
      if (skip("'")) {
        while (!closes("'")) take_literal();
      } else if (skip("\"")) {
        while (!closes("\"")) take_quoted();
      } else if (skip("\\")) {
        if (!rest_.empty()) take_literal();
      } else {
        take_expanding();
      }
    }
    return word_;
  }

  bool closes(std::string_view quote) {
    if (rest_.empty()) refuse("a quote is never closed");
    return skip(quote);
  }

  void take_quoted() {
    if (skip("\\\n")) return;
    if (rest_.size() > 1 && rest_[0] == '\\' && contains("\"\\$`", rest_.substr(1, 1))) {
      rest_.remove_prefix(1);
      take_literal();
    } else {
      take_expanding();
    }
  }

  void take_literal() {
    if (rest_.front() == '{' && word_.ends_with('$')) word_ += '$';  // A recipe's way to write "${".
    word_ += rest_.front();
    rest_.remove_prefix(1);
  }

  void take_expanding() {
    static const Pattern variable(R"(^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*(?::-[^{}$`]*)?)\}))");
    const auto match = rest_.front() == '$' ? variable.find(rest_) : std::nullopt;
    if (match) {
      word_ += fmt::format("${{{}{}}}", match->at(1), match->at(2));
      rest_.remove_prefix(match->at(0).size());
    } else if (rest_.starts_with("$(") || rest_.starts_with("${") || rest_.front() == '`') {
      refuse(
          fmt::format("only a shell could work out '{}'; put its value in its place", one_line(rest_, 40)));
    } else {
      take_literal();
    }
  }

  std::string_view rest_;
  Strings words_;
  std::string word_;
  bool has_program_ = false, ended_ = false;
};

}  // namespace

Strings split_pasted_command(std::string_view text) { return PastedWords(text).read(); }

}  // namespace evalbisect
