#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "result/answer.h"
#include "result/outcome.h"

namespace evalbisect {

// One process of a launch, as it really ran.
struct ProcessRecord {
  std::string role;
  std::vector<std::string> argv;
  std::map<std::string, std::optional<std::string>> env;  // What the plan set; null is unset.
  std::vector<int> ports;                                 // Those that the plan gave it.
};

void fields(auto& field, Is<ProcessRecord> auto& process) {
  field("role", process.role);
  field("argv", process.argv);
  field("env", process.env);
  field("ports", process.ports);
}

// Where a run took place. Whatever could not be found out is empty.
struct Surroundings {
  std::string host;
  std::string hardware;  // "8 x NVIDIA H200", or the CPU. Baselines are kept apart by it.
  std::string image, image_digest;
  std::string engine_version;
  std::map<std::string, std::string> system;     // Kernel, distribution, drivers.
  std::map<std::string, std::string> packages;   // Name -> version.
  std::map<std::string, std::string> inherited;  // The caller's variables that engines are known to read.
};

void fields(auto& field, Is<Surroundings> auto& place) {
  field("host", place.host);
  field("hardware", place.hardware);
  field("image", place.image);
  field("image_digest", place.image_digest);
  field("engine_version", place.engine_version);
  field("system", place.system);
  field("packages", place.packages);
  field("inherited", place.inherited);
}

// What a launch took from outside its recipe. With the recipe, it is all that `repro` needs.
struct RunInputs {
  std::string repo, vendor;
  std::map<std::string, std::string> variables;  // The caller's that the recipe reads, less the secrets.
  std::map<std::string, std::string> datasets;   // `dataset` and `shots_from` in full, where they are files.
};

void fields(auto& field, Is<RunInputs> auto& inputs) {
  field("repo", inputs.repo);
  field("vendor", inputs.vendor);
  field("variables", inputs.variables);
  field("datasets", inputs.datasets);
}

// What the log of the role at fault says.
struct Diagnosis {
  std::string kind;  // Such as out_of_memory or bad_flag; see the `log` section of an engine profile.
  std::string line;  // The first real error.
  std::vector<std::string> tail;
};

void fields(auto& field, Is<Diagnosis> auto& diagnosis) {
  field("kind", diagnosis.kind);
  field("line", diagnosis.line);
  field("tail", diagnosis.tail);
}

// How the score was judged. With neither floor nor baseline the run is ungated.
struct GateRecord {
  std::optional<double> floor;
  std::vector<std::string> baseline_runs;  // baseline.json in the run's folder has their answers.
  std::optional<double> baseline_accuracy;
  std::optional<double> drop, drop_bound, p_value;  // The bound is the 95% upper one.
  std::optional<std::pair<double, double>> band;    // Where a healthy score falls.
  bool launch_again = false;                        // Inconclusive, and the budget allows another launch.
  std::vector<std::string> earlier_launches;        // Runs pooled with this one, when it is a relaunch.
};

void fields(auto& field, Is<GateRecord> auto& gate) {
  field("floor", gate.floor);
  field("baseline_runs", gate.baseline_runs);
  field("baseline_accuracy", gate.baseline_accuracy);
  field("drop", gate.drop);
  field("drop_bound", gate.drop_bound);
  field("p_value", gate.p_value);
  field("band", gate.band);
  field("launch_again", gate.launch_again);
  field("earlier_launches", gate.earlier_launches);
}

// How far a run's fingerprint of log-probabilities lies from another's.
struct Drift {
  double distance = 0;
  double limit = 0;  // Learned from this model's own noise.
  bool drifted = false;
  std::string onset;    // If it drifted, where the difference starts, in words.
  std::string against;  // "the baseline", or another cell.
};

void fields(auto& field, Is<Drift> auto& drift) {
  field("distance", drift.distance);
  field("limit", drift.limit);
  field("drifted", drift.drifted);
  field("onset", drift.onset);
  field("against", drift.against);
}

// The answers at send positions first to last.
struct PositionBand {
  int first = 0, last = 0, answered = 0, correct = 0;
};

void fields(auto& field, Is<PositionBand> auto& band) {
  field("first", band.first);
  field("last", band.last);
  field("answered", band.answered);
  field("correct", band.correct);
}

// The counts of one evaluation, and the conditions that it covered.
struct Tally {
  int planned = 0, answered = 0, correct = 0, failed_requests = 0, retries = 0;
  std::optional<double> accuracy;  // Of the answered.
  std::string metric;              // The one behind `correct` and `accuracy`.
  std::map<std::string, double> metrics;
  std::map<std::string, int> losses;  // By name_of(Loss).
  std::map<std::string, int> flaws;   // The same for right answers.
  int out_of_context = 0;             // Of those out of budget: the ones that ended with tokens to spare.
  std::vector<PositionBand> by_position;
  bool declines = false;  // Later answers are worse than earlier ones beyond chance.
  int peak_in_flight = 0;
  std::optional<int> longest_prompt;  // In tokens.
  int passes = 1;

