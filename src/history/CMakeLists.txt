add_layer(history PUBLIC absl::flat_hash_map absl::flat_hash_set)
