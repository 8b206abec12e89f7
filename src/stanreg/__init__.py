"""Bayesian regression on Stan: a formula, a family and a prior in; draws and intervals out."""

import lazy_loader

# The exports are listed in __init__.pyi. Each loads on first use, so that `import stanreg` and
# `stanreg --help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
