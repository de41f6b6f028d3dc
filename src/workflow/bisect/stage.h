#pragma once

#include <map>
#include <memory>

#include "search/bisect.h"
#include "workflow/bisect/builder.h"
#include "workflow/bisect/past.h"
#include "workflow/bisect/reverts.h"
#include "workflow/bisect/search.h"

namespace evalbisect {

// What is still to be done, if the fault is clear and steady.
struct WorkLeft {
  double launches = 0, builds = 0;
  std::optional<double> seconds;
};

// The search of one line. Each step follows from the session's runs alone, which is all that resuming takes.
class Stage {
 public:
  // Without a `symptom`, the bad end defines it.
  Stage(Search& search, const Experiment& cell, SearchLine line, std::optional<Symptom> symptom = {});

  // Probes until there is a verdict, or a reason to stop.
  void run();

  // Launches the two ends, the good one no further than the bad one went. True if the good end does better.
  // Nothing if the search had to stop.
  std::optional<bool> ends_differ();

  const SearchLine& line() const { return line_; }
  const LinePast& past() const { return past_; }
  const std::vector<PlacedRun>& runs() const { return runs_; }  // In the order of the status's readings.
  const BisectStatus& status() const { return bisection_->status(); }
  const std::string& stop_reason() const { return stop_reason_; }  // Why it ended with no verdict.
  const LineBuilder& builder() const { return builder_; }
  WorkLeft work_left() const;

  const Experiment& probe() const { return probe_; }
  const std::string& machine(size_t number) const { return machines_.at(number); }
  bool reverts_at_bad_end(size_t point) { return reverts_.patch(point, line_.last()).has_value(); }
  const ProbeRun* latest_at(size_t point) const;  // Of this search, with nothing reverted; else null.

 private:
  // Shared with its launch. One that starts beside the ends learns how far to go as they finish.
  struct RunningProbe {
    BisectProbe probe;
    bool before_ends = false;
    std::mutex mutex;
    ProbeStopper stopper{0};
  };

  size_t number_machine(const std::string& hosts);
  LineBuilder::Order order_of(const BisectProbe& probe);
  std::vector<size_t> tried_points();
  const std::vector<PlacedRun>& own_runs();
  void reassess();
  void learn_of_test_command();
  bool must_stop();
  void start_probes();
  void start(const BisectProbe& probe, ProbeStopper stopper, bool before_ends = false);
  void build_ahead();
  void wait_for_probe();
  void record(const Session::Finished& finished);
  void wind_down();
  std::string progress_line() const;

  Search& search_;
  Session& session_;
  Experiment probe_;
  SearchLine line_;
  std::optional<Symptom> given_symptom_;
  LineReverts reverts_;
  Strings machines_;           // By number: the runner's, then any others that runs have had.
  std::vector<size_t> slots_;  // The machine of each probe that there is room for.
  LinePast past_;
  BisectProblem problem_;
  std::vector<PlacedRun> runs_;
  std::optional<Bisection> bisection_;
  std::string stop_reason_;

  std::map<size_t, std::shared_ptr<RunningProbe>> running_;  // By label.
  size_t jobs_ = 1, next_label_ = 0;
  std::optional<size_t> provisional_;
  std::vector<PlacedRun> own_runs_;
  size_t runs_seen_ = 0;
  std::set<std::string> given_up_;  // The last runs at points where the machine kept failing, in this call.
  int given_up_in_a_row_ = 0;
  std::optional<BisectProbe> newest_;  // The last probe started, until builds ahead of it are ordered.
  LineBuilder builder_;
};

}  // namespace evalbisect
