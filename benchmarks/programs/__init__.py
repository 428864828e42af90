"""The workloads, written once for each contestant.

Each module has `upload(array)`, `download(array)` and `bind(step, args)`. `bind` returns a function
that runs the step and waits for it. Nothing here is compiled with fast math.
"""
