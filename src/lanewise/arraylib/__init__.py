"""NumPy's functions of whole arrays, written in the kernel language and inlined.

Each takes the arguments of its namesake, by the same names. Indices are not checked here, so every
function tests the shapes that it relies on. No product is fused with a sum.
"""
