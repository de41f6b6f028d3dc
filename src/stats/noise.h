#pragma once

// Launch noise, tau: the standard deviation of an accuracy shift common to a whole launch. A few runs say
// little about it, and a strict test lives in the tail, so it is kept as a distribution rather than a number.

#include <span>
#include <utility>
#include <vector>

namespace evalbisect {

// Values of tau, each with its probability.
using LaunchNoise = std::vector<std::pair<double, double>>;

// How far the healthy scores of one cell lie from each other.
struct Scatter {
  double degrees = 0;   // Of freedom.
  double squares = 0;   // The sum of squared deviations.
  double sampling = 0;  // The variance of a score that flips of single questions explain.
};

// Of scores in the order of their runs. Each is compared only with its neighbours, so that a slide is not
// mistaken for noise.
Scatter scatter_of(std::span<const double> scores, double sampling);

// A cell's noise. The other cells count as far as they prove to be like it and like each other.
LaunchNoise learn_noise(const Scatter& own, std::span<const Scatter> others = {});

// The root mean square.
double typical_noise(const LaunchNoise& noise);

// The standard deviations of the shift between the mean of `before` launches and that of `after` others.
LaunchNoise shift_between(LaunchNoise noise, int before, int after);

// The same with a floor, for noise that was learned: a harmless numerical change moves every later launch
// alike, so no number of launches averages it away.
LaunchNoise with_harmless_change(LaunchNoise shift);

// What such a shift, plus normal noise of variance `sampling`, exceeds with a probability of `chance`.
double rare_shift(const LaunchNoise& shift, double sampling, double chance);

}  // namespace evalbisect
