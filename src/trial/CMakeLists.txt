add_layer(trial)
