# The folders of src/ and what each may use. Linking follows this table, and check_layers.cmake holds the
# includes of both src/ and tests/ to it.
set(LAYERS base result stats recipe runner workspace router eval store history search trial workflow report cli)

set(USES_base)
set(USES_result)
set(USES_stats)
set(USES_recipe base)
set(USES_runner base)
set(USES_workspace base runner)
set(USES_router base)
set(USES_eval base result)
set(USES_store base result)
set(USES_history base result stats eval store)
set(USES_search result stats)
set(USES_trial base result stats recipe runner workspace router eval store)
set(USES_workflow ${USES_trial} history search trial)
set(USES_report base result)
set(USES_cli ${USES_workflow} workflow report)
