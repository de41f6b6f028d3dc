#include <fmt/format.h>

#include <functional>

#include "recipe/services.h"

namespace evalbisect {
namespace {

struct LayoutFacts {
  int tp, dcp;
  std::optional<int> prefill_dcp;  // Given for decode alone.
  bool disaggregated;
  std::optional<int> heads, kv_heads;
  std::optional<bool> mla;
  int ranks, nodes;
};

// Each gives what is wrong, or nothing. A profile names those that hold for its engine.
using LayoutCheck = std::function<std::string(const LayoutFacts&)>;

const std::map<std::string, LayoutCheck>& layout_checks() {
  static const std::map<std::string, LayoutCheck> checks{
      {"dcp_divides_tp",
       [](const LayoutFacts& f) {
         return f.tp % f.dcp == 0 ? "" : fmt::format("TP {} is not divisible by DCP {}", f.tp, f.dcp);
       }},
      {"nodes_divide_ranks",
       [](const LayoutFacts& f) {
         return f.ranks % f.nodes == 0 ? ""
                                       : fmt::format("{} cannot be spread evenly over {} nodes",
                                                     count_of(f.ranks, "rank"), f.nodes);
       }},
      {"tp_divides_heads",
       [](const LayoutFacts& f) {
         return !f.heads || *f.heads % f.tp == 0
                    ? ""
                    : fmt::format("{} attention heads are not divisible by TP {}", *f.heads, f.tp);
       }},
      {"dcp_within_kv_heads",
       [](const LayoutFacts& f) {
         if (f.dcp == 1 || f.mla == true || !f.kv_heads) return std::string();
         const bool fits = f.dcp <= f.tp / *f.kv_heads && (!f.heads || *f.heads / *f.kv_heads % f.dcp == 0);
         return fits ? ""
                     : fmt::format(
                           "without MLA, DCP {} must be at most TP {} / {} KV heads, and divide the query "
                           "heads "
                           "per KV head",
                           f.dcp, f.tp, *f.kv_heads);
       }},
      {"dcp_one_or_tp",
       [](const LayoutFacts& f) {
         return !f.disaggregated || f.dcp == 1 || f.dcp == f.tp
                    ? ""
                    : fmt::format("with prefill and decode apart, DCP {} must be 1 or equal TP {}", f.dcp,
                                  f.tp);
       }},
      {"dcp_needs_mla",
       [](const LayoutFacts& f) {
         return f.disaggregated && f.dcp > 1 && f.mla == false
                    ? "with prefill and decode apart, DCP above 1 needs an MLA model"
                    : "";
       }},
      {"dcp_equal_or_prefill_one", [](const LayoutFacts& f) {
         if (!f.prefill_dcp || f.prefill_dcp == f.dcp || (f.prefill_dcp == 1 && f.mla != false))
           return std::string();
         return fmt::format(
             "prefill has DCP {} and decode DCP {}; they must be equal, or prefill's 1 with an MLA model",
             *f.prefill_dcp, f.dcp);
       }}};
  return checks;
}

}  // namespace

Strings layout_warnings(const Experiment& experiment, const Node& tree, const Node& profile) {
  const Node& model = tree["model"];
  Strings warnings;
  for (const Service& server : experiment.servers()) {
    if (server.layout.pcp > 1) continue;  // Prefill context parallelism has other rules for DCP.
    const LayoutFacts facts{server.layout.tp.value_or(1),
                            server.layout.dcp.value_or(1),
                            server.kind == Service::Kind::kDecode
                                ? std::optional(experiment.first_server().layout.dcp.value_or(1))
                                : std::nullopt,
                            experiment.disaggregated(),
                            model["heads"].integer(),
                            model["kv_heads"].integer(),
                            model["mla"] ? std::optional(model["mla"].boolean()) : std::nullopt,
                            server.layout.ranks(),
                            server.nodes};
    for (const std::string& name : profile["layout_checks"].strings()) {
      const std::string problem = layout_checks().at(lower(name))(facts);
      if (problem.empty()) continue;
      warnings.push_back(fmt::format("{}: {} is known to reject this layout: {}",
                                     tree["topology"].where.str(), experiment.engine.name, problem));
    }
  }
  return warnings;
}

}  // namespace evalbisect
