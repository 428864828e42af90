"""Tools around launches: the sanitizer, verify, autotuning, profiling and Dask."""
