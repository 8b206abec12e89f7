"""From a stated model to draws: docs/inference.md has the steps."""
