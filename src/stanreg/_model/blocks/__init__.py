"""The blocks of a linear predictor. All have the interface of `block.py`."""
