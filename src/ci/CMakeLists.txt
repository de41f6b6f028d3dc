add_layer(ci)
