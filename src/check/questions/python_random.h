#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace evalbisect {

// Draws what Python's random.Random(seed) draws. lm-eval's shots depend on that, and unlike the standard
// library's distributions it is the same everywhere, so a recorded seed always gives the same send order.
class PythonRandom {
 public:
  explicit PythonRandom(uint32_t seed);

  uint32_t below(uint32_t bound);
  std::vector<uint32_t> sample(uint32_t population,
                               uint32_t count);  // random.sample(range(population), count)
  void shuffle(std::vector<int>& values);

 private:
  std::mt19937 generator_;
};

}  // namespace evalbisect
