#include "base/files.h"

#include <gmock/gmock.h>

#include "base/process.h"
#include "support/errors.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(LineSplitter, GivesTheSameLinesHoweverTheStreamIsCut) {
  EXPECT_PROPERTY([] {
    const auto pieces =
        *rc::gen::container<Strings>(rc::gen::container<std::string>(rc::gen::element('a', 'b', '\n')));
    Strings expected = split(join(pieces, ""), '\n');
    expected.pop_back();
    for (std::string& line : expected) line = line.substr(0, 4);
    Strings lines;
    LineSplitter splitter(4);
    for (const std::string& piece : pieces)
      splitter.feed(piece, [&](std::string_view line) { lines.emplace_back(line); });
    RC_ASSERT(lines == expected);
  });
}

TEST(Journal, DropsALineThatACrashCutShort) {
  const TempDir dir;
  write_file(dir.path() / "j", "one\ntw");
  Journal(dir.path() / "j").append("three");
  EXPECT_EQ(read_file(dir.path() / "j"), "one\nthree\n");
}

TEST(ReadFile, RefusesWhatIsMissingOrEndless) {
  EXPECT_EQ(input_error([] { read_file("/no/such"); }),
            "/no/such: cannot be read: No such file or directory");
  EXPECT_EQ(input_error([] { read_file("/dev/zero", 1 << 20); }),
            "/dev/zero: is larger than the limit of 1 MiB");
}

TEST(RunCommand, PassesInputAndEnvironmentAndEndsWhatOverruns) {
  const CommandResult result =
      run_command({{"sh", "-c", "cat; echo $A >&2; exit 3"}, {{"A", "b"}}}, 60, "in");
  EXPECT_EQ(std::tie(result.output, result.error, result.status.code), std::tuple("in", "b\n", 3));
  EXPECT_EQ(run_command({{"sleep", "60"}}, 0.05).status.describe(), "was killed by SIGKILL");
  EXPECT_EQ(run_command({{"no-such-program"}}).status.code, 127);
}

}  // namespace
}  // namespace evalbisect
