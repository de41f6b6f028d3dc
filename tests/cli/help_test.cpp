#include "cli/help.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <wordexp.h>

#include "cli/commands.h"
#include "cli/completion.h"
#include "support/errors.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::shared_ptr<const CommandInfo> parse_only(const Strings& words) {
  std::shared_ptr<const CommandInfo> table;
  Arguments::parse(words, "A test", "0", [&](const Arguments& top) {
    add_commands(top);
    table = top.table();
  });
  return table;
}

// The words after the program's name, as a shell would pass them.
Strings arguments_of(const std::string& example) {
  wordexp_t expanded{};
  EXPECT_EQ(wordexp(example.substr(0, example.find(" >")).c_str(), &expanded, WRDE_NOCMD), 0) << example;
  Strings words(expanded.we_wordv + 1, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

void each_command(const CommandInfo& command, const std::string& path,
                  const std::function<void(const CommandInfo&, const std::string&)>& visit) {
  if (command.description.empty()) return;
  SCOPED_TRACE(path);
  visit(command, path);
  for (const CommandInfo& inner : command.commands) each_command(inner, path + " " + inner.name, visit);
}

Strings offered(const Strings& typed) {
  Strings texts;
  for (const Completions::Word& word : complete_words(*parse_only({}), typed).words)
    texts.push_back(word.text);
  return texts;
}

TEST(Help, EveryCommandHasAnExampleThatParses) {
  each_command(*parse_only({}), "evalbisect", [](const CommandInfo& command, const std::string& path) {
    EXPECT_FALSE(command.examples.empty());
    for (const std::string& example : command.examples) {
      EXPECT_TRUE(example.starts_with(path)) << example;
      EXPECT_EQ(input_error([&] { parse_only(arguments_of(example)); }), "(no error)") << example;
    }
  });
  EXPECT_THAT(input_error([] { parse_only(arguments_of("evalbisect run r.yaml --sett a=1")); }),
              HasSubstr("did you mean '--set'"));
}

TEST(Help, FitsAHundredColumnsAndSaysEachThingOnce) {
  each_command(*parse_only({}), "evalbisect", [](const CommandInfo& command, const std::string& path) {
    for (const std::string& line : split(help_text(command, path), '\n'))
      EXPECT_LE(line.size(), 100U) << line;
    for (const OptionInfo& option : command.options) EXPECT_FALSE(contains(option.help, "may be repeated"));
  });
}

TEST(Completion, OffersEveryOptionOfEveryCommand) {
  each_command(*parse_only({}), "evalbisect", [](const CommandInfo& command, const std::string& path) {
    const Strings words = offered(arguments_of(path + " -"));
    for (const OptionInfo& option : command.options)
      EXPECT_EQ(std::ranges::count(words, option.names[0]), option.is_positional() ? 0 : 1)
          << option.names[0];
  });
}

TEST(Completion, KnowsWhichWordIsAValue) {
  EXPECT_THAT(offered({"su"}), IsEmpty());  // `supervise` is internal.
  EXPECT_THAT(offered({"import", "--test", "github", "b"}), ElementsAre("buildkite"));
  EXPECT_THAT(offered({"import", "a.log", "b"}), IsEmpty());
  EXPECT_THAT(offered({"eval", "--order", ""}), ElementsAre("shuffled", "dataset"));
  EXPECT_THAT(offered({"run", "--json", "--vendor=a"}), ElementsAre("--vendor=amd"));
  EXPECT_THAT(offered({"run", "--set", "topology.decode.t"}), ElementsAre("topology.decode.tp="));
  for (const char* slip : {"nothing.", "eval.rows.", ".", "=", "eval..=", "eval.limit.x="})
    EXPECT_THAT(offered({"run", "--set", slip}), testing::Each(testing::StartsWith(slip)));
}

}  // namespace
}  // namespace evalbisect
