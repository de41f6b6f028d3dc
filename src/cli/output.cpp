#include "cli/output.h"

#include <unistd.h>

#include "base/files.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "model/outcome.h"

namespace evalbisect {
namespace {

void write_output(const std::string& text) {
  clear_status();
  try {
    write_all(STDOUT_FILENO, text, "the output");
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;  // `| head` has seen enough.
  }
}

}  // namespace

void Output::declare(Arguments& arguments) {
  arguments.flag("--json", json, "Print one JSON object");
  arguments.choice("--format", {"text", "markdown"}, format,
                   "Print for a terminal (default) or a pull request");
}

void Output::print(const Json& object, const Document& document) const {
  if (json) {
    print_json(object);
  } else {
    print_text(format == "markdown" ? document.markdown() : document.text());
  }
}

void print_json(const Json& object) {
  Json whole{{"schema", kSchema}};
  whole.update(object);
  redact_json(whole);
  print_json_piece(dump_json(whole, 2) + "\n");
}

void print_json_piece(std::string_view text) {
  // The same JSON, but nothing in it reads as a command to GitHub's runner.
  write_output(replace_all(text, "##[", R"(##\u005b)"));
}

void print_text(const std::string& text) { write_output(console_text(text)); }

void back_up(const std::string& file) {
  if (!fs::is_regular_file(file) || fs::is_empty(file)) return;
  const std::string text = read_file(file);
  for (int number = 1;; ++number) {
    const std::string copy = file + ".~" + std::to_string(number) + "~";
    if (!fs::exists(copy)) fs::copy_file(file, copy);
    if (try_read_file(copy) == text) return say(file + " exists; a copy of it is kept as " + copy);
  }
}

void declare_store(Arguments& arguments, std::string& store) {
  arguments.option("--store", "DIR", store,
                   "Where runs are kept (default: $EVALBISECT_STORE, else .evalbisect)");
}

}  // namespace evalbisect
