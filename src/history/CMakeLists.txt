add_layer(history PRIVATE PkgConfig::pugixml)