  int count(Loss loss) const;  // Replies with it, right or wrong.
  int damaged() const;         // The same for any damage; see is_damage().
};

// run.json. The same object is what `run --json` prints.
struct Run {
  std::string id;
  std::string dir;  // Where it lies now: filled in on loading, since run folders move.
  bool finished = false;
  Outcome outcome = Outcome::kInterrupted;
  std::string reason;
  std::optional<std::string> role;  // The process at fault.
  std::optional<Diagnosis> diagnosis;
  std::optional<Outcome> expected;  // What the recipe expects, if not a pass.
  bool as_expected = false;         // The recipe expects a failure, and got it.

  Tally tally;
  bool stopped_early = false;
  bool gated = false;
  GateRecord gate;
  std::optional<Drift> fingerprint;  // From the baseline; nothing if there was nothing to compare.
  std::vector<Drift> layout_drift;   // From simpler layouts of the same nightly.
  bool fingerprinted = false;        // The folder has fingerprint.json.
  int fingerprint_replies = 0;
  std::optional<double> accept_length;
  std::string transfer;  // "verified" or "not_verified" for a 1P1D stack that was scored; else empty.
  std::vector<std::string> notes;

  std::string name;                                       // The recipe's; "eval" for `eval`.
  std::vector<std::pair<std::string, std::string>> axes;  // This cell's place in the matrix.
  std::string cell;                                       // The name with the axes: "kimi [tp=2]".
  std::string model;
  std::string launch;  // Shared by the runs of one launch.
  std::string origin;  // The command that made it: run, eval, nightly, bisect, import...
  std::optional<std::string> base;
  std::string base_from;                  // commit, image or version
  std::string candidate;                  // The value of ${CANDIDATE}.
  Json search;                            // For a probe: which search made it, and for what. Else null.
  std::string started;                    // UTC.
  std::map<std::string, double> seconds;  // build, startup, eval

  Json protocol;             // Every setting that changes prompts or scores.
  std::string protocol_key;  // Its hash: runs are comparable only if this is equal.
  std::string series;        // A hash of cell, model, protocol and hardware: who may be whose baseline.
  std::optional<uint32_t> order_seed;  // Null for dataset order.
  int concurrency = 0;
  std::string url;
  std::vector<ProcessRecord> processes;
  Surroundings surroundings;
  Json recipe;             // The cell's whole recipe, model entry included, with variables not filled in.
  std::string recipe_dir;  // What its relative paths start from.
  RunInputs inputs;

  // As CI counts it: an expected failure is a pass, and a pass in its place is a fault.
  int exit_code() const;

  // Every planned question was asked, and the stack stayed up.
  bool complete() const;

  // Made to investigate a failure, so it says nothing of how its cell is doing now.
  bool is_probe() const { return origin == "bisect" || origin == "narrow" || origin == "repro"; }
};

void to_json(Json& json, const Run& run);
void from_json(const Json& json, Run& run);

}  // namespace evalbisect
