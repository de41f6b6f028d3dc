add_layer(recipe)
file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/recipes/engines/*.yaml)
embed_files(eb_recipe engine_profile_files ${profiles})
