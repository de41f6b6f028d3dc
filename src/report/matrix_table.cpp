#include "report/matrix_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "report/formats/document.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

constexpr size_t kMostPivotColumns = 4;

using RunGroup = std::vector<const Run*>;
using RunText = std::function<std::string(const Run&)>;

// Groups in the order in which their keys first appear.
std::vector<RunGroup> group_runs(const RunGroup& runs, const RunText& key) {
  std::vector<RunGroup> groups;
  std::map<std::string, size_t> index_of;
  for (const Run* run : runs) {
    const auto [entry, fresh] = index_of.emplace(key(*run), groups.size());
    if (fresh) groups.emplace_back();
    groups[entry->second].push_back(run);
  }
  return groups;
}

Strings distinct_texts(const RunGroup& runs, const RunText& text) {
  Strings values;
  for (const RunGroup& group : group_runs(runs, text)) values.push_back(text(*group[0]));
  return values;
}

RunText axis_value(const std::string& key) {
  return [key](const Run& run) {
    const auto found = std::ranges::find_if(run.axes, [&](const auto& axis) { return axis.first == key; });
    return found == run.axes.end() ? "" : found->second;
  };
}

std::string base_text(const Run& run) { return short_commit(run.base.value_or("")); }

std::string accuracy_text(const Run& run) {
  if (!run.tally.accuracy) return "";
  const std::string score = fmt::format("{:.3f}", *run.tally.accuracy);
  return run.tally.answered < run.tally.planned
             ? fmt::format("{} ({} of {} asked)", score, run.tally.answered, run.tally.planned)
             : score;
}

std::string verdict_text(const Run& run) {
  if (run.id.empty()) return "NOT RUN";
  const size_t earlier = run.gate.earlier_launches.size();
  return verdict_label(run) + (earlier == 0 ? "" : fmt::format(" over {} launches", earlier + 1));
}

// The drift that passes its limit furthest.
std::string drift_text(const RunGroup& row) {
  std::vector<Drift> drifts;
  for (const Run* run : row) std::ranges::copy(drifts_of(*run), std::back_inserter(drifts));
  if (drifts.empty()) return "";
  const Drift worst = std::ranges::max(drifts, {}, [](const Drift& drift) {
    return std::pair(drift.drifted, drift.limit > 0 ? drift.distance / drift.limit : 0);
  });
  return worst.drifted ? fmt::format("DRIFT {:.2g} > {:.2g}", worst.distance, worst.limit) : "none";
}

// Every key, starting with those of the run that has most: an included cell names only a few.
Strings axes_of(RunGroup runs) {
  std::ranges::stable_sort(runs, std::greater(), [](const Run* run) { return run->axes.size(); });
  Strings axes;
  for (const Run* run : runs) {
    for (const auto& [key, value] : run->axes) {
      if (std::ranges::find(axes, key) == axes.end()) axes.push_back(key);
    }
  }
  return axes;
}

// Shards and resumed nights finish cells out of order. Values keep the order in which they first appear.
RunGroup sorted_by_axes(RunGroup runs, const Strings& axes) {
  std::map<const Run*, std::vector<size_t>> places;
  for (const std::string& axis : axes) {
    const RunText value = axis_value(axis);
    const std::vector<RunGroup> groups = group_runs(runs, value);
    for (size_t i = 0; i < groups.size(); ++i) {
      for (const Run* run : groups[i]) places[run].push_back(value(*run).empty() ? groups.size() : i);
    }
  }
  std::ranges::stable_sort(runs,
                           [&](const Run* one, const Run* other) { return places[one] < places[other]; });
  return runs;
}

// Lays out the runs of one recipe, or those of all recipes with no axes.
class MatrixLayout {
 public:
  explicit MatrixLayout(const RunGroup& runs) : axes_(axes_of(runs)), runs_(sorted_by_axes(runs, axes_)) {
    for (auto axis = axes_.rbegin(); axis != axes_.rend() && pivot_.empty(); ++axis) try_pivot(*axis);
    if (pivot_.empty()) {
      for (const Run* run : runs_) rows_.push_back({run});
    }
  }

  MatrixTable table() {
    table_.rows.resize(rows_.size());
    if (axes_.empty()) add_column("cell", [](const Run& run) { return run.cell; });
    for (const std::string& axis : axes_) {
      if (axis != pivot_) add_column(axis_title(axis), axis_value(axis));
    }
    Strings caption = axes_.empty() ? Strings{} : Strings{runs_[0]->name};
    add_unless_shared("base", base_text, "at ", caption);
    add_unless_shared("hardware", [](const Run& run) { return run.surroundings.hardware; }, "on ", caption);
    table_.caption = join(caption, " ");
    if (axes_.empty() && !caption.empty()) table_.caption[0] = upper(table_.caption)[0];
    add_verdicts();
    add_scores();
    add_column("baseline", [](const Run& run) { return decimals(run.gate.baseline_accuracy, 3); });
    add_column("accept length", [](const Run& run) { return decimals(run.accept_length, 2); });
    add_cells("drift", drift_text);
    return table_;
  }

