#include "history/python_json.h"

#include "base/pattern.h"

namespace evalbisect {

Json parse_python_json(std::string_view text, const Position& where) {
  static const Pattern token(R"("(?:[^"\\]|\\.)*"|NaN|-?Infinity)");
  if (!contains(text, "NaN") && !contains(text, "Infinity")) return parse_json(text, where);
  std::string plain;
  while (const auto match = token.find(text)) {
    const std::string_view found = (*match)[0];
    const size_t start = found.data() - text.data();
    plain.append(text.substr(0, start)).append(found[0] == '"' ? found : "null");
    text.remove_prefix(start + found.size());
  }
  return parse_json(plain.append(text), where);
}

}  // namespace evalbisect
