add_layer(store PRIVATE SQLiteCpp SQLite::SQLite3 PkgConfig::archive)
