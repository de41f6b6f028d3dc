add_layer(report)
