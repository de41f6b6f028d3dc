#pragma once

#include "workflow/bisect/dependency_lines.h"
#include "workflow/bisect/stage.h"

namespace evalbisect {

// Follows a culprit into the dependency that it moved, and fills in the result's `dependency` and `packages`.
// Whatever stands in the way becomes a note.
class DependencySearch {
 public:
  // `search_line` searches a further line for the same symptom, and lists it among the result's stages.
  DependencySearch(Search& search, const Experiment& cell, BisectResult& result,
                   std::function<std::unique_ptr<Stage>(SearchLine)> search_line)
      : search_(search), cell_(cell), result_(result), search_line_(std::move(search_line)) {}

  void follow(const Stage& found);

 private:
  void follow_pins(const SearchPoint& good, const SearchPoint& bad);
  void follow_packages(const SearchPoint& image);
  bool search_move(const Move& move, const SearchPoint& good, const SearchPoint& bad);
  void search_together(const Move& move, const SearchPoint& good, const SearchPoint& bad);
  void search_merge(const Stage& stage);
  void search_release(const Stage& releases);
  bool runs_at(const Experiment& probe, const SearchPoint& point);
  bool adopt(const Stage& stage);
  void attempt(const std::string& what, const std::function<void()>& work);

  Search& search_;
  const Experiment& cell_;
  BisectResult& result_;
  std::function<std::unique_ptr<Stage>(SearchLine)> search_line_;
};

// What a search of one dependency found, as a part of the engine's result. Nothing if it blames nothing.
std::optional<Dependency> dependency_of(const BisectResult& result, const Experiment& cell);

}  // namespace evalbisect
