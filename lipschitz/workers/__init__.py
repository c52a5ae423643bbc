"""Where a run executes: in local processes, on a Dask cluster, or on several hosts."""
