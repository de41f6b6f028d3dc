#include "model/service.h"

#include <algorithm>

namespace evalbisect {

std::string canonical_flag(std::string_view flag) {
  const size_t dot = std::min(flag.find('.'), flag.size());
  return replace_all(flag.substr(0, dot), "_", "-").append(flag.substr(dot));
}

std::string Service::process_name(int worker, int node) const {
  return name + (workers > 1 ? "-" + std::to_string(worker) : "") +
         (node > 0 ? "-node" + std::to_string(node) : "");
}

std::optional<FlagUse> find_flag(const Strings& argv, const Strings& spellings) {
  for (size_t index = argv.size(); index-- > 0;) {
    const size_t equals = argv[index].find('=');
    const std::string name = canonical_flag(argv[index].substr(0, equals));
    if (std::ranges::none_of(spellings, [&](const std::string& s) { return canonical_flag(s) == name; }))
      continue;
    if (equals != std::string::npos) return FlagUse{index, argv[index].substr(equals + 1)};
    return FlagUse{index, index + 1 < argv.size() && !is_flag(argv[index + 1]) ? argv[index + 1] : ""};
  }
  return std::nullopt;
}

}  // namespace evalbisect
