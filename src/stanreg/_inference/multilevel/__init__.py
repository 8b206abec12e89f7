"""Models with group-level terms or smooths: their arrangement and their Laplace approximation."""
