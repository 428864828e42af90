"""Compiles the serial loops of a parallel function, with the meaning that Python gives them.

`respell` turns each operation of a loop into a call of a rule in `arithmetic` or `operations`,
which the front end runs like any intrinsic. `loop` launches the result as one work-item.
"""
