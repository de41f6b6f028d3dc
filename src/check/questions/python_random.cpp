#include "check/questions/python_random.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace evalbisect {
namespace {

// A seed sequence that gives the state of MT19937's array initialisation with a one-word key.
struct ArraySeed {
  using result_type = uint32_t;
  uint32_t key;

  template <class Iterator>
  void generate(Iterator state, Iterator end) const {
    const auto size = static_cast<uint32_t>(end - state);
    const auto mixed = [&](uint32_t i) { return static_cast<uint32_t>(state[i - 1] ^ (state[i - 1] >> 30)); };
    state[0] = 19650218;
    for (uint32_t i = 1; i < size; ++i) state[i] = 1812433253U * mixed(i) + i;
    uint32_t i = 1;
    for (uint32_t step = 0; step < 2 * size - 1; ++step) {
      const auto old = static_cast<uint32_t>(state[i]);
      state[i] = step < size ? (old ^ (mixed(i) * 1664525U)) + key : (old ^ (mixed(i) * 1566083941U)) - i;
      if (++i < size) continue;
      state[0] = state[size - 1];
      i = 1;
    }
    state[0] = 0x80000000;
  }
};

}  // namespace

PythonRandom::PythonRandom(uint32_t seed) {
  ArraySeed sequence{seed};
  generator_.seed(sequence);
}

uint32_t PythonRandom::below(uint32_t bound) {
  for (;;) {
    const auto value = static_cast<uint32_t>(generator_() >> std::countl_zero(bound));
    if (value < bound) return value;
  }
}

std::vector<uint32_t> PythonRandom::sample(uint32_t population, uint32_t count) {
  // Python takes from a shrinking pool when that is smaller than a hash set of the drawn would be.
  uint64_t table = 1;
  while (table < uint64_t{3} * count) table *= 4;
  std::vector<uint32_t> drawn;
  if (population <= 21 + (count > 5 ? table : 0)) {
    std::vector<uint32_t> pool(population);
    std::iota(pool.begin(), pool.end(), 0);
    for (uint32_t left = population; drawn.size() < count; --left) {
      drawn.push_back(std::exchange(pool[below(left)], pool[left - 1]));
    }
  }
  while (drawn.size() < count) {
    const uint32_t index = below(population);
    if (std::ranges::find(drawn, index) == drawn.end()) drawn.push_back(index);
  }
  return drawn;
}

void PythonRandom::shuffle(std::vector<int>& values) {
  for (size_t left = values.size(); left > 1; --left) std::swap(values[left - 1], values[below(left)]);
}

}  // namespace evalbisect
