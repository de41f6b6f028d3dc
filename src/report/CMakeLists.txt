add_layer(report PRIVATE PkgConfig::pugixml)
