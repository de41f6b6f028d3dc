#include "base/parquet/parquet.h"

#include <fmt/format.h>
#include <snappy.h>
#include <zstd.h>

#include <bit>

#include "base/parquet/bytes.h"

// The numbers of fields, types and encodings are those of parquet.thrift.
namespace evalbisect {
namespace {

constexpr size_t kBytesOfAValue = 64;  // Beside its text.

uint64_t thrift_number(const Json& object, std::string_view path) {
  const Json& value = json_at(object, path);
  return value.is_number_integer() ? value.get<uint64_t>() : 0;
}

// A leaf of the schema.
struct ParquetColumn {
  std::string name;              // At the top of the schema.
  unsigned defined = 0;          // The definition level of a value that is not null.
  unsigned lists = 0;            // The repeated fields around it.
  unsigned defined_in_list = 0;  // The level from which a list has an item.
};

// The schema lists its nodes depth first.
std::vector<ParquetColumn> parquet_columns(const Json& schema) {
  enum : uint64_t { kRequired, kOptional, kRepeated };
  std::vector<ParquetColumn> leaves;
  std::vector<std::pair<ParquetColumn, uint64_t>> open;  // With the children that are still to come.
  for (const Json& node : schema) {
    ParquetColumn column;
    if (!open.empty()) {
      column = open.back().first;
      if (column.name.empty()) column.name = json_string(node, "4");
      column.defined += thrift_number(node, "3") == kRequired ? 0 : 1;
      column.lists += thrift_number(node, "3") == kRepeated ? 1 : 0;
      if (thrift_number(node, "3") == kRepeated) column.defined_in_list = column.defined;
      if (--open.back().second == 0) open.pop_back();
    }
    if (const uint64_t children = thrift_number(node, "5"); children > 0) {
      open.emplace_back(column, children);
    } else {
      leaves.push_back(column);
    }
  }
  return leaves;
}

class ParquetFile {
 public:
  ParquetFile(std::string_view bytes, size_t limit) : bytes_(bytes), left_(limit) {}

  std::vector<Json> read(const std::function<bool(const std::string&)>& wanted) {
    if (bytes_.size() < 12 || !bytes_.ends_with("PAR1")) throw std::runtime_error("it is cut short");
    const size_t end = bytes_.size() - 8;
    const Json footer = from(end - from(end).fixed<uint32_t>()).thrift_struct();
    const std::vector<ParquetColumn> columns = parquet_columns(json_at(footer, "2"));
    for (const Json& group : json_at(footer, "4")) {
      const size_t first = rows_.size();
      rows_.resize(first + spend(thrift_number(group, "3"), kBytesOfAValue), Json::object());
      for (size_t index = 0; index < columns.size(); ++index) {
        column_ = columns[index];
        if (!wanted(column_.name)) continue;
        if (column_.lists > 1 || std::ranges::count(columns, column_.name, &ParquetColumn::name) > 1)
          throw std::runtime_error("the column '" + column_.name +
                                   "' must hold plain values, or lists of them");
        next_row_ = first;
        read_chunk(json_at(group, fmt::format("1.{}.3", index)));
        if (next_row_ != rows_.size()) throw std::runtime_error("its columns differ in length");
      }
    }
    return std::move(rows_);
  }

 private:
  ByteReader from(uint64_t offset) const {
    ByteReader reader(bytes_);
    reader.take(offset);
    return reader;
  }

  size_t spend(uint64_t count, size_t size = 1) {
    if (count > left_ / size) throw std::runtime_error("it holds too much once unpacked");
    left_ -= count * size;
    return count;
  }

  std::string unpack(std::string_view packed, uint64_t size, uint64_t codec) {
    enum : uint64_t { kNone = 0, kSnappy = 1, kZstd = 6 };
    if (codec == kNone || size == 0) return std::string(packed);
    if (codec != kSnappy && codec != kZstd) throw std::runtime_error("its compression is not Snappy or zstd");
    std::string page(spend(size), '\0');
    size_t length = 0;
    const bool whole = codec == kZstd
                           ? ZSTD_decompress(page.data(), size, packed.data(), packed.size()) == size
                           : snappy::GetUncompressedLength(packed.data(), packed.size(), &length) &&
                                 length == size &&
                                 snappy::RawUncompress(packed.data(), packed.size(), page.data());
    if (!whole) throw std::runtime_error("a page is damaged");
    return page;
  }

