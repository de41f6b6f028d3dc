#include <fmt/format.h>

#include "base/git.h"
#include "base/hash.h"
#include "base/progress.h"
#include "recipe/recipe.h"
#include "trial/baseline.h"
#include "trial/evaluation.h"
#include "trial/provenance.h"
#include "trial/trial.h"
#include "trial/verdict.h"

namespace evalbisect {
namespace {

// The engine is unknown, so each built-in profile's way to ask is tried.
std::string remote_version(const std::string& url, const Strings& headers) {
  for (const std::string& name : builtin_engine_names()) {
    const JsonEndpoint version = builtin_engine(name).version;
    const HttpResponse response = fetch({.url = url + version.path, .headers = headers, .timeout = 2});
    if (response.status == 0) break;
    std::string text = json_string(try_parse_json(response.body).value_or(Json()), version.key);
    if (!text.empty()) return text;
  }
  return "";
}

}  // namespace

Run evaluate_remote(const std::string& url, Experiment experiment, const std::vector<Run>& baseline_runs,
                    const Store& store) {
  pin_questions(experiment);
  Pins& pins = experiment.pins;
  if (!pins.repo.empty())
    pins.commit = Repository(pins.repo).resolve(pins.commit.empty() ? "HEAD" : pins.commit);
  Evaluation evaluation{experiment};
  if (!baseline_runs.empty()) evaluation.reference.baseline = make_baseline(baseline_runs, experiment);
  const Strings headers = auth_headers(experiment.questions);
  Endpoint endpoint{server_url(url), experiment.questions.model};
  Run run = new_run(experiment, "eval");
  run.launch = random_hex(12);
  RunWriter writer(store.folder("runs"), run);
  const auto fault = catch_fault([&] {
    if (endpoint.model.empty()) endpoint.model = served_model(endpoint.url, headers);
    if (endpoint.model.empty()) endpoint.model = "default";
    run.model = endpoint.model;
    run.surroundings.engine_version = remote_version(endpoint.url, headers);
    record_base(run, pins);
    if (!run.base) note_missing_base(run);
    if (run.tally.planned > 0) {
      say(fmt::format("Asking {} {}, {} at a time", endpoint.url, count_of(run.tally.planned, "question"),
                      experiment.questions.concurrency));
    }
    ServerWatch unknown;
    evaluate(evaluation, {endpoint, unknown, preview_variables(experiment)}, false, writer, run);
  });
  if (fault) apply_fault(run, *fault);
  record_baseline_differences(run, baseline_runs);
  writer.finish(run);
  return run;
}

}  // namespace evalbisect
