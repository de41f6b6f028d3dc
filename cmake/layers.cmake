# The folders of src/ and what each may use: another folder, or single headers of one. Linking follows this table,
# and check_layers.cmake holds the includes of both src/ and tests/ to it.
set(LAYERS base model stats search recipe runner workspace router check store ci history trial workflow report cli)

set(USES_base)
set(USES_model base)
set(USES_stats base model)
set(USES_search model stats)
set(USES_recipe base model)
set(USES_runner base model/runner_settings.h)
set(USES_workspace base runner)
set(USES_router base)
set(USES_check base model stats)
set(USES_store base model)
set(USES_ci base model check store)
set(USES_history base model stats store)
set(USES_trial base model stats recipe runner workspace router check store)
set(USES_workflow base model stats search history store trial/session.h trial/launcher.h trial/baseline.h)
set(USES_report base model)
set(USES_cli base model stats recipe runner workspace router check store ci history trial workflow report)

# Headers that are kept from a folder all the same: nothing that decides may print, and YAML stays in recipe/.
foreach(layer model stats search workflow)
  set(NEVER_${layer} "base/progress.h")
endforeach()
foreach(layer trial cli)
  set(NEVER_${layer} "recipe/(yaml/|paste/|edit/(changes|flat_recipe|rewrite)|engine|flags|keys|matrix|models|reader|sections|services)")
endforeach()
