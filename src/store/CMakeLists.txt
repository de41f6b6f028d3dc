add_layer(store PRIVATE SQLite::SQLite3)