 private:
  // Tidy means few columns, fewer rows, and a place of its own for every score.
  void try_pivot(const std::string& axis) {
    const RunText value = axis_value(axis);
    Strings values = distinct_texts(runs_, value);
    std::erase(values, "");
    if (!axis.starts_with("eval.") || values.size() < 2 || values.size() > kMostPivotColumns) return;
    std::vector<RunGroup> rows = group_runs(runs_, [&](const Run& run) {
      Json rest = Json::array();
      for (const std::string& other : axes_) rest.push_back(other == axis ? "" : axis_value(other)(run));
      return rest.dump();
    });
    const auto clashes = [&](const RunGroup& row) { return distinct_texts(row, value).size() < row.size(); };
    const auto homeless = [&](const Run* run) { return run->tally.accuracy && value(*run).empty(); };
    if (rows.size() == runs_.size() || std::ranges::any_of(rows, clashes) ||
        std::ranges::any_of(runs_, homeless))
      return;
    pivot_ = axis;
    pivot_values_ = std::move(values);
    rows_ = std::move(rows);
  }

  // The end of a dotted key, unless another axis ends the same.
  std::string axis_title(const std::string& axis) const {
    const auto last = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
    return std::ranges::count(axes_, last(axis), last) == 1 ? last(axis) : axis;
  }

  void add_cells(const std::string& title, const std::function<std::string(const RunGroup&)>& text) {
    Strings cells;
    for (const RunGroup& row : rows_) cells.push_back(text(row));
    if (std::ranges::all_of(cells, &std::string::empty)) return;
    table_.header.push_back(title);
    for (size_t i = 0; i < cells.size(); ++i) table_.rows[i].push_back(std::move(cells[i]));
  }

  // Where the runs of a row disagree, the cell lists their values in the order of the pivoted columns.
  void add_column(const std::string& title, const RunText& text) {
    add_cells(title, [&](const RunGroup& row) {
      if (distinct_texts(row, text).size() == 1) return text(*row[0]);
      Strings values;
      for (const std::string& value : pivot_values_) {
        const Run* run = run_at(row, value);
        values.push_back(run == nullptr || text(*run).empty() ? "-" : text(*run));
      }
      return join(values, " / ");
    });
  }

  void add_unless_shared(const std::string& title, const RunText& text, const char* word, Strings& caption) {
    Strings values = distinct_texts(runs_, text);
    std::erase(values, "");
    if (values.size() == 1) caption.push_back(word + values[0]);
    if (values.size() > 1) add_column(title, text);
  }

  void add_verdicts() {
    add_cells("verdict", [](const RunGroup& row) {
      return verdict_text(*std::ranges::max(row, {}, [](const Run* run) {
        return std::tuple(run->night_exit_code() == kExitFault, run->night_exit_code(), run->quarantined(),
                          run->gate.earlier_launches.size());
      }));
    });
  }

  void add_scores() {
    if (pivot_.empty()) add_column("accuracy", accuracy_text);
    for (const std::string& value : pivot_values_) {
      add_cells(axis_title(pivot_) + " " + value, [&](const RunGroup& row) -> std::string {
        const Run* run = run_at(row, value);
        if (run == nullptr) return "";
        const bool stands_out = run->exit_code() != kExitPass && distinct_texts(row, verdict_text).size() > 1;
        if (!stands_out) return accuracy_text(*run);
        const std::string verdict = verdict_text(*run);
        return std::string(trim(accuracy_text(*run) + " " + verdict.substr(0, verdict.find(" ("))));
      });
    }
  }

  const Run* run_at(const RunGroup& row, const std::string& value) const {
    const auto found =
        std::ranges::find_if(row, [&](const Run* run) { return axis_value(pivot_)(*run) == value; });
    return found == row.end() ? nullptr : *found;
  }

  Strings axes_;
  RunGroup runs_;
  std::string pivot_;
  Strings pivot_values_;
  std::vector<RunGroup> rows_;
  MatrixTable table_;
};

}  // namespace

std::vector<MatrixTable> matrix_tables(std::span<const Run> runs) {
  RunGroup all;
  std::map<std::string, bool> has_axes;
  for (const Run& run : runs) {
    all.push_back(&run);
    has_axes[run.name] |= !run.axes.empty();
  }
  std::vector<MatrixTable> tables;
  for (const RunGroup& group :
       group_runs(all, [&](const Run& run) { return has_axes[run.name] ? run.name : ""; }))
    tables.push_back(MatrixLayout(group).table());
  return tables;
}

}  // namespace evalbisect
