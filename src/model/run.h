#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/answer.h"
#include "model/experiment.h"
#include "model/outcome.h"
#include "model/quarantine.h"

namespace evalbisect {

// One process of a launch, as it really ran.
struct ProcessRecord {
  std::string role;
  std::vector<std::string> argv;
  std::map<std::string, std::optional<std::string>> env;  // What the plan set; null is unset.
  std::vector<int> ports;                                 // Those that the plan gave it.
  int worker = 0, node = 0;
  std::string name;                 // Empty if it is the role's only process.
  std::string host, address;        // The machine, and where its peers reach it.
  std::string image, image_digest;  // Where the role has an image of its own.

  const std::string& label() const { return name.empty() ? role : name; }
};
EVALBISECT_FIELDS(ProcessRecord, role, argv, env, ports, worker, node, name, host, address, image,
                  image_digest)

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
EVALBISECT_FIELDS(Surroundings, host, hardware, image, image_digest, engine_version, system, packages,
                  inherited)

// What a launch took from outside its recipe. With the recipe, it is all that `repro` needs.
struct RunInputs {
  std::string repo, vendor;
  std::map<std::string, std::string> variables;  // The caller's that the recipe reads, less the secrets.
  std::map<std::string, std::string> datasets;   // `dataset` and `shots_from` as files, or a command's `dir`.
};
EVALBISECT_FIELDS(RunInputs, repo, vendor, variables, datasets)

// One dependency as a run had it.
struct SourceRecord : SourcePin {
  std::string repo;
  bool follows_engine = false;  // The engine's commit chose it.
};
EVALBISECT_FIELDS(SourceRecord, repo, revision, patch, submodule, follows_engine)

// Web pages for a report to link to. Whatever is unknown is empty.
struct RunLinks {
  std::string ci_job, repo;
  std::map<std::string, std::string> sources;  // Each dependency's repository.
};
EVALBISECT_FIELDS(RunLinks, ci_job, repo, sources)

// What the log of the role at fault says.
struct Diagnosis {
  std::string kind;  // Such as out_of_memory or bad_flag; see the `log` section of an engine profile.
  std::string line;  // The first real error.
  std::vector<std::string> tail;
};
EVALBISECT_FIELDS(Diagnosis, kind, line, tail)

// How the score was judged. With neither floor nor baseline the run is ungated.
struct GateRecord {
  std::optional<double> floor;
  std::vector<std::string> baseline_runs;  // baseline.json in the run's folder has their answers.
  std::optional<double> baseline_accuracy;
  std::optional<double> drop, drop_bound, p_value;  // The bound is the 95% upper one.
  std::optional<std::pair<double, double>> band;    // Where a healthy score falls.
  bool launch_again = false;                        // Inconclusive, and the budget allows another launch.
  std::vector<std::string> earlier_launches;        // Runs pooled with this one, when it is a relaunch.
  std::optional<double> alpha, tau;    // This cell's share of false alarms, and the launch noise allowed for.
  std::optional<double> disagreement;  // The share of questions on which two of the runs compared differ.
};
EVALBISECT_FIELDS(GateRecord, floor, baseline_runs, baseline_accuracy, drop, drop_bound, p_value, band,
                  launch_again, earlier_launches, alpha, tau, disagreement)

// How far a run's fingerprint of log-probabilities lies from another's.
struct Drift {
  double distance = 0;
  double limit = 0;  // Learned from this model's own noise.
  bool drifted = false;
  std::string onset;    // If it drifted, where the difference starts, in words.
  std::string against;  // "the baseline", or another cell.

