"""The inputs of `benchmarks.gradients`. Warp's process imports this too, so it needs only NumPy."""

import numpy as np

IN_WARP = 16  # Warp's runner has the first so many


class Case:
    """The index space, the result's shape if that differs, and the inputs or their shapes."""

    def __init__(self, items, *inputs, shape=None, low=0.1):
        rng = np.random.default_rng(0)

        def uniform(shape):
            return low + (1 - low) * rng.random(shape, np.float32)

        self.items = items if isinstance(items, tuple) else (items,)
        self.shape = shape or self.items
        self.inputs = [x if isinstance(x, np.ndarray) else uniform(x) for x in inputs]
        self.seed = uniform(self.shape)


def cases(scale):
    n, side = int(scale * (1 << 21)), int(scale**0.5 * 1500)
    cube = (round(n ** (1 / 3)),) * 3

    def mesh():
        first = np.arange(n, dtype=np.int32) // 3
        return np.stack([first, (first + np.int32([1, 500, 501])[np.arange(n) % 3]) % (n // 3)], 1)

    def neighbours(count):
        steps = np.int32([-900, -31, -30, -1, 1, 30, 31, 900])
        return (np.arange(count, dtype=np.int32)[:, None] + steps) % count

    def labels(count, kinds):
        return np.random.default_rng(1).integers(0, kinds, count, np.int32)

    return {
        "swiglu": lambda: Case(n, n, n),
        "call_price": lambda: Case(n, n, n, n),
        "burgers": lambda: Case((side, side), (side, side)),
        "potential": lambda: Case(2 * side, 2 * side, 2 * side),
        "dense_layer": lambda: Case((n // 2048, 256), (n // 2048, 64), (64, 256), low=-1),
        "springs": lambda: Case(n, mesh(), n // 3 + 1, n // 3 + 1),
        "fir_filter": lambda: Case(n // 2, n // 2 + 15, 16),
        "mixture": lambda: Case(n // 4, n // 4, 12, 12),
        "pendulum": lambda: Case(n // 4, n // 4, n // 4),
        "resample": lambda: Case(n, 4096, n),
        "splat": lambda: Case(n, n, n, shape=(4096,)),
        "normalise_rows": lambda: Case(n // 256, (n // 256, 256), 256, shape=(n // 256, 256)),
        "fall": lambda: Case(n // 2, (n // 2, 3), (n // 2, 3), shape=(n // 2, 3)),
        "cross_entropy": lambda: Case(n // 8, (n // 8, 10), labels(n // 8, 10)),
        "ray_march": lambda: Case(n // 2, n // 2, n // 2, 4, low=-1),
        "reproject": lambda: Case(n // 2, labels(n // 2, 500), (500, 3), (n // 2, 3)),
        "gelu_bias": lambda: Case((n // 1024, 1024), (n // 1024, 1024), 1024, low=-1),
        "wave": lambda: Case(cube, cube, cube, cube),
        "advect": lambda: Case((side, side), *[(side, side)] * 3, low=-1),
        "rotate": lambda: Case(n // 2, (n // 2, 4), (n // 2, 3), shape=(n // 2, 3)),
        "composite": lambda: Case(n // 48, (48, n // 48), (48, n // 48)),
        "huber": lambda: Case(n, n, n),
        "lennard_jones": lambda: Case(n // 8, neighbours(n // 8), (n // 8, 3)),
        "max_pool": lambda: Case((side, side), (2 * side, 2 * side)),
    }


def fingerprint(gradients):
    return [float(np.abs(gradient).sum(dtype=np.float64)) for gradient in gradients]
