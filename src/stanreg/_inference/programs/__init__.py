"""One module for each tuned Stan program. Each says when it `applies`, and makes a `job`."""
