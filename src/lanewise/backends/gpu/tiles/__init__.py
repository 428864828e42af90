"""Tile ops on NVIDIA's matrix units, from compute capability 8.0."""
