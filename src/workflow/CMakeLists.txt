add_layer(workflow PRIVATE PkgConfig::archive)
set(script_parts ${CMAKE_CURRENT_SOURCE_DIR}/repro/stand_alone.sh ${CMAKE_CURRENT_SOURCE_DIR}/repro/stand_alone.py)
embed_files(eb_workflow stand_alone_files ${script_parts})
