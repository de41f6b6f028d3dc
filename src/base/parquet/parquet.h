#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace evalbisect {

inline bool is_parquet(std::string_view bytes) { return bytes.starts_with("PAR1"); }

// Each row as an object with the `wanted` columns, which may hold numbers, texts or lists of them. It reads
// what Hugging Face, pandas and Polars write by default; Apache's own library is in few distributions. Throws
// InputError, also if the values take more than `limit` bytes.
std::vector<Json> read_parquet(std::string_view bytes, const std::string& file,
                               const std::function<bool(const std::string&)>& wanted, size_t limit);

}  // namespace evalbisect
