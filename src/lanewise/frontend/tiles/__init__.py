"""Translates `lanewise.tiles`.

Each work-item holds its share of a tile as ordinary scalars, so elementwise work is ordinary code.
Loads, stores and products have a definition in the kernel language, which becomes the block of an
`ir.TileOp`.
"""
