add_layer(search)
