#include "cli/commands.h"

namespace evalbisect {

void add_commands(Arguments top) {
  const auto under = [&](const std::string& task, std::initializer_list<void (*)(Arguments)> commands) {
    for (const auto add : commands) add(top.task(task));
  };
  under("Write a recipe", {add_init_command, add_plan_command, add_doctor_command});
  under("Score an engine", {add_run_command, add_eval_command});
  under("Run in CI", {add_nightly_command, add_check_command, add_baseline_command});
  under("Read results", {add_report_command, add_compare_command, add_rescore_command});
  under("Find the cause", {add_repro_command, add_bisect_command, add_narrow_command});
  under("Use your CI's history", {add_import_command, add_group_command});
  under("Set up and tidy", {add_dataset_command, add_schema_command, add_completion_commands,
                            add_prune_command, add_internal_commands});
  top.example("evalbisect init --engine sglang --model Qwen/Qwen3-8B")
      .example("evalbisect run recipe.yaml")
      .example("evalbisect bisect recipe.yaml --repo ../sglang --good v0.5.1 --bad main");
}

}  // namespace evalbisect
