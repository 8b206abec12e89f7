"""Which modes the posterior has, and how its mass is shared among them."""
