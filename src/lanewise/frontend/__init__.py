"""From Python functions to typed IR."""
