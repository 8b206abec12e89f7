"""From a stated model to draws: checks, approximations, and one module for each strategy."""
