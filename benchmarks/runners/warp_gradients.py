"""A kernel of `benchmarks.gradients` under Warp's tape, on the CPU: takes its name and the scale.

Warp gives wrong gradients if a loop's result goes on into a function that is not linear. So those
kernels are split in two, as its manual advises, with the loop's result in an array between them.
"""

import json
import sys
import time

import warp as wp
from gradient_cases import cases, fingerprint

Row, Grid = wp.array(dtype=float), wp.array2d(dtype=float)


@wp.kernel
def swiglu(gate: Row, up: Row, out: Row):
    i = wp.tid()
    out[i] = gate[i] / (1.0 + wp.exp(-gate[i])) * up[i]


@wp.kernel
def call_price(spot: Row, strike: Row, years: Row, out: Row):
    i = wp.tid()
    spread = 0.3 * wp.sqrt(years[i])
    d = (wp.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
    high = 1.0 + wp.erf(0.7071068 * d)
    low = 1.0 + wp.erf(0.7071068 * (d - spread))
    out[i] = 0.5 * (spot[i] * high - strike[i] * wp.exp(-0.02 * years[i]) * low)


@wp.kernel
def burgers(u: Grid, out: Grid):
    i, j = wp.tid()
    if i > 0 and i < u.shape[0] - 1 and j > 0 and j < u.shape[1] - 1:
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        out[i, j] = 0.2 * (around + u[i, j]) - 0.1 * u[i, j] * (u[i, j + 1] - u[i, j - 1])


@wp.kernel
def potential(x: Row, y: Row, out: Row):
    i = wp.tid()
    total = float(0.0)  # noqa: UP018  (this is how Warp declares a variable)
    for j in range(x.shape[0]):
        dx, dy = x[i] - x[j], y[i] - y[j]
        total += 1.0 / wp.sqrt(dx * dx + dy * dy + 0.01)
    out[i] = total


@wp.kernel
def dense_layer(x: Grid, w: Grid, sums: Grid):
    i, j = wp.tid()
    total = float(0.0)  # noqa: UP018
    for k in range(w.shape[0]):
        total += x[i, k] * w[k, j]
    sums[i, j] = total


@wp.kernel
def dense_layer_end(x: Grid, w: Grid, sums: Grid, out: Grid):
    i, j = wp.tid()
    out[i, j] = wp.tanh(sums[i, j])


@wp.kernel
def springs(ends: wp.array2d(dtype=int), x: Row, y: Row, out: Row):
    i = wp.tid()
    a, b = ends[i, 0], ends[i, 1]
    dx, dy = x[a] - x[b], y[a] - y[b]
    stretch = wp.sqrt(dx * dx + dy * dy + 1e-6) - 0.1
    out[i] = stretch * stretch


@wp.kernel
def fir_filter(x: Row, taps: Row, out: Row):
    i = wp.tid()
    total = float(0.0)  # noqa: UP018
    for k in range(taps.shape[0]):
        total += x[i + k] * taps[k]
    out[i] = total


@wp.kernel
def mixture(x: Row, means: Row, widths: Row, sums: Row):
    i = wp.tid()
    total = float(0.0)  # noqa: UP018
    for k in range(means.shape[0]):
        z = (x[i] - means[k]) / widths[k]
        total += wp.exp(-z * z) / widths[k]
    sums[i] = total


@wp.kernel
def mixture_end(x: Row, means: Row, widths: Row, sums: Row, out: Row):
    out[wp.tid()] = wp.log(sums[wp.tid()])


@wp.kernel
def pendulum(start: Row, length: Row, out: Row):
    i = wp.tid()
    angle = start[i]
    speed = 0.0
    for _ in range(16):
        speed = speed - 0.05 * wp.sin(angle) / length[i]
        angle = angle + 0.05 * speed
    out[i] = angle


@wp.kernel
def resample(table: Row, at: Row, out: Row):
    i = wp.tid()
    place = at[i] * float(table.shape[0] - 2)
    cell = int(place)
    out[i] = table[cell] + (place - float(cell)) * (table[cell + 1] - table[cell])


@wp.kernel
def splat(at: Row, mass: Row, out: Row):
    i = wp.tid()
    place = at[i] * float(out.shape[0] - 2)
    cell = int(place)
    wp.atomic_add(out, cell, (float(cell + 1) - place) * mass[i])
    wp.atomic_add(out, cell + 1, (place - float(cell)) * mass[i])


@wp.kernel
def normalise_rows(x: Grid, gain: Row, sums: Row):
    i = wp.tid()
    total = float(0.0)  # noqa: UP018
    for j in range(gain.shape[0]):
        total += x[i, j] * x[i, j]
    sums[i] = total


@wp.kernel
def normalise_rows_end(x: Grid, gain: Row, sums: Row, out: Grid):
    i = wp.tid()
    scale = 1.0 / wp.sqrt(sums[i] / float(gain.shape[0]) + 1e-5)
    for j in range(gain.shape[0]):
        out[i, j] = x[i, j] * scale * gain[j]


@wp.kernel
def fall(x: Grid, v: Grid, out: Grid):
    i = wp.tid()
    drag = 1.0 / (1.0 + 0.1 * wp.length(wp.vec3(v[i, 0], v[i, 1], v[i, 2])))
    for axis in range(3):
        out[i, axis] = x[i, axis] + 0.01 * drag * v[i, axis]


@wp.kernel
def cross_entropy(logits: Grid, labels: wp.array(dtype=int), sums: Row):
    i = wp.tid()
    total = float(0.0)  # noqa: UP018
    for k in range(logits.shape[1]):
        total += wp.exp(logits[i, k])
    sums[i] = total


@wp.kernel
def cross_entropy_end(logits: Grid, labels: wp.array(dtype=int), sums: Row, out: Row):
    i = wp.tid()
    out[i] = wp.log(sums[i]) - logits[i, labels[i]]


@wp.kernel
def ray_march(u: Row, v: Row, ball: Row, out: Row):
    i = wp.tid()
    depth = 0.0
    for _ in range(8):
        away = wp.vec3(depth * u[i] - ball[0], depth * v[i] - ball[1], depth - 3.0 * ball[2])
        depth = depth + 0.5 * (wp.length(away) - ball[3])
    out[i] = depth


@wp.kernel
def reproject(seen_by: wp.array(dtype=int), cameras: Grid, points: Grid, out: Row):
    i = wp.tid()
    angle, shift, focus = cameras[seen_by[i], 0], cameras[seen_by[i], 1], cameras[seen_by[i], 2]
    x = wp.cos(angle) * points[i, 0] + wp.sin(angle) * points[i, 2] + shift
    z = wp.cos(angle) * points[i, 2] - wp.sin(angle) * points[i, 0] + 3.0
    across, up = focus * x / z, focus * points[i, 1] / z
    out[i] = across * across + up * up


def main(name, scale):
    wp.set_device("cpu")
    case, end = cases(float(scale))[name](), globals().get(f"{name}_end")
    inputs = [wp.array(each, requires_grad=each.dtype.kind == "f") for each in case.inputs]
    out, sums = (wp.zeros(shape, requires_grad=True) for shape in (case.shape, case.items))
    seed, times = wp.array(case.seed), []
    for _ in range(4):
        start = time.perf_counter()
        with wp.Tape() as tape:
            wp.launch(globals()[name], case.items, [*inputs, sums if end else out])
            if end:
                wp.launch(end, case.items, [*inputs, sums, out])
        tape.backward(grads={out: seed})
        times.append(time.perf_counter() - start)
        found = fingerprint(each.grad.numpy() for each in inputs if each.requires_grad)
        tape.zero()
    print(json.dumps([min(times), found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