  Json plain_value(ByteReader& page) const {
    enum : uint64_t { kInt32 = 1, kInt64 = 2, kFloat = 4, kDouble = 5, kByteArray = 6 };
    switch (type_) {
      case kInt32:
        return page.fixed<int32_t>();
      case kInt64:
        return page.fixed<int64_t>();
      case kFloat:
        return page.fixed<float>();
      case kDouble:
        return page.fixed<double>();
      case kByteArray:
        return page.take(page.fixed<uint32_t>());
      default:
        throw std::runtime_error("the column '" + column_.name + "' holds neither numbers nor texts");
    }
  }

  void read_chunk(const Json& chunk) {
    enum : uint64_t { kDataPage = 0, kDictionaryPage = 2, kDataPageV2 = 3 };
    type_ = thrift_number(chunk, "1");
    dictionary_.clear();
    const uint64_t codec = thrift_number(chunk, "4");
    const uint64_t start = thrift_number(chunk, thrift_number(chunk, "11") > 0 ? "11" : "9");
    for (ByteReader pages(from(start).take(thrift_number(chunk, "7"))); !pages.rest().empty();) {
      const Json header = pages.thrift_struct();
      ByteReader packed(pages.take(thrift_number(header, "3")));
      const uint64_t kind = thrift_number(header, "1");
      // The second version keeps the levels out of the compression.
      std::string_view repetitions = packed.take(thrift_number(header, "8.6"));
      std::string_view definitions = packed.take(thrift_number(header, "8.5"));
      const std::string unpacked =
          unpack(packed.rest(), thrift_number(header, "2") - repetitions.size() - definitions.size(),
                 json_at(header, "8.7") == false ? 0 : codec);
      ByteReader page(unpacked);
      if (kind == kDictionaryPage) {
        for (size_t left = spend(thrift_number(header, "7.1"), kBytesOfAValue); left > 0; --left)
          dictionary_.push_back(plain_value(page));
      } else if (kind == kDataPage) {
        if (column_.lists > 0) repetitions = page.take(page.fixed<uint32_t>());
        if (column_.defined > 0) definitions = page.take(page.fixed<uint32_t>());
        read_values(page, thrift_number(header, "5.1"), thrift_number(header, "5.2"), repetitions,
                    definitions);
      } else if (kind == kDataPageV2) {
        read_values(page, thrift_number(header, "8.1"), thrift_number(header, "8.4"), repetitions,
                    definitions);
      }
    }
  }

  void read_values(ByteReader page, uint64_t count, uint64_t encoding, std::string_view repetitions,
                   std::string_view definitions) {
    enum : uint64_t { kPlain = 0, kPlainDictionary = 2, kRleDictionary = 8 };
    if (encoding != kPlain && encoding != kPlainDictionary && encoding != kRleDictionary)
      throw std::runtime_error("the column '" + column_.name + "' is neither plain nor dictionary-encoded");
    const auto repeated = ByteReader(repetitions).runs(column_.lists, spend(count, kBytesOfAValue));
    const auto levels = ByteReader(definitions).runs(std::bit_width(column_.defined), count);
    const auto present = static_cast<size_t>(std::ranges::count(levels, column_.defined));
    const auto indices = encoding == kPlain || present == 0 ? std::vector<uint32_t>()
                                                            : page.runs(page.fixed<uint8_t>(), present);
    for (size_t at = 0, next = 0; at < count; ++at) {
      Json value;
      if (levels[at] == column_.defined)
        value = encoding == kPlain ? plain_value(page) : dictionary_.at(indices[next++]);
      if (value.is_string()) spend(value.get_ref<const std::string&>().size());
      next_row_ += repeated[at] == 0 ? 1 : 0;
      Json& cell = rows_.at(next_row_ - 1)[column_.name];
      if (column_.lists == 0) {
        cell = std::move(value);
      } else if (levels[at] >= column_.defined_in_list) {
        cell.push_back(std::move(value));
      }
    }
  }

  std::string_view bytes_;
  size_t left_;  // Of the limit.
  std::vector<Json> rows_;

  // The chunk that is being read.
  ParquetColumn column_;
  uint64_t type_ = 0;
  std::vector<Json> dictionary_;
  size_t next_row_ = 0;
};

}  // namespace

std::vector<Json> read_parquet(std::string_view bytes, const std::string& file,
                               const std::function<bool(const std::string&)>& wanted, size_t limit) {
  try {
    return ParquetFile(bytes, limit).read(wanted);
  } catch (const std::runtime_error& error) {
    throw InputError({file}, std::string("cannot be read as Parquet: ") + error.what());
  } catch (const std::exception&) {
    throw InputError({file}, "cannot be read as Parquet: a page is damaged");
  }
}

}  // namespace evalbisect
