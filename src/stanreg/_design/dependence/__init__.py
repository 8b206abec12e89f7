"""How rows or levels depend on each other: what users state, and what is learned of it."""
