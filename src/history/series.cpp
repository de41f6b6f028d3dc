#include "history/series.h"

#include <algorithm>

namespace evalbisect {

TextId TextTable::append(std::string_view text) {
  if (text.empty()) return 0;
  // A block never grows past what it reserved, so views into it stay valid.
  if (blocks_.empty() || blocks_.back().size() + text.size() > blocks_.back().capacity()) {
    blocks_.emplace_back().reserve(std::max<size_t>(text.size(), 1 << 16));
  }
  const std::string_view block = blocks_.back().append(text);
  texts_.push_back(block.substr(block.size() - text.size()));
  return static_cast<TextId>(texts_.size() - 1);
}

TextId TextTable::intern(std::string_view text) {
  if (text.empty()) return 0;
  // As with jobs, the hash stands for the text: among a million, two collide once in 30 million stores.
  const uint64_t hash = std::hash<std::string_view>()(text);
  if (const auto known = ids_.find(hash); known != ids_.end()) return known->second;
  const TextId id = append(text);
  ids_.emplace(hash, id);
  return id;
}

}  // namespace evalbisect
