#include "base/date.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(Date, ReadsTheUsualSpellings) {
  for (const char* text :
       {"2027-01-31", " 2027/1/31 ", "2027.01.31", "20270131", "2027-01-31T00:00:00Z", "2027-01-31 17:00",
        "31 Jan 2027", "31-JAN-2027", "31st January, 2027", "January 31, 2027", "Jan. 31st 2027", "31.1.2027",
        "31/01/2027", "1/31/2027", "2027-Jan-31"})
    EXPECT_EQ(parse_date(text), "2027-01-31") << text;
  EXPECT_EQ(parse_date("1.2.2027"), "2027-02-01");
  EXPECT_EQ(parse_date("29 Feb 2028"), "2028-02-29");
}

TEST(Date, RefusesWhatIsNoDayOrCouldBeTwo) {
  for (const char* text :
       {"", "soon", "30d", "2027-02-29", "2027-13-01", "31 Ju 2027", "0/0/2027", "31/1/27", "2027-01"})
    EXPECT_THROW(parse_date(text), InputError) << text;
  EXPECT_THAT([] { parse_date("01/02/2027"); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("2027-01-02 or 2027-02-01")));
}

TEST(Date, NeverTakesOneDayForAnother) {
  EXPECT_PROPERTY([] {
    const int day = *rc::gen::resize(100, rc::gen::inRange(1, 29));
    const int month = *rc::gen::resize(100, rc::gen::inRange(1, 13));
    const std::string meant = fmt::format("2027-{:02}-{:02}", month, day);
    RC_ASSERT(parse_date(fmt::format("2027/{}/{}", month, day)) == meant);
    for (const std::string& text :
         {fmt::format("{}/{}/2027", day, month), fmt::format("{}/{}/2027", month, day)}) {
      if (day > 12 || day == month) {
        RC_ASSERT(parse_date(text) == meant);
      } else {
        RC_ASSERT_THROWS_AS(parse_date(text), InputError);
      }
    }
  });
}

}  // namespace
}  // namespace evalbisect
