#include "model/run.h"

#include "base/secrets.h"
#include "model/hints.h"

namespace evalbisect {
namespace {

// Not named `fields`, so that this long list is compiled here alone.
void run_fields(auto& field, auto& object) {
  field("run", object.id);
  EVALBISECT_EACH_FIELD(dir, outcome, reason, role, worker, node)
  fields(field, object.tally);
  EVALBISECT_EACH_FIELD(quarantine, baseline_differences)
  EVALBISECT_EACH_FIELD(stopped_early, stragglers, out_of_time, fingerprint, layout_drift, fingerprinted,
                        fingerprint_replies, finished, diagnosis, expected, as_expected, gated, gate,
                        accept_length, transfer, by_worker, notes, name, axes, cell, model, launch, origin,
                        base, base_from, candidate, branch, merge_base, sources, patched, reverted,
                        clean_build, job, started, seconds, protocol, protocol_key, series, trial_key,
                        order_seed, concurrency, url, processes, surroundings, recipe, recipe_dir, inputs,
                        command, untested, links)
}

// Release 0.1.0 left these out of the series, and so pooled cells that differ in them.
std::string series_told_apart(const Run& run) {
  const auto values = run.recipe.values();
  const auto value = [&](const std::string& key) {
    return values.contains(key) ? join(values.at(key), "") : "";
  };
  Experiment cell{.questions = {.model = value("eval.model")}};
  for (const auto& [name, text] : run.inputs.variables)
    cell.questions.model = replace_all(cell.questions.model, "${" + name + "}", text);
  for (const std::string& role :
       lower(value("topology.mode")) == "1p1d" ? Strings{"prefill.", "decode."} : Strings{"server."}) {
    const auto size = [&](const char* key) {
      return lower(value(values.contains("topology." + role + key) ? "topology." + role + key
                                                                   : "topology." + std::string(key)));
    };
    const bool switched_on = size("ep") == "true" || size("ep") == "yes" || size("ep") == "on";
    cell.services.push_back({.layout = {.ep = parse_int(size(switched_on ? "tp" : "ep")),
                                        .pp = parse_int(size("pp")),
                                        .pcp = parse_int(size("pcp")),
                                        .expert_parallel = switched_on}});
  }
  return extend_series_key(run.series, cell);
}

void migrate_from_first_release(const Json& json, Run& run) {
  run.job = json_string(json, "search.id");
  run.trial_key = json_string(json, "search.trial");
  if (run.job.empty())
    run.origin = unmasked(run.origin, std::array{run.series.empty() ? "import" : "nightly"});
  if (!run.series.empty()) run.series = series_told_apart(run);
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

std::string Run::at_fault() const {
  const auto found = std::ranges::find_if(processes, [&](const ProcessRecord& process) {
    return process.role == role && process.worker == worker && process.node == node;
  });
  return found != processes.end() ? found->label() : role.value_or("");
}

void Run::blame(const std::optional<std::string>& process_or_role) {
  const auto found = std::ranges::find(processes, process_or_role.value_or(""), &ProcessRecord::label);
  const bool known = found != processes.end();
  role = known ? found->role : process_or_role;
  worker = known ? std::optional(found->worker) : std::nullopt;
  node = known ? std::optional(found->node) : std::nullopt;
}

void Run::leave_untested(std::string why) {
  outcome = Outcome::kInconclusive;
  untested = true;
  reason = std::move(why);
}

bool Run::ended_as(Outcome wanted, const std::string& message) const {
  return outcome == wanted &&
         contains(reason + "\n" + (diagnosis ? join(diagnosis->tail, "\n") : ""), message);
}

int Run::exit_code() const {
  if (as_expected) return kExitPass;
  return expected && outcome == Outcome::kPass ? kExitFault : evalbisect::exit_code(outcome);
}

bool Run::complete() const {
  const bool scored = outcome == Outcome::kPass || outcome == Outcome::kAccuracyRegression ||
                      outcome == Outcome::kInconclusive;
  return finished && scored && !untested && tally.answered + tally.failed_requests == tally.planned;
}

Run describe_run_of(const Experiment& experiment) {
  const Questions& questions = experiment.questions;
  Run run{.tally = Tally{.planned = static_cast<int>(experiment.rows.size()),
                         .metric = experiment.gate.metric,
                         .passes = questions.warm ? 2 : 1},
          .name = experiment.name,
          .axes = experiment.axes,
          .cell = experiment.label(),
          .model = experiment.model,
          .candidate = experiment.pins.candidate,
          .branch = experiment.pins.branch,
          .merge_base = experiment.pins.merge_base,
          .patched = !experiment.pins.patch.empty(),
          .reverted = experiment.pins.reverted,
          .protocol = experiment.protocol,
          .protocol_key = experiment.protocol.key(),
          .concurrency = questions.concurrency,
          .recipe = JsonText(redact_settings(experiment.recipe.text.parse())),
          .recipe_dir = experiment.recipe.dir};
  if (experiment.expect) run.expected = experiment.expect->outcome;
  return run;
}

void to_json(Json& json, const Run& run) {
  json = {{"schema", kSchema}};
  FieldWriter writer{json};
  run_fields(writer, run);
  json["search"] =
      run.is_probe() && !run.job.empty() ? Json{{"id", run.job}, {"trial", run.trial_key}} : Json();
  json["hints"] = hints_for(run);
}

void from_json(const Json& json, Run& run) {
  FieldReader reader{json};
  run_fields(reader, run);
  if (!json.contains("job")) migrate_from_first_release(json, run);
}

}  // namespace evalbisect
