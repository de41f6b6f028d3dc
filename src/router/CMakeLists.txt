add_layer(router PRIVATE PkgConfig::httplib)
set_source_files_properties(router.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
