#include "report/formats/columns.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/unicode.h"
#include "report/formats/document.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(Columns, ProseIsWrappedInItsColumn) {
  EXPECT_EQ(
      fit_table({{"test", "finding"}, {"a::b", "it passed on nine bases and has failed on the last four"}},
                40),
      "  test  finding\n"
      "  a::b  it passed on nine bases and has\n"
      "        failed on the last four\n");
}

TEST(Columns, NamesTooLongToStandSideBySideAreListed) {
  const std::string name(30, 'x');
  EXPECT_EQ(fit_table({{"test", "", "job"}, {name, "", name}, {"a", "*", "b"}}, 40),
            "  test  " + name + "\n  job   " + name + "\n\n  test  a\n        *\n  job   b\n");
}

TEST(Columns, EveryTableFitsAndLosesNoWord) {
  EXPECT_PROPERTY([] {
    const size_t columns = *rc::gen::inRange(1, 12);
    std::vector<Strings> rows(*rc::gen::inRange(1, 5), Strings(columns));
    size_t letters = 0;
    for (Strings& row : rows) {
      for (std::string& cell : row) {
        for (int words = *rc::gen::inRange(0, 12); words > 0; --words) {
          const size_t length = *rc::gen::inRange(1, 70);
          cell += (cell.empty() ? "" : " ") + std::string(length, 'x');
          letters += length;
        }
      }
    }
    const std::string text = Document().table(Strings(columns, "head"), rows).text();
    for (const std::string& line : split(text, '\n')) RC_ASSERT(text_width(line) <= kTableWidth);
    RC_ASSERT(static_cast<size_t>(std::ranges::count(text, 'x')) == letters);
  });
}

}  // namespace
}  // namespace evalbisect
