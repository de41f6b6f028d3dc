#include "cli/completion.h"

#include <map>

#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/output.h"
#include "model/outcome.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& completion_scripts();  // Generated from shells/.

namespace {

// For the scripts in shells/: "files", "folders" or "none", then a word and its description on each line.
int print_completions(const Completions& found) {
  using Paths = Completions::Paths;
  std::string out = found.paths == Paths::kFiles     ? "files\n"
                    : found.paths == Paths::kFolders ? "folders\n"
                                                     : "none\n";
  for (const Completions::Word& word : found.words) {
    // A folder in a store from elsewhere may have any name, and bash would insert it unquoted.
    if (shell_quote(word.text) == word.text) out += word.text + "\t" + one_line(word.description) + "\n";
  }
  print_text(out);
  return kExitPass;
}

}  // namespace

void add_completion_commands(Arguments top) {
  const auto shell = std::make_shared<std::string>();
  top.command("completion", "Print a shell's completion script")
      .choice("shell", {"bash", "zsh", "fish"}, *shell, "bash, zsh or fish")
      .required()
      .example("evalbisect completion fish > ~/.config/fish/completions/evalbisect.fish")
      .example("evalbisect completion bash >> ~/.bashrc")
      .action([shell] {
        print_text(std::string(completion_scripts().at("evalbisect." + *shell)));
        return kExitPass;
      });

  const auto typed = std::make_shared<Strings>();
  top.command("complete", "")
      .option("words", "WORD", *typed, "What has been typed, after --")
      .action([table = top.table(), typed] { return print_completions(complete_words(*table, *typed)); });

  // For scripts/reference.py.
  top.command("describe", "").action([table = top.table()] {
    print_json({{"commands", describe_commands(*table, table->name)}});
    return kExitPass;
  });
}

}  // namespace evalbisect
