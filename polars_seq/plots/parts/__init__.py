"""What charts are built from: the shared look, colours, panels and axes."""
