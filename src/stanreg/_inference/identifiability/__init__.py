"""What the data cannot determine."""
