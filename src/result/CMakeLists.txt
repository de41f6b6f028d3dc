add_layer(result PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
