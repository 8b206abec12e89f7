"""A model of a table in partitions. It equals the model that the same rows give in memory."""
