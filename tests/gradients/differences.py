"""The judge of these tests: central differences of the forward run, in float64."""

import numpy as np

import lanewise as lw

STEP = 1e-6


def numbers(*shape, low=-1.0, high=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape)


def assert_gradients(function, *values, **options):
    """`function` takes an Array for each of `values`, and returns one. Gives the gradients."""

    def forward(values):
        return lw.asnumpy(function(*(lw.asarray(x, copy=True) for x in values)))

    def random_like(x, seed):
        real = numbers(*x.shape, seed=seed)
        return real + 1j * numbers(*x.shape, seed=seed + 1) if x.dtype.kind == "c" else real

    arrays = [lw.asarray(x, copy=True) for x in values]
    with lw.Tape(*arrays, **options) as tape:
        result = function(*arrays)
    weights, left = random_like(result, 10), [lw.asnumpy(x) for x in (result, *arrays)]
    gradients = [lw.asnumpy(x) for x in tape.gradient(result, lw.asarray(weights, copy=True))]

    for array, before in zip((result, *arrays), left, strict=True):
        np.testing.assert_array_equal(lw.asnumpy(array), before)
    for at, gradient in enumerate(gradients):
        for seed in (20, 30):
            move = random_like(gradient, seed)
            high, low = (
                forward([*values[:at], values[at] + sign * STEP * move, *values[at + 1 :]])
                for sign in (1, -1)
            )
            expected = np.vdot(weights, high - low).real / (2 * STEP)
            np.testing.assert_allclose(np.vdot(gradient, move).real, expected, rtol=2e-6, atol=1e-7)
    return gradients


def launching(kernel, space=None, shape=None, dtype=None):
    """A function that launches `kernel` on its arguments and a new array, which it returns."""

    def function(*arrays):
        out = lw.zeros(shape or arrays[0].shape, dtype or arrays[0].dtype)
        kernel[space or lw.Range(len(out))](*arrays, out)
        return out

    return function
