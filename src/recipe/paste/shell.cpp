#include "recipe/paste/shell.h"

#include <fmt/format.h>

#include "base/environment.h"
#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "model/service.h"
#include "recipe/edit/rewrite.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

constexpr size_t kLongestPaste = 1 << 20;

class ShellReader {
 public:
  ShellReader(std::string_view text, const PastedCommand& outer)
      : rest_(text),
        counted_(text.begin()),
        line_(std::max(1, outer.where.line)),
        shared_(outer),
        command_(outer) {}

  std::vector<PastedCommand> read() {
    // After a backslash people leave spaces or a comment, and a terminal shows "> ". Often the backslash is
    // missing.
    static const Pattern continuation(R"(^\\(?:[ \t\r]+(?:#.*)?)?\n(?:[ \t]*#.*\n)*(?:> )?)");
    static const Pattern more_flags(R"(^\n(?:[ \t\r]*(?:#.*)?\n){0,4}[ \t]*--?[A-Za-z])");
    static const Pattern redirection(R"(^(?:[0-9&]?>>?|<)(&[0-9-])?[ \t]*)");
    if (rest_.size() > kLongestPaste) refuse("it is longer than the limit of 1 MiB");
    for (skip_prompt(); !rest_.empty();) {
      if (skip(continuation) || skip(" ") || skip("\t") || skip("\r") || skip(kNoBreakSpace)) continue;
      if (static const Pattern joined(R"(^\\[ \t]+-)"); joined.found_in(rest_) && skip("\\"))
        continue;  // Its newline was lost.
      if (rest_.starts_with("(") && !command_.words.empty())
        refuse("a remark in parentheses is no part of the command; leave it out");
      if (rest_.starts_with("<<")) refuse("only a shell could work out '<<'");
      if (const auto match = redirection.find(rest_)) {
        rest_.remove_prefix(match->at(0).size());
        if (match->at(1).empty()) take_word();
      } else if (rest_.front() == '#') {
        rest_.remove_prefix(std::min(rest_.size(), rest_.find('\n')));
      } else if (!command_.words.empty() && more_flags.found_in(rest_)) {
        skip("\n");
      } else if (skip("\n")) {
        end_command();
        skip_prompt();
      } else if (skip(";") || skip("&&") || skip("&")) {
        end_command();
      } else if (skip("||") || skip("|&") || skip("|")) {
        piped_ = true;
      } else {
        add(take_word());
      }
    }
    end_command();
    return std::move(commands_);
  }

 private:
  Position here() {
    line_ += static_cast<int>(std::count(counted_, rest_.begin(), '\n'));
    counted_ = rest_.begin();
    return {"the pasted command", line_};
  }

  [[noreturn]] void refuse(const std::string& why) { throw InputError(here(), why); }

  bool skip(const Pattern& start) {
    const auto match = start.find(rest_);
    if (match) rest_.remove_prefix(match->at(0).size());
    return match.has_value();
  }

  void skip_prompt() {
    static const Pattern prompt(
        R"(^[ \t]*(?:```.*|(?:\([\w.-]+\) ?)?(?:[\w.-]+@[\w.-]+:\S*[$#]|\[[\w.-]+@[^\]\n]+\][$#]|\$) ))");
    skip(prompt);
  }

  bool skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  void add(std::string word) {
    static const Pattern preamble("^(?:export|env|nohup|exec|time|setsid|do|then)$");
    if (piped_) return;
    if (word.starts_with("\u2013") || word.starts_with("\u2014"))
      refuse(fmt::format("a word processor has changed the dashes of '{}'", one_line(word, 40)));
    const std::string name = word.substr(0, word.find('='));
    if (!command_.words.empty()) {
      command_.words.push_back(std::move(word));
    } else if (name != word && is_variable_name(name)) {
      const std::string value = word.substr(name.size() + 1);
      if (!contains(value, "${")) register_variable(name, value);
      // As in "lib:$PYTHONPATH", which need not be set.
      command_.env[name] = hide_secret(name, replace_all(value, "${" + name + "}", "${" + name + ":-}"));
    } else if (!preamble.found_in(word)) {
      command_.where = here();
      command_.words.push_back(std::move(word));
    }
  }

  void end_command() {
    if (command_.words.empty()) {
      shared_.env = command_.env;
    } else if (command_.words[0] == "unset") {
      for (const std::string& name : std::span(command_.words).subspan(1)) shared_.env[name] = nullptr;
    } else {
      commands_.push_back(command_);
    }
    command_ = shared_;
    piped_ = false;
  }

