#include "trial/stack/readiness.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/progress.h"

namespace evalbisect {
namespace {

constexpr double kPollSeconds = 0.03;
constexpr double kSlowPollSeconds = 0.2;  // After the first seconds, since engines log every request.
constexpr double kHealthTimeout = 30;     // SGLang's check generates a token, and allows itself 20 s.
constexpr double kErrorPatience = 20;     // How long healthy servers may answer a generation with errors.

class Startup {
 public:
  Startup(Stack& stack, const Experiment& experiment) : stack_(stack), experiment_(experiment) {}

  void wait_for_health() {
    std::map<std::string, Health> waiting;
    for (const PlannedProcess& process : stack_.plan().processes) waiting[process.role];
    HttpLoop http;
    while (!waiting.empty()) {
      Strings roles;
      for (const PlannedProcess& process : stack_.plan().processes) {
        if (!waiting.contains(process.role)) continue;
        roles.push_back(process.role);
        ask_health(http, process.role, process.is_server(), waiting[process.role]);
      }
      show_status(fmt::format("Waiting for {} ({})", join(roles, ", "), format_duration(elapsed())));
      if (elapsed() > experiment_.startup_timeout) {
        throw stack_.explain(
            Outcome::kStartupFailed,
            fmt::format("{} was not healthy after {} ({})", roles[0],
                        format_duration(experiment_.startup_timeout), waiting[roles[0]].last),
            roles[0]);
      }
      http.poll(kPollSeconds, stack_.fds());
      stack_.check();
      std::erase_if(waiting, [](const auto& entry) { return entry.second.healthy; });
    }
  }

  void wait_for_generation(const Endpoint& endpoint) {
    Questions brief = experiment_.questions;
    brief.max_tokens = 4;  // More than one, or decode would have nothing to do.
    brief.timeout = experiment_.startup_timeout;
    const HttpRequest request =
        generation_request(brief, endpoint, plain_prompt(brief, "Question: What is 2 + 3?\nAnswer:"));
    std::optional<double> failing_since;
    for (;;) {
      const HttpResponse response = exchange(request);
      const auto result = read_reply(response, token_budget(brief));
      const auto* error = std::get_if<RequestError>(&result);
      if (error == nullptr) return;
      last_error_ = error->message;
      // 503, or no connection, is how a router says "not yet". Anything else is a stack that does not work.
      const bool not_yet = response.status == 503 || response.status == 0;
      failing_since = not_yet ? std::nullopt : std::optional(failing_since.value_or(now()));
      const double patience = error->retryable ? std::min(kErrorPatience, experiment_.stall_timeout) : 2;
      if (failing_since && now() - *failing_since > patience) {
        throw stack_.explain(Outcome::kRequestErrors,
                             "every role is healthy, but a first generation fails: " + last_error_,
                             role_named_in(last_error_));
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

  void ask_health(HttpLoop& http, const std::string& role, bool is_server, Health& health) {
    if (health.asking || now() < health.next) return;
    const std::string& path = !is_server ? stack_.engine().router_health : stack_.engine().health;
    health.asking = true;
    // With no endpoint to ask, any HTTP reply will do.
    http.start(stack_.request(role, path.empty() ? "/health" : path, kHealthTimeout),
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
                           role_named_in(last_error_));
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

std::string role_named_in(const std::string& error) {
  const bool prefill = contains(lower(error), "prefill");
  const bool decode = contains(lower(error), "decode");
  return prefill == decode ? "" : prefill ? "prefill" : "decode";
}

Endpoint wait_until_serving(Stack& stack, const Experiment& experiment) {
  Startup startup(stack, experiment);
  startup.wait_for_health();
  stack.verify_listeners();
  Endpoint endpoint{stack.front_url(), experiment.questions.model, experiment.disaggregated()};
  // Not every router lists models, so a server is asked.
  if (endpoint.model.empty())
    endpoint.model = served_model(stack.url(stack.server_roles().back()), auth_headers(experiment.questions));
  if (endpoint.model.empty()) endpoint.model = stack.plan().model_path;
  startup.wait_for_generation(endpoint);
  stack.mark_serving();
  return endpoint;
}

}  // namespace evalbisect
