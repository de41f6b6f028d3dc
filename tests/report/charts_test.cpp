#include "report/formats/charts.h"

#include <gmock/gmock.h>

#include "base/pattern.h"
#include "base/secrets.h"
#include "report/replies.h"

namespace evalbisect {
namespace {

std::vector<double> marker_heights(const std::string& svg) {
  static const Pattern height(R"re(cy="([^"]*)")re");
  std::vector<double> heights;
  for (size_t from = 0; const auto match = height.find(svg, from);) {
    heights.push_back(parse_double(match->at(1)).value());
    from = match->at(1).data() - svg.data();
  }
  return heights;
}

TEST(LineChart, PlacesAnyOneValueInsideThePicture) {
  for (const ChartScale scale :
       {ChartScale::kFittedShare, ChartScale::kWholeShare, ChartScale::kLogarithmic}) {
    for (const double value : {0.0, 1e-300, 0.5, 1.0, 1e300}) {
      const std::vector<ChartPoint> points{{.value = value, .limit = 0.0}};
      EXPECT_THAT(marker_heights(line_chart("", points, scale)),
                  testing::ElementsAre(testing::AllOf(testing::Gt(0), testing::Lt(200))));
    }
  }
}

TEST(LineChart, SpacesDecadesEvenlyWithTheLargestOnTop) {
  const std::vector<ChartPoint> points{{.value = 0.002}, {.value = 0.02}, {.value = 0.2}};
  const std::vector<double> y = marker_heights(line_chart("", points, ChartScale::kLogarithmic));
  EXPECT_GT(y.at(0) - y.at(1), 20);
  EXPECT_NEAR(y.at(0) - y.at(1), y.at(1) - y.at(2), 0.2);
}

TEST(ReplyExcerpt, KeepsBothEndsAndNoPartOfASecret) {
  EXPECT_EQ(reply_excerpt({.text = "ééé and so on #### 18"}, 4), "éé […] 18");
  register_secret("hunter2hunter2");
  EXPECT_EQ(reply_excerpt({.text = "a hunter2hunter2 and so on until the end"}, 14), "a *** a […] the end");
}

}  // namespace
}  // namespace evalbisect
