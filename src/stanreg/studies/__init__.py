"""The two texts, reproduced: `diabetes` for the article's study, `tutorial` for every figure."""

from stanreg.studies._diabetes import diabetes
from stanreg.studies._tutorial import tutorial

__all__ = ["diabetes", "tutorial"]
