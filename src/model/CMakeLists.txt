add_layer(model)
