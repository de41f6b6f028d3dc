add_layer(workspace)
