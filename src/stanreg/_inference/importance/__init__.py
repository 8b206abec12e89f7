"""Importance weights: how they are computed, judged and applied."""
