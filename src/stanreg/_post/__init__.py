"""Post-processing: plain functions on arrays of draws."""
