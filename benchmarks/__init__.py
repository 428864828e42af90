"""Times lanewise beside its peers. See `python -m benchmarks --help`."""
