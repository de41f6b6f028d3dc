add_layer(report PRIVATE PkgConfig::pugixml)
embed_files(eb_report report_assets ${CMAKE_CURRENT_SOURCE_DIR}/formats/report.css
  ${CMAKE_CURRENT_SOURCE_DIR}/formats/grid.js)
