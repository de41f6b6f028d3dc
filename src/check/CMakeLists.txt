add_layer(check PUBLIC PkgConfig::pugixml)
embed_files(eb_check dataset_files ${PROJECT_SOURCE_DIR}/datasets/manifest.json ${PROJECT_SOURCE_DIR}/datasets/smoke.jsonl)
