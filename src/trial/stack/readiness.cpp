#include "trial/stack/readiness.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/progress.h"
#include "trial/provenance.h"
#include "trial/stack/counters.h"

namespace evalbisect {
namespace {

constexpr double kPollSeconds = 0.03;
constexpr double kSlowPollSeconds = 0.2;  // After the first seconds, since engines log every request.
constexpr double kHealthTimeout = 30;     // SGLang's check generates a token, and allows itself 20 s.
constexpr double kErrorPatience = 20;     // How long healthy servers may answer a generation with errors.
constexpr double kJoinPatience = 60;      // How long a healthy worker may be unknown to the router.

class Startup {
 public:
  Startup(Stack& stack, const Experiment& experiment) : stack_(stack), experiment_(experiment) {}

  // A node after a worker's first answers no requests.
  void wait_for_health(int turn) {
    std::map<const PlannedProcess*, Health> waiting;
    for (const PlannedProcess& process : stack_.plan().processes) {
      if (process.turn == turn && (process.starts_first() || process.node == 0)) waiting[&process];
    }
    HttpLoop http;
    while (!waiting.empty()) {
      Strings names;
      for (auto& [process, health] : waiting) {
        names.push_back(process->name);
        ask_health(http, *process, health);
      }
      show_status(fmt::format("Waiting for {} ({})", join(names, ", "), format_duration(elapsed())));
      if (elapsed() > experiment_.startup_timeout) {
        const auto& [process, health] = *waiting.begin();
        throw stack_.explain(Outcome::kStartupFailed,
                             fmt::format("{} was not healthy after {} ({})", stack_.describe(*process),
                                         format_duration(experiment_.startup_timeout), health.last),
                             process->name);
      }
      http.poll(kPollSeconds, stack_.fds());
      stack_.check();
      std::erase_if(waiting, [](const auto& entry) { return entry.second.healthy; });
    }
  }

  // A router is ready once it knows one worker of each role, and the others may join it later.
  void wait_for_workers(const Endpoint& endpoint) {
    const CounterSnapshot before = snapshot_counters(stack_);
    std::set<std::string> seen;
    const double deadline = now() + std::min(kJoinPatience, experiment_.stall_timeout);
    for (int sent = 1;; ++sent) {
      for (const std::string& address : wait_for_generation(endpoint, sent).workers)
        seen.insert(worker_at(record_processes(stack_.plan()), address));
      const Strings idle =
          check_workers(stack_.engine(), stack_.plan(), before, snapshot_counters(stack_), seen).idle;
      if (idle.empty()) return;
      if (now() > deadline &&
          sent > kRequestsForEachWorker * std::ranges::distance(stack_.plan().workers())) {
        throw stack_.explain(Outcome::kStartupFailed,
                             fmt::format("{} is healthy, but the router sent it none of {} requests",
                                         join(idle, " and "), sent),
                             idle[0]);
      }
    }
  }

  // Each `variant` has a prompt of its own, so that a router that goes by prefix spreads them too.
  Reply wait_for_generation(const Endpoint& endpoint, int variant = 0) {
    Questions brief = experiment_.questions;
    brief.timeout = experiment_.startup_timeout;
    const HttpRequest request = probe_request(brief, endpoint, variant);
    std::optional<double> failing_since;
    for (;;) {
      const HttpResponse response = exchange(request);
      const auto result = read_reply(response, kTokensOfAProbe);
      const auto* error = std::get_if<RequestError>(&result);
      if (error == nullptr) return std::get<Reply>(result);
      last_error_ = error->message;
      // 503, or no connection, is how a router says "not yet". Anything else is a stack that does not work.
      const bool not_yet = response.status == 503 || response.status == 0;
      failing_since = not_yet ? std::nullopt : std::optional(failing_since.value_or(now()));
      const double patience = error->retryable ? std::min(kErrorPatience, experiment_.stall_timeout) : 2;
      if (failing_since && now() - *failing_since > patience) {
        throw stack_.explain(Outcome::kRequestErrors,
                             "every role is healthy, but a first generation fails: " + last_error_,
                             stack_.named_in(last_error_));
      }
      HttpLoop idle;
      for (const double until = now() + kSlowPollSeconds; now() < until;) watch(idle);
    }
  }

 private:
  struct Health {
    bool asking = false, healthy = false;
    double next = 0;
    std::string last = "no reply";
  };

  double elapsed() const { return now() - start_; }

  void ask_health(HttpLoop& http, const PlannedProcess& process, Health& health) {
    if (health.asking || now() < health.next) return;
    const std::string& path = process.health;
    if (process.starts_first() && path.empty()) {  // It may not speak HTTP, or listen at all.
      health = {false, !process.mentions(std::to_string(process.ports[0])) || stack_.listens(process),
                now() + kSlowPollSeconds, "it does not listen"};
      return;
    }
    health.asking = true;
    // With no endpoint to ask, any HTTP reply will do.
    http.start(stack_.request(process, path.empty() ? "/health" : path, kHealthTimeout),
               [this, &health, any_reply = path.empty()](const HttpResponse& response) {
                 health = {false, any_reply ? response.status != 0 : response.ok(),
                           now() + (elapsed() < 5 ? kPollSeconds : kSlowPollSeconds), response.describe()};
               });
  }

  void watch(HttpLoop& http) {
    if (elapsed() > experiment_.startup_timeout) {
      throw stack_.explain(Outcome::kStartupFailed,
                           fmt::format("every role is healthy, but no generation came back within {} ({})",
                                       format_duration(experiment_.startup_timeout), last_error_),
                           stack_.named_in(last_error_));
    }
    show_status(fmt::format("Waiting for a first generation ({})", format_duration(elapsed())));
    http.poll(kPollSeconds, stack_.fds());
    stack_.check();
  }

  HttpResponse exchange(const HttpRequest& request) {
    HttpLoop http;
    HttpResponse result;
    http.start(request, [&](HttpResponse response) { result = std::move(response); });
    Watchdog watchdog(experiment_.stall_timeout, stack_);
    try {
      for (watch(http); http.in_flight() > 0; watch(http)) watchdog.check();
    } catch (const Stalled& stalled) {
      throw stack_.explain(Outcome::kHung, fmt::format("every role is healthy, but a first generation got {}",
                                                       stalled.what()));
    }
    return result;
  }

  Stack& stack_;
  const Experiment& experiment_;
  double start_ = now();
  std::string last_error_ = "no reply";
};

}  // namespace

Endpoint wait_until_serving(Stack& stack, const Experiment& experiment) {
  Startup startup(stack, experiment);
  for (int turn = 0; turn <= stack.plan().last_turn(); ++turn) {
    stack.start(turn);
    startup.wait_for_health(turn);
    stack.verify_listeners();
  }
  Endpoint endpoint{stack.plan().front().url, experiment.questions.model, experiment.disaggregated()};
  // Not every router lists models, so a server is asked.
  if (endpoint.model.empty())
    endpoint.model = served_model(stack.plan().decoder().url, auth_headers(experiment.questions));
  if (endpoint.model.empty()) endpoint.model = stack.plan().model_path;
  startup.wait_for_generation(endpoint);
  if (stack.plan().has_several_workers()) startup.wait_for_workers(endpoint);
  stack.mark_serving();
  return endpoint;
}

}  // namespace evalbisect
