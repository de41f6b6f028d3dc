add_layer(stats)
