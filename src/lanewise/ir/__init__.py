"""The typed, structured intermediate representation. Start with `nodes`."""
