"""The methods of `Fit`, by subject."""
