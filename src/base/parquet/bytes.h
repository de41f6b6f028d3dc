#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "base/json.h"

namespace evalbisect {

// Takes values from the front of a Parquet file's bytes. Throws std::runtime_error where they run out.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  std::string_view take(uint64_t count);
  uint64_t varint();

  template <class T>
  T fixed() {
    T value{};
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  // A struct in Thrift's compact protocol, as an object whose keys are the fields' numbers.
  Json thrift_struct(int depth = 0);

  // Numbers of `width` bits, in Parquet's mixture of runs and bit-packed groups.
  std::vector<uint32_t> runs(unsigned width, size_t count);

 private:
  int64_t zigzag();
  Json thrift_value(unsigned type, int depth);

  std::string_view rest_;
};

}  // namespace evalbisect
