#include "result/run.h"

#include "result/hints.h"

namespace evalbisect {
namespace {

// Not named `fields`, so that this long list is compiled here alone.
void run_fields(auto& field, auto& run) {
  field("run", run.id);
  field("dir", run.dir);
  field("outcome", run.outcome);
  field("reason", run.reason);
  field("role", run.role);
  field("planned", run.tally.planned);
  field("answered", run.tally.answered);
  field("failed_requests", run.tally.failed_requests);
  field("correct", run.tally.correct);
  field("accuracy", run.tally.accuracy);
  field("metric", run.tally.metric);
  field("metrics", run.tally.metrics);
  field("stopped_early", run.stopped_early);
  field("fingerprint", run.fingerprint);
  field("layout_drift", run.layout_drift);
  field("fingerprinted", run.fingerprinted);
  field("fingerprint_replies", run.fingerprint_replies);
  field("finished", run.finished);
  field("diagnosis", run.diagnosis);
  field("expected", run.expected);
  field("as_expected", run.as_expected);
  field("gated", run.gated);
  field("gate", run.gate);
  field("retries", run.tally.retries);
  field("losses", run.tally.losses);
  field("flaws", run.tally.flaws);
  field("out_of_context", run.tally.out_of_context);
  field("by_position", run.tally.by_position);
  field("declines", run.tally.declines);
  field("peak_in_flight", run.tally.peak_in_flight);
  field("longest_prompt", run.tally.longest_prompt);
  field("passes", run.tally.passes);
  field("accept_length", run.accept_length);
  field("transfer", run.transfer);
  field("notes", run.notes);
  field("name", run.name);
  field("axes", run.axes);
  field("cell", run.cell);
  field("model", run.model);
  field("launch", run.launch);
  field("origin", run.origin);
  field("base", run.base);
  field("base_from", run.base_from);
  field("candidate", run.candidate);
  field("search", run.search);
  field("started", run.started);
  field("seconds", run.seconds);
  field("protocol", run.protocol);
  field("protocol_key", run.protocol_key);
  field("series", run.series);
  field("order_seed", run.order_seed);
  field("concurrency", run.concurrency);
  field("url", run.url);
  field("processes", run.processes);
  field("surroundings", run.surroundings);
  field("recipe", run.recipe);
  field("recipe_dir", run.recipe_dir);
  field("inputs", run.inputs);
}

}  // namespace

int Tally::count(Loss loss) const {
  const std::string name = name_of(loss);
  return (losses.contains(name) ? losses.at(name) : 0) + (flaws.contains(name) ? flaws.at(name) : 0);
}

int Tally::damaged() const {
  int sum = 0;
  for (const std::string_view name : names(Loss{})) {
    if (const Loss loss = *parse_name<Loss>(name); is_damage(loss)) sum += count(loss);
  }
  return sum;
}

int Run::exit_code() const {
  if (as_expected) return kExitPass;
  return expected && outcome == Outcome::kPass ? kExitFault : evalbisect::exit_code(outcome);
}

bool Run::complete() const {
  const bool scored = outcome == Outcome::kPass || outcome == Outcome::kAccuracyRegression ||
                      outcome == Outcome::kInconclusive;
  return finished && scored && tally.answered + tally.failed_requests == tally.planned;
}

void to_json(Json& json, const Run& run) {
  json = {{"schema", kSchema}};
  FieldWriter writer{json};
  run_fields(writer, run);
  json["hints"] = hints_for(run);
}

void from_json(const Json& json, Run& run) {
  FieldReader reader{json};
  run_fields(reader, run);
  if (run.search.is_null())
    run.origin = unmasked(run.origin, std::array{run.series.empty() ? "import" : "nightly"});
}

}  // namespace evalbisect
