#pragma once

#include <string>

#include "base/files.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

inline constexpr size_t kMaxYamlBytes = size_t{4} << 20;
inline constexpr size_t kMaxYamlDepth = 32;
inline constexpr size_t kMaxYamlNodes = 200'000;  // After aliases are expanded.

// One YAML document, with aliases and merge keys expanded. Throws InputError for bad syntax, a repeated key,
// a second document or a passed limit.
Node parse_yaml(const std::string& text, const std::string& file);
Node read_yaml(const fs::path& path);

// Text that parse_yaml() reads back as the same tree.
std::string dump_yaml(const Node& node);

}  // namespace evalbisect
