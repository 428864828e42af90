"""Reverse-mode gradients of launches. `tape.py` is the way in, and `transform` works on the IR."""
