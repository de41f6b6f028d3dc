add_layer(runner)
