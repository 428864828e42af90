"""The back ends. They know nothing of Python syntax or of each other."""
