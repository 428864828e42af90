"""Arrays as values: the arrays that a kernel makes, by an expression or by a function of NumPy.

Translation gives each of them memory of its own, and computes it where it is written, which is
NumPy's meaning (`ops`, `elementwise`). `lowering` then keeps that meaning with less memory: a small
array goes to `registers`, and `fusion` computes the elements of a large one where they are read.
"""
