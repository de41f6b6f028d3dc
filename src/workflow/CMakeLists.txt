add_layer(workflow)
