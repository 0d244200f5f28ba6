"""Units on Dask workers. Only the process that the user started writes the run folder."""
