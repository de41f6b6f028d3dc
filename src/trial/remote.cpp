#include <fmt/format.h>

#include "base/git.h"
#include "base/hash.h"
#include "base/progress.h"
#include "trial/baseline.h"
#include "trial/provenance.h"
#include "trial/trial.h"
#include "trial/verdict.h"

namespace evalbisect {
namespace {

// The engine is unknown, so each built-in profile's way to ask is tried.
std::string remote_version(const std::string& url, const Strings& headers) {
  for (const std::string& name : builtin_engine_names()) {
    const JsonEndpoint version = read_engine(Node::scalar(name), {}, "").version;
    const HttpResponse response = fetch({.url = url + version.path, .headers = headers, .timeout = 2});
    if (response.status == 0) break;
    std::string text = json_string(try_parse_json(response.body).value_or(Json()), version.key);
    if (!text.empty()) return text;
  }
  return "";
}

}  // namespace

Run evaluate_remote(const RemoteEvaluation& remote, const std::vector<Run>& baseline_runs,
                    const Store& store) {
  const Exam exam(remote.eval);
  Reference reference;
  if (!baseline_runs.empty()) reference.baseline = make_baseline(baseline_runs, exam, remote.gate.metric);
  Target target = remote.target;
  if (!target.repo.empty())
    target.commit = Repository(target.repo).resolve(target.commit.empty() ? "HEAD" : target.commit);

  const Strings headers = auth_headers(remote.eval);
  Endpoint endpoint{server_url(remote.url), remote.eval.model};
  Run run{.name = remote.name, .cell = remote.name, .launch = random_hex(12), .origin = "eval"};
  describe_exam(run, exam, remote.gate);
  RunWriter writer(store.folder("runs"), run);
  const auto fault = catch_fault([&] {
    if (endpoint.model.empty()) endpoint.model = served_model(endpoint.url, headers);
    if (endpoint.model.empty()) endpoint.model = "default";
    run.model = endpoint.model;
    run.surroundings.engine_version = remote_version(endpoint.url, headers);
    record_base(run, target);
    if (!run.base) note_missing_base(run);
    if (run.tally.planned > 0) {
      say(fmt::format("Asking {} {}, {} at a time", endpoint.url, count_of(run.tally.planned, "question"),
                      remote.eval.concurrency));
    }
    ServerWatch unknown;
    evaluate({exam, remote.gate, reference, endpoint, remote.stall}, unknown, writer, run);
  });
  if (fault) apply_fault(run, *fault);
  writer.finish(run);
  return run;
}

}  // namespace evalbisect
