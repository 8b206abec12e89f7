"""Two demonstrations: `diabetes` sets the ridge beside other fits, and `tutorial` draws figures."""

from stanreg.studies._diabetes import diabetes
from stanreg.studies._tutorial import tutorial

__all__ = ["diabetes", "tutorial"]
