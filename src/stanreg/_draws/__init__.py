"""What can be said of draws without their model."""
