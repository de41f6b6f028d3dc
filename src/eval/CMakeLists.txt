add_layer(eval)
embed_files(eb_eval dataset_files ${PROJECT_SOURCE_DIR}/datasets/manifest.json ${PROJECT_SOURCE_DIR}/datasets/smoke.jsonl)
