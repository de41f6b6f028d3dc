add_layer(result PUBLIC nlohmann_json::nlohmann_json)
