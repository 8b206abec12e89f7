"""Type aliases."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Json: TypeAlias = dict[str, Any]
Rng: TypeAlias = np.random.Generator
PathLike: TypeAlias = str | os.PathLike[str]
