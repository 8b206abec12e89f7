"""The data that several programs share, and the way back from their output to draws."""