  bool is_same() const {
    return distance < 1e-3;
  }  // Far stricter than `limit`, which lets small faults through.
};
EVALBISECT_FIELDS(Drift, distance, limit, drifted, onset, against)

// The answers at send positions first to last.
struct PositionBand {
  int first = 0, last = 0, answered = 0, correct = 0;
};
EVALBISECT_FIELDS(PositionBand, first, last, answered, correct)

// The answers that one worker had a part in.
struct WorkerScore {
  int answered = 0, correct = 0;
};
EVALBISECT_FIELDS(WorkerScore, answered, correct)

// The needles at one length and depth.
struct NeedleScore {
  int length = 0, depth = 0, answered = 0, correct = 0;
};
EVALBISECT_FIELDS(NeedleScore, length, depth, answered, correct)

// How a recipe's test command ended.
struct CommandRecord {
  std::vector<std::string> argv;
  std::optional<int> exit_code;  // Nothing if a signal or its time limit ended it.
  bool timed_out = false;
  bool cut_short = false;           // It stopped before its last case, as with `pytest -x`.
  bool scored = false;              // The gate judged its items, rather than its exit status alone.
  std::vector<std::string> failed;  // Its failing test cases, sorted.

  bool names_all_failures() const { return !failed.empty() && !cut_short; }
};
EVALBISECT_FIELDS(CommandRecord, argv, exit_code, timed_out, cut_short, scored, failed)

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
  std::vector<NeedleScore> by_length_and_depth;
  bool declines = false;  // Later answers are worse than earlier ones beyond chance.
  int peak_in_flight = 0;
  std::optional<int> longest_prompt;  // In tokens.
  int passes = 1;

  int count(Loss loss) const;  // Replies with it, right or wrong.
  int damaged() const;         // The same for any damage; see is_damage().
};
EVALBISECT_FIELDS(Tally, planned, answered, failed_requests, correct, accuracy, metric, metrics, retries,
                  losses, flaws, out_of_context, by_position, declines, peak_in_flight, longest_prompt,
                  passes, by_length_and_depth)

// One thing that two runs did not share. A side that lacks it has nothing.
struct Difference {
  std::string kind;  // commit, image, flag, env, package, hardware, system, evaluation or recipe
  std::string name;  // Within the kind. For flags and env it starts with the roles: "prefill, decode: --tp".
  std::optional<std::string> before, after;
};
EVALBISECT_FIELDS(Difference, kind, name, before, after)

// What a failed run did not share with the newest run of its baseline.
struct BaselineDifferences {
  std::string run;
  std::vector<Difference> differences;
};
EVALBISECT_FIELDS(BaselineDifferences, run, differences)

inline constexpr const char* kPatchFile = "source.patch";  // In a run's folder.

// run.json. The same object is what `run --json` prints.
struct Run {
  std::string id;
  std::string dir;  // Where it lies now: filled in on loading, since run folders move.
  bool finished = false;
  Outcome outcome = Outcome::kInterrupted;
  std::string reason;
  std::optional<std::string> role;  // The one at fault; and which of its processes, if that is known.
  std::optional<int> worker, node;
  std::optional<Diagnosis> diagnosis;
  std::optional<Outcome> expected;  // What the recipe expects, if not a pass.
  bool as_expected = false;         // The recipe expects a failure, and got it.
  std::optional<QuarantineRecord> quarantine;
  std::optional<BaselineDifferences> baseline_differences;

  Tally tally;
  std::optional<CommandRecord> command;
  bool untested = false;  // See leave_untested().
  bool stopped_early = false;
  int stragglers = 0;        // Slow replies that could not change a search's mind, and were not waited for.
  bool out_of_time = false;  // A time budget ended it.
  bool gated = false;
  GateRecord gate;
  std::optional<Drift> fingerprint;  // From the baseline; nothing if there was nothing to compare.
  std::vector<Drift> layout_drift;   // From simpler layouts of the same nightly.
  bool fingerprinted = false;        // The folder has fingerprint.json.
  int fingerprint_replies = 0;
  std::optional<double> accept_length;
  std::string transfer;  // "verified" or "not_verified" if prefill and decode were scored; else empty.
  std::map<std::string, WorkerScore>
      by_worker;  // Where a role has several, and the router says who answered.
  std::vector<std::string> notes;

