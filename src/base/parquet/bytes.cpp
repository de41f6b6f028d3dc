#include "base/parquet/bytes.h"

namespace evalbisect {

std::string_view ByteReader::take(uint64_t count) {
  if (count > rest_.size()) throw std::runtime_error("it ends too soon");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t ByteReader::varint() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = fixed<uint8_t>();
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw std::runtime_error("a number is too long");
}

int64_t ByteReader::zigzag() {
  const uint64_t value = varint();
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

Json ByteReader::thrift_value(unsigned type, int depth) {
  enum : unsigned {
    kTrue = 1,
    kFalse,
    kByte,
    kShort,
    kInt,
    kLong,
    kDouble,
    kBinary,
    kList,
    kSet,
    kStruct = 12
  };
  if (depth > kMaxJsonDepth) throw std::runtime_error("its description nests too deeply");
  switch (type) {
    case kTrue:
    case kFalse:
      return type == kTrue;
    case kByte:
      return fixed<uint8_t>();
    case kShort:
    case kInt:
    case kLong:
      return zigzag();
    case kDouble:
      return fixed<double>();
    case kBinary:
      return take(varint());
    case kStruct:
      return thrift_struct(depth + 1);
    case kList:
    case kSet: {
      const unsigned head = fixed<uint8_t>();
      const unsigned item = head & 15U;
      Json items = Json::array();
      for (uint64_t left = head >> 4 == 15 ? varint() : head >> 4; left > 0; --left)
        items.push_back(thrift_value(item <= kFalse ? kByte : item, depth + 1));
      return items;
    }
    default:
      throw std::runtime_error("its description has a value of an unknown type");
  }
}

Json ByteReader::thrift_struct(int depth) {
  Json object = Json::object();
  for (uint8_t field = 0;;) {
    const unsigned head = fixed<uint8_t>();
    if (head == 0) return object;
    field = static_cast<uint8_t>(head >> 4 == 0 ? zigzag() : field + (head >> 4));
    object[std::to_string(field)] = thrift_value(head & 15U, depth);
  }
}

std::vector<uint32_t> ByteReader::runs(unsigned width, size_t count) {
  if (width > 32) throw std::runtime_error("a page's numbers are too wide");
  std::vector<uint32_t> values(width == 0 ? count : 0);
  while (values.size() < count) {
    const uint64_t head = varint();
    const uint64_t length = std::min<uint64_t>(head >> 1, count);
    if ((head & 1) == 0) {
      uint32_t value = 0;
      const std::string_view bytes = take((width + 7) / 8);
      std::memcpy(&value, bytes.data(), bytes.size());
      values.insert(values.end(), length, value);
      continue;
    }
    const std::string_view packed = take(length * width);  // Groups of eight.
    for (uint64_t bit = 0; bit < packed.size() * 8 && values.size() < count; bit += width) {
      uint64_t window = 0;
      std::memcpy(&window, &packed[bit / 8], std::min<size_t>(8, packed.size() - bit / 8));
      values.push_back(static_cast<uint32_t>((window >> (bit % 8)) & ((uint64_t{1} << width) - 1)));
    }
  }
  values.resize(count);
  return values;
}

}  // namespace evalbisect
