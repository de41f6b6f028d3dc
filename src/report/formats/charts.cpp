#include "report/formats/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/unicode.h"
#include "report/formats/html.h"

namespace evalbisect {
namespace {

constexpr double kChartWidth = 560, kChartHeight = 212;
constexpr double kPlotLeft = 52, kPlotRight = 536, kPlotTop = 12, kPlotBottom = 168;
constexpr size_t kMostChartLabels = 5;

// The vertical axis: round ticks that enclose every value, band and limit.
class ValueAxis {
 public:
  ValueAxis(std::span<const ChartPoint> points, ChartScale scale)
      : logarithmic_(scale == ChartScale::kLogarithmic) {
    std::vector<double> values;
    if (scale == ChartScale::kWholeShare) values = {0, 1};
    for (const ChartPoint& point : points) {
      if (point.value) values.push_back(*point.value);
      if (point.limit) values.push_back(*point.limit);
      if (point.band) values.insert(values.end(), {point.band->first, point.band->second});
    }
    std::erase_if(values,
                  [&](double value) { return !std::isfinite(value) || (logarithmic_ && value <= 0); });
    if (values.empty()) values = {1};
    const auto [least, most] = std::ranges::minmax(values);
    if (logarithmic_) {
      fit_decades(std::log10(least), std::log10(most));
    } else {
      fit_shares(std::clamp(least - 0.002, 0.0, 0.99), std::clamp(most + 0.002, 0.01, 1.0));
    }
  }

  double y(double value) const {
    if (!logarithmic_) return place(value);
    return value > 0 ? place(std::log10(value)) : kPlotBottom;
  }

  std::string grid() const {
    std::string out;
    for (int i = 0; i <= static_cast<int>(std::lround((high_ - low_) / step_)); ++i) {
      const double tick = low_ + i * step_;
      const std::string label =
          logarithmic_ ? fmt::format("{:g}", std::pow(10, tick)) : fmt::format("{:.0f}%", tick * 100);
      out += fmt::format(
          R"(<path class="grid" d="M{} {:.1f}H{}"/><text class="tick" x="{}" y="{:.1f}">{}</text>)",
          kPlotLeft, place(tick), kPlotRight, kPlotLeft - 8, place(tick) + 4, label);
    }
    return out;
  }

 private:
  void fit_decades(double least, double most) {
    low_ = std::ceil(least) - 1;
    step_ = std::ceil((std::floor(most) + 1 - low_) / 5);
    high_ = low_ + step_ * std::ceil((std::floor(most) + 1 - low_) / step_);
  }

  void fit_shares(double least, double most) {
    for (const double step : {0.25, 0.1, 0.05, 0.02, 0.01}) {
      if (most - least <= step * 5) step_ = step;
    }
    low_ = std::floor(least / step_ + 1e-9) * step_;
    high_ = std::max(std::ceil(most / step_ - 1e-9) * step_, low_ + step_);
  }

  double place(double level) const {
    return kPlotBottom - std::clamp((level - low_) / (high_ - low_), 0.0, 1.0) * (kPlotBottom - kPlotTop);
  }

  bool logarithmic_;
  double low_ = 0, high_ = 1, step_ = 0.25;
};

std::string chart_marker(const ChartPoint& point, double x, const ValueAxis& axis, double radius) {
  if (point.value) return chart_mark(point.tone, x, axis.y(*point.value), radius, point.tip);
  return fmt::format(R"(<path class="cross {}" d="M{:.1f} {}l8 8m0 -8l-8 8"><title>{}</title></path>)",
                     point.tone, x - 4, kPlotBottom - 4, html_text(point.tip));
}

}  // namespace

std::string chart_mark(const std::string& tone, double x, double y, double radius, const std::string& tip) {
  if (tone == "pass") {
    return fmt::format(
        R"(<circle class="mark pass" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)", x, y,
        radius, html_text(tip));
  }
  const double reach = radius + 2;
  const std::string outline = tone == "fail"   ? fmt::format("m0 -{0}l{0} {0}l-{0} {0}l-{0} -{0}z", reach)
                              : tone == "warn" ? fmt::format("m0 -{0}l{0} {1}h-{1}z", reach, 2 * reach)
                                               : fmt::format("m-{0} -{0}h{1}v{1}h-{1}z", radius, 2 * radius);
  return fmt::format(R"(<path class="mark {}" d="M{:.1f} {:.1f}{}"><title>{}</title></path>)", tone, x, y,
                     outline, html_text(tip));
}

std::string line_chart(const std::string& title, std::span<const ChartPoint> points, ChartScale scale) {
  if (points.empty()) return "";
  const ValueAxis axis(points, scale);
  const double slot = (kPlotRight - kPlotLeft) / static_cast<double>(points.size());
  const size_t label_every = (points.size() + kMostChartLabels - 1) / kMostChartLabels;
  std::string bands;
  std::string limits;
  std::string line;
  std::string marks;
  for (size_t i = 0; i < points.size(); ++i) {
    const ChartPoint& point = points[i];
    const double left = kPlotLeft + static_cast<double>(i) * slot;
    const double x = left + slot / 2;
    if (point.band) {
      bands += fmt::format("M{0:.1f} {2:.1f}H{1:.1f}V{3:.1f}H{0:.1f}z", left, left + slot,
                           axis.y(point.band->first), axis.y(point.band->second));
    }
    if (point.limit) {
      limits += fmt::format("{}{:.1f} {:.1f}H{:.1f}", i > 0 && points[i - 1].limit ? "L" : "M", left,
                            axis.y(*point.limit), left + slot);
    }
    if (point.value)
      line += fmt::format("{}{:.1f} {:.1f}", line.empty() ? "M" : "L", x, axis.y(*point.value));
    marks += chart_marker(point, x, axis, points.size() > 30 ? 3 : 4);
    if ((points.size() - 1 - i) % label_every != 0) continue;  // The newest point always has its label.
    marks += fmt::format(R"(<path class="notch" d="M{:.1f} {}v6"/>)", x, kPlotBottom);
    marks +=
        fmt::format(R"(<text x="{0:.1f}" y="{1}">{2}</text><text x="{0:.1f}" y="{3}">{4}</text>)",
                    std::min(x, kChartWidth - 36), kPlotBottom + 22, html_text(one_line(point.label, 12)),
                    kPlotBottom + 37, html_text(one_line(point.sublabel, 12)));
  }
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}<path class="band" d="{}"/>)"
                     R"(<path class="limit" d="{}"/><path class="line" d="{}"/>{}</svg>)",
                     kChartWidth, kChartHeight, html_text(title), axis.grid(), bands, limits, line, marks);
}

}  // namespace evalbisect
