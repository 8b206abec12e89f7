"""The data that the tuned programs share. A module matches a file of stan/tuned/include/."""
