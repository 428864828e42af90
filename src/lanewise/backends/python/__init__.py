"""Device `python`: the user's own function, run by CPython, so that a debugger sees it."""
