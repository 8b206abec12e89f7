"""From a start to one mode, and the normal approximation there."""
