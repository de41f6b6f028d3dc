add_layer(cli PRIVATE CLI11::CLI11)
set_source_files_properties(arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
file(GLOB shells CONFIGURE_DEPENDS shells/*)
embed_files(eb_cli completion_scripts ${shells})

add_executable(evalbisect main.cpp)
target_link_libraries(evalbisect PRIVATE eb_cli)
target_compile_definitions(evalbisect PRIVATE EVALBISECT_VERSION="${PROJECT_VERSION}")
set_target_properties(evalbisect PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