  std::string name;  // The recipe's; "eval" for `eval`.
  Axes axes;         // This cell's place in the matrix.
  std::string cell;  // The name with the axes: "kimi [tp=2]".
  std::string model;
  std::string launch;  // Shared by the runs of one launch.
  std::string origin;  // The command that made it: run, eval, nightly, bisect, import...
  std::optional<std::string> base;
  std::string base_from;   // commit, image or version
  std::string candidate;   // The value of ${CANDIDATE}.
  std::string branch;      // The side branch that the base was on. Empty for the main one.
  std::string merge_base;  // If it tested the head of a pull request.
  std::map<std::string, SourceRecord> sources;
  bool patched = false;      // The folder has source.patch.
  Strings reverted;          // By that patch, in a search.
  bool clean_build = false;  // Its command built this very commit from nothing, or there is no build.
  std::string job;           // Which call, or series of resumed calls, of a nightly or a search made it.
  std::string started;       // UTC.
  std::map<std::string, double> seconds;  // build, startup, eval

  ProtocolSettings protocol;
  std::string protocol_key, series, trial_key;  // The last two are Experiment's.
  std::optional<uint32_t> order_seed;           // Null for dataset order.
  int concurrency = 0;
  std::string url;
  std::vector<ProcessRecord> processes;
  Surroundings surroundings;
  JsonText recipe;         // The cell's whole recipe, model entry included, with variables not filled in.
  std::string recipe_dir;  // What its relative paths start from.
  RunInputs inputs;
  RunLinks links;

  // The name of the process at fault, or else of its role; or nothing.
  std::string at_fault() const;
  void blame(const std::optional<std::string>& process_or_role);

  // The stack served, but the test says nothing of it.
  void leave_untested(std::string why);

  // Whether it has this outcome, with `message` in its reason or at the end of its log.
  bool ended_as(Outcome wanted, const std::string& message) const;

  // As CI counts it: an expected failure is a pass, and a pass in its place is a fault.
  int exit_code() const;

  // A known failure. It is still a fault, but not for the nightly's exit code or colour.
  bool quarantined() const { return quarantine && quarantine->state == QuarantineState::kHeld; }
  int night_exit_code() const { return quarantined() ? kExitPass : exit_code(); }

  bool by_command() const { return !protocol.command.empty(); }

  // Every planned question was asked, and the stack stayed up.
  bool complete() const;

  // The code that it tested, less any patch.
  Pins pins() const {
    return {.repo = inputs.repo,
            .commit = base_from == "commit" ? base.value_or("") : "",
            .candidate = candidate,
            .branch = branch};
  }

  std::string revision_of(const std::string& source) const {
    return sources.contains(source) ? sources.at(source).revision : "";
  }

  // What its gate asked for.
  std::optional<double> expected_accuracy() const {
    return gate.baseline_accuracy ? gate.baseline_accuracy : gate.floor;
  }

  bool launched() const { return outcome != Outcome::kBuildFailed && !processes.empty(); }

  // False if it says nothing of what it ran: the machine failed, or it was cut short from outside.
  bool is_evidence() const {
    return outcome != Outcome::kInfrastructure && outcome != Outcome::kInterrupted && !out_of_time;
  }

  // Made to investigate a failure or to judge a change, so it says nothing of how its cell is doing now.
  bool is_probe() const {
    return origin == "bisect" || origin == "narrow" || origin == "repro" || origin == "check";
  }
};

// What is known of an experiment's run before it starts.
Run describe_run_of(const Experiment& experiment);

// The image by its digest, if the run recorded one.
std::string pinned_image(const auto& place) {
  return place.image_digest.empty() ? place.image
                                    : place.image.substr(0, place.image.find('@')) + "@" + place.image_digest;
}

void to_json(Json& json, const Run& run);
void from_json(const Json& json, Run& run);

}  // namespace evalbisect
