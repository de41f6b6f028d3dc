#pragma once

#include "cli/arguments.h"

// One function per command, each in its own file: it declares the options, then parses, calls and prints.
namespace evalbisect {

void add_plan_command(Arguments top);
void add_run_command(Arguments top);
void add_eval_command(Arguments top);
void add_nightly_command(Arguments top);
void add_check_command(Arguments top);
void add_baseline_command(Arguments top);
void add_compare_command(Arguments top);
void add_rescore_command(Arguments top);
void add_report_command(Arguments top);
void add_doctor_command(Arguments top);
void add_repro_command(Arguments top);
void add_narrow_command(Arguments top);
void add_dataset_command(Arguments top);
void add_init_command(Arguments top);
void add_schema_command(Arguments top);
void add_prune_command(Arguments top);
void add_import_command(Arguments top);
void add_group_command(Arguments top);
void add_bisect_command(Arguments top);
void add_completion_commands(Arguments top);
void add_internal_commands(Arguments top);

void add_commands(Arguments top);  // All of them, by task.

}  // namespace evalbisect
