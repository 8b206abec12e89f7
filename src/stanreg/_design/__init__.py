"""Formula and table to design: matrix, names and scaling."""
