"""One module for each kind of term: its record, how it is learned, and its columns."""
