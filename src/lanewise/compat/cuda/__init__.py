"""`numba.cuda`, on every device. `compat/importer.py` says which module serves which name."""
