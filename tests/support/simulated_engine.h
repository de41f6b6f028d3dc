#pragma once

// A synthetic model and engine, shared by the unit tests and the simulations. No figure here comes from a
// real model. The random numbers are the same with every compiler and standard library.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace evalbisect::simulated {

// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = bits(); }

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform() < probability; }
  std::size_t below(std::size_t limit) { return bits() % limit; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  std::vector<std::size_t> order(std::size_t size) {
    std::vector<std::size_t> items(size);
    std::iota(items.begin(), items.end(), std::size_t{0});
    for (std::size_t left = size; left > 1; --left) std::swap(items[left - 1], items[below(left)]);
    return items;
  }

 private:
  std::uint64_t state_;
};

// Each question's chance of a right answer.
struct Questions {
  std::vector<double> chances;
  double accuracy = 0;

  explicit Questions(std::vector<double> each)
      : chances(std::move(each)),
        accuracy(std::accumulate(chances.begin(), chances.end(), 0.0) / static_cast<double>(chances.size())) {
  }

  // The chance in a launch whose accuracy is lower by `shift`, which may be negative, and then by `drop`.
  double chance(std::size_t question, double shift, double drop) const {
    const double usual = chances[question];
    if (shift == 0 && drop == 0) return usual;
    const double shifted =
        shift >= 0 ? usual * (1 - shift / accuracy) : usual - (1 - usual) * shift / (1 - accuracy);
    return shifted * (1 - drop / accuracy);
  }
};

inline Questions mixed_questions(std::size_t easy, double easy_chance, std::size_t hard, std::size_t unstable,
                                 double lowest) {
  std::vector<double> chances(easy, easy_chance);
  chances.insert(chances.end(), hard, 0.01);
  for (std::size_t index = 0; index < unstable; ++index) {
    chances.push_back(lowest +
                      (0.99 - lowest) * (static_cast<double>(index) + 0.5) / static_cast<double>(unstable));
  }
  return Questions(std::move(chances));
}

// 1,319 questions at an accuracy of 0.905; two runs differ on 3.8% of them, or on 8.3% if noisy.
inline Questions usual_questions() { return mixed_questions(1130, 0.998, 69, 120, 0.1); }
inline Questions noisy_questions() { return mixed_questions(1030, 0.995, 29, 260, 0.3); }

// The same answers in every launch.
inline Questions fixed_questions(std::size_t right, std::size_t total) {
  std::vector<double> chances(right, 1);
  chances.resize(total, 0);
  return Questions(std::move(chances));
}

}  // namespace evalbisect::simulated
