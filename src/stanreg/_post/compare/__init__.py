"""How well a model predicts, and how models compare."""
