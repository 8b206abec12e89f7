"""Learning a design from a table in partitions, whose rows never gather in one process."""
