"""A table in partitions that Dask holds, as a source of rows."""
