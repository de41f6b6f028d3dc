#include "workflow/controls.h"

#include <map>

namespace evalbisect {
namespace {

// Equal for cells that serve the same weights with the same code and settings, in whatever layout.
std::string layout_family(const Experiment& cell) {
  Json shared = Json::array();
  for (const Setting& setting : cell.first_server().settings) {
    if (setting.for_any_layout) shared.push_back(setting);
  }
  return dump_json({cell.engine.name, cell.first_server().command, cell.model, cell.model_path, cell.image,
                    cell.pins, cell.build, cell.vendor, shared});
}

int decode_ranks(const Experiment& cell) { return cell.decoder().layout.ranks(); }

}  // namespace

int layout_complexity(const Experiment& cell) {
  const bool uses_dcp =
      std::ranges::any_of(cell.servers(), [](const Service& server) { return server.layout.dcp > 1; });
  return (cell.disaggregated() ? 2 : 0) + (uses_dcp ? 1 : 0);
}

std::vector<std::vector<size_t>> find_controls(std::span<const Experiment> cells) {
  std::vector<std::string> families;
  std::map<std::pair<std::string, int>, std::vector<size_t>> by_kind;
  for (size_t index = 0; index < cells.size(); ++index) {
    families.push_back(layout_family(cells[index]));
    if (!cells[index].expect) by_kind[{families.back(), layout_complexity(cells[index])}].push_back(index);
  }
  std::vector<std::vector<size_t>> controls(cells.size());
  for (size_t index = 0; index < cells.size(); ++index) {
    const Experiment& cell = cells[index];
    const int complexity = layout_complexity(cell);
    for (const int feature : {2, 1}) {
      const std::vector<size_t>& simpler = by_kind[{families[index], complexity & ~feature}];
      if ((complexity & feature) == 0 || simpler.empty()) continue;
      const auto same_size = std::ranges::find(simpler, decode_ranks(cell),
                                               [&](size_t other) { return decode_ranks(cells[other]); });
      controls[index].push_back(same_size != simpler.end() ? *same_size : simpler[0]);
    }
    if (controls[index].empty() && complexity == 3 && !by_kind[{families[index], 0}].empty()) {
      controls[index].push_back(by_kind[{families[index], 0}][0]);
    }
  }
  return controls;
}

}  // namespace evalbisect
