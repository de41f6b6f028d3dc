#include "base/text.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "base/pattern.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "support/errors.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(ShellQuote, ARealShellGetsTheSameWordsBack) {
  EXPECT_PROPERTY([](Strings words) {
    std::string expected;
    for (std::string& word : words) {
      std::erase(word, '\0');
      expected += word + '\0';
    }
    RC_PRE(!words.empty());
    RC_ASSERT(run_command({{"sh", "-c", R"(printf '%s\0' )" + shell_join(words)}}).output == expected);
  });
}

TEST(DecodeText, ReadsAFileHoweverItWasSaved) {
  EXPECT_EQ(decode_text("\xEF\xBB\xBFn\xC3\xA9\r\nb\r"), "né\nb\n");
  EXPECT_EQ(decode_text("n\xE9\x92"), "né’");
  EXPECT_EQ(decode_text(std::string("\xFF\xFEn\0\xE9\0\x3D\xD8\x00\xDE", 10)), "né😀");
}

TEST(Printable, AnyBytesBecomeValidTextWithNoControls) {
  EXPECT_EQ(printable("\x1b[0;36mred\x1b]0;title\a\x1b_bk;t=1\a!"), "red!");
  EXPECT_EQ(one_line(" a\n\n b cdef", 6), "a b c…");
  EXPECT_PROPERTY([](const std::string& bytes) {
    const std::string text = printable(bytes);
    RC_ASSERT(text.find_first_of("\x1b\r\a\b") == std::string::npos);
    RC_ASSERT(Json::parse(Json(text).dump()) == text);  // dump() throws on bad UTF-8.
  });
}

TEST(ConsoleText, DisarmsCommandsToCiRunners) {
  EXPECT_EQ(console_text("  ::error::x\na ##[group]b\n--- c\nstd::vector"),
            "  : :error::x\na ## [group]b\n --- c\nstd::vector");
}

TEST(Glob, StarsStayInAFolderUnlessDoubled) {
  EXPECT_TRUE(glob_matches("csrc/**", "csrc/a/b.cu"));
  EXPECT_TRUE(glob_matches("**/*.cu", "b.cu"));
  EXPECT_TRUE(glob_matches("a/**/?.cu", "a/x/y/b.cu"));
  EXPECT_FALSE(glob_matches("*.cu", "a/b.cu"));
  EXPECT_FALSE(glob_matches("**/b.cu", "ab.cu"));
}

TEST(JsonReader, NamesTheLineAndRefusesDeepNesting) {
  EXPECT_THAT(input_error([] { parse_json("{\n\"a\": 1,\n}", {"f.json"}); }),
              testing::StartsWith("f.json:3: broken JSON"));
  EXPECT_THAT(input_error([] { parse_json(std::string(100'000, '['), {"f.json"}); }),
              testing::HasSubstr("limit of 64"));
}

TEST(JsonReader, RepairsBrokenCharactersInAReply) {
  EXPECT_EQ(json_string(*try_parse_json("{\"t\": \"a\xFF \\ud83d \\ud83d\\ude00\"}"), "t"),
            "a\uFFFD \uFFFD 😀");
  EXPECT_FALSE(try_parse_json("{\"t\": "));
}

}  // namespace
}  // namespace evalbisect
