"""The kinds of smooth. Each is a module here, with one subclass of `basis.PenalisedBasis`."""
