#pragma once

#include <optional>
#include <span>
#include <string>

namespace evalbisect {

struct ChartPoint {
  std::string label, sublabel;  // Under the axis.
  std::string tip;              // Shown on hovering.
  std::optional<double> value;  // With none, a cross on the axis.
  std::string tone = "pass";    // pass, warn or fail
  std::optional<std::pair<double, double>> band;
  std::optional<double> limit;  // A dashed line.
};

enum class ChartScale {
  kFittedShare,  // Percentages, zoomed in on the values.
  kWholeShare,   // From 0 to 100%.
  kLogarithmic,  // Zero lies on the axis.
};

// A point whose shape tells its tone too: a circle for pass, a diamond for fail, a triangle for warn, else a
// square.
std::string chart_mark(const std::string& tone, double x, double y, double radius, const std::string& tip);

// Evenly spaced points joined by a line, as inline SVG that report.css styles. Labels are plain text.
std::string line_chart(const std::string& title, std::span<const ChartPoint> points, ChartScale scale);

}  // namespace evalbisect
