"""What every runner gets: scheduling, records, resuming, progress, replay and Dask."""
