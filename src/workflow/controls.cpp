#include "workflow/controls.h"

#include <map>

namespace evalbisect {
namespace {

bool uses_dcp(const Recipe& recipe) {
  return std::ranges::any_of(recipe.server_roles(),
                             [&](const std::string& role) { return recipe.layout(role).dcp > 1; });
}

// Equal for cells that serve the same weights with the same code and settings, in whatever layout.
std::string layout_family(const Recipe& recipe) {
  Json identity{recipe.engine.profile["serve"].to_json()};
  for (const char* key : {"model", "image", "source", "build", "vendor", "flags", "env", "block_size"}) {
    identity.push_back(recipe.tree[key].to_json());
  }
  return dump_json(identity);
}

int decode_ranks(const Recipe& recipe) { return recipe.layout(recipe.server_roles().back()).ranks(); }

}  // namespace

int layout_complexity(const Recipe& recipe) {
  return (recipe.disaggregated ? 2 : 0) + (uses_dcp(recipe) ? 1 : 0);
}

std::vector<std::vector<size_t>> find_controls(std::span<const Cell> cells) {
  std::vector<std::string> families;
  std::map<std::pair<std::string, int>, std::vector<size_t>> by_kind;
  for (size_t index = 0; index < cells.size(); ++index) {
    families.push_back(layout_family(cells[index].recipe));
    if (!cells[index].expect)
      by_kind[{families.back(), layout_complexity(cells[index].recipe)}].push_back(index);
  }
  std::vector<std::vector<size_t>> controls(cells.size());
  for (size_t index = 0; index < cells.size(); ++index) {
    const Recipe& recipe = cells[index].recipe;
    const int complexity = layout_complexity(recipe);
    for (const int feature : {2, 1}) {
      const std::vector<size_t>& simpler = by_kind[{families[index], complexity & ~feature}];
      if ((complexity & feature) == 0 || simpler.empty()) continue;
      const auto same_size = std::ranges::find(
          simpler, decode_ranks(recipe), [&](size_t other) { return decode_ranks(cells[other].recipe); });
      controls[index].push_back(same_size != simpler.end() ? *same_size : simpler[0]);
    }
    if (controls[index].empty() && complexity == 3 && !by_kind[{families[index], 0}].empty()) {
      controls[index].push_back(by_kind[{families[index], 0}][0]);
    }
  }
  return controls;
}

}  // namespace evalbisect
