"""Post-processing: what follows from a model and its draws."""
