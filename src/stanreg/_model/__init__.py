"""The statement of a model, with nothing on how it is sampled."""
