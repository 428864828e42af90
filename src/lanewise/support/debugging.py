"""Tells the packages that cannot import `debug` whether its tools are in use."""

#: The `check` and `verify` blocks that are open, in any thread.
sessions: list[object] = []
