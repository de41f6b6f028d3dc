add_layer(check)
embed_files(eb_check dataset_files ${PROJECT_SOURCE_DIR}/datasets/manifest.json ${PROJECT_SOURCE_DIR}/datasets/smoke.jsonl)
