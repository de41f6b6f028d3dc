#include <fmt/format.h>

#include "check/questions/defaults.h"
#include "check/questions/exam.h"
#include "recipe/plan/test_command.h"
#include "trial/test_command.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

ServerSizes server_sizes(const Experiment& experiment) {
  ServerSizes sizes;
  if (experiment.services.empty()) return sizes;
  const Engine& engine = experiment.engine;
  const Plan plan = resolve_plan(experiment, preview_context(experiment));
  for (const PlannedProcess& worker : plan.workers()) {
    const auto size = [&](const Strings& flags) {
      const auto flag = find_flag(worker.argv(), flags);
      return static_cast<int>(
          std::clamp<int64_t>(parse_int(flag ? flag->value : "").value_or(0), 0, 1 << 22));
    };
    const int64_t page = int64_t{std::max(1, size(engine.block_size_flag))} *
                         experiment.service(worker.role).layout.dcp.value_or(1);
    sizes.page = static_cast<int>(std::clamp<int64_t>(page, sizes.page, 1 << 22));
    sizes.chunks.push_back(size(engine.chunk_flags));
    if (const int context = size(engine.context_flags); context > 0)
      sizes.context = sizes.context == 0 ? context : std::min(sizes.context, context);
  }
  return sizes;
}

}  // namespace

Variables preview_variables(const Experiment& experiment) {
  const PlanContext context = preview_context(experiment);
  return experiment.services.empty() ? launch_variables(experiment, context)
                                     : resolve_plan(experiment, context).variables;
}

void settle_questions(Experiment& experiment) {
  Questions& questions = experiment.questions;
  if (questions.command) return;
  suit_to_dataset(questions, experiment.gate,
                  questions.dataset == "needle" ? server_sizes(experiment) : ServerSizes());
}

void pin_questions(Experiment& experiment) {
  if (TestCommand& command = experiment.questions.command) {
    const Variables variables = preview_variables(experiment);
    if (const std::string obstacle = test_command_obstacle(experiment, variables); !obstacle.empty())
      throw InputError(command.words[0].from, "the test command cannot start: " + obstacle);
    command.scripts = hash_test_scripts(experiment, variables);
    experiment.protocol = {.protocol = "command", .command = describe_test_command(experiment, variables)};
    return;
  }
  settle_questions(experiment);
  const Exam exam(experiment.questions);
  experiment.protocol = exam.protocol();
  experiment.rows = exam.rows();
}

}  // namespace evalbisect
