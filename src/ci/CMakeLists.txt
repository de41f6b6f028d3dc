add_layer(ci PRIVATE PkgConfig::pugixml)