  std::string take_word() {
    word_ = skip("~/") ? "${HOME}/" : "";
    while (!rest_.empty() && !contains(" \t\r\n;|&<>", rest_.substr(0, 1)) &&
           !rest_.starts_with(kNoBreakSpace)) {
      if (skip("\\\n") || skip("\\\r\n")) continue;
      if (skip("'")) {
        while (!closes("'")) take_literal();
      } else if (skip("\"")) {
        while (!closes("\"")) take_quoted();
      } else if (skip("\u2018") || skip("\u201C")) {  // As a word processor writes them.
        while (!closes("\u2019") && !closes("\u201D")) take_literal();
      } else if (static const Pattern line_end(R"(^\\[ \t]+(?:#.*|\r)?\n)"); line_end.found_in(rest_)) {
        break;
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

  // A later word may use a variable that the paste itself sets.
  std::string value_of(std::string_view name, std::string_view fallback) const {
    const std::string key(name);
    if (!command_.env.contains(key)) return fmt::format("${{{}{}}}", name, fallback);
    const std::string value = json_string(command_.env, key);
    return value.empty() && !fallback.empty() ? std::string(fallback.substr(2)) : value;
  }

  void take_expanding() {
    static const Pattern variable(R"(^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(:-[^{}$`]*)?\}))");
    static const Pattern if_set(R"(^\$\{([A-Za-z_]\w*):\+([^{}$`]*)\$(?:\{(\w+)\}|(\w+))([^{}$`]*)\})");
    if (rest_.front() != '$' && rest_.front() != '`') return take_literal();
    if (const auto match = variable.find(rest_)) {
      word_ += value_of(match->at(match->at(1).empty() ? 2 : 1), match->at(3));
      rest_.remove_prefix(match->at(0).size());
    } else if (const auto parts = if_set.find(rest_)) {
      const std::string name(parts->at(1));
      if (!(command_.env.contains(name) ? json_string(command_.env, name) : env_value(name.c_str())).empty())
        word_ += fmt::format("{}{}{}", parts->at(2), value_of(parts->at(parts->at(3).empty() ? 4 : 3), ":-"),
                             parts->at(5));
      rest_.remove_prefix(parts->at(0).size());
    } else if (skip("$(pwd)") || skip("`pwd`")) {
      word_ += "${RECIPE_DIR}";
    } else if (rest_.starts_with("$(") || rest_.starts_with("${") || rest_.front() == '`') {
      refuse(
          fmt::format("only a shell could work out '{}'; put its value in its place", one_line(rest_, 40)));
    } else {
      take_literal();
    }
    if (word_.size() > kLongestPaste) refuse("a word is longer than the limit of 1 MiB");
  }

  std::string_view rest_;
  std::string_view::iterator counted_;  // How far `line_` has been counted.
  int line_;
  PastedCommand shared_, command_;
  std::vector<PastedCommand> commands_;
  std::string word_;
  bool piped_ = false;
};

}  // namespace

std::optional<std::string> PastedCommand::take(const Strings& spellings) {
  std::optional<std::string> value;
  while (const auto use = find_flag(words, spellings)) {
    if (use->value.empty()) refuse(fmt::format("{} has no value", words[use->index]));
    if (!value) value = use->value;
    const auto first = words.begin() + static_cast<ptrdiff_t>(use->index);
    words.erase(first, first + (contains(*first, "=") ? 1 : 2));
  }
  return value;
}

std::optional<Strings> PastedCommand::take_all(const Strings& spellings) {
  std::optional<Strings> values;
  while (const auto use = find_flag(words, spellings)) {
    const auto first = words.begin() + static_cast<ptrdiff_t>(use->index);
    const auto last = std::find_if(first + 1, words.end(), is_flag);
    if (!values) values.emplace();
    values->insert(values->begin(), first + 1, last);
    if (contains(*first, "=")) values->insert(values->begin(), use->value);
    words.erase(first, last);
  }
  return values;
}

size_t PastedCommand::find_start(const std::string& start) const {
  const Strings wanted = split(start, ' ');
  const auto found = std::search(words.begin(), words.end(), wanted.begin(), wanted.end(),
                                 [](const std::string& word, const std::string& part) {
                                   return word.substr(word.rfind('/') + 1) == part;
                                 });
  return found == words.end() ? 0 : found - words.begin() + wanted.size();
}

std::string hide_secret(const std::string& name, const std::string& value) {
  return is_secret_name(name) && !contains(value, "${") ? "${" + secret_variable(name) + "}" : value;
}

std::vector<PastedCommand> split_pasted_commands(std::string_view text, const PastedCommand& outer) {
  return ShellReader(text, outer).read();
}

}  // namespace evalbisect
