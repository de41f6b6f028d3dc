#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace evalbisect {

// Non-zero numbers by 64-bit hash, in one flat array. With a million keys, the standard tables' nodes cost
// several cache misses a look-up, which would be most of the time that grouping takes.
class IdTable {
 public:
  // 0 if there is none.
  uint32_t find(uint64_t hash) const {
    size_t at = home(hash);
    while (slots_[at].value != 0 && slots_[at].hash != hash) at = next(at);
    return slots_[at].value;
  }

  bool contains(uint64_t hash) const { return find(hash) != 0; }

  void add(uint64_t hash, uint32_t value = 1) {
    if (++count_ > slots_.size() / 4 * 3) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
        if (slot.value != 0) put(slot);
      }
    }
    put({hash, value});
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    uint32_t value = 0;
  };

  // The multiplier spreads hashes whose low bits are alike.
  size_t home(uint64_t hash) const { return (hash * 0x9e3779b97f4a7c15 >> 32) & (slots_.size() - 1); }
  size_t next(size_t at) const { return (at + 1) & (slots_.size() - 1); }

  void put(const Slot& slot) {
    size_t at = home(slot.hash);
    while (slots_[at].value != 0) at = next(at);
    slots_[at] = slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t count_ = 0;
};

}  // namespace evalbisect
