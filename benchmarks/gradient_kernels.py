"""The kernels of `benchmarks.gradients`. Their inputs are in `runners/gradient_cases.py`."""

import math

import numpy as np

import lanewise as lw

f32 = np.float32


def swiglu(item, gate, up, out):
    i = item.get_id(0)
    out[i] = gate[i] / (1 + math.exp(-gate[i])) * up[i]


def call_price(item, spot, strike, years, out):
    i = item.get_id(0)
    spread = 0.3 * math.sqrt(years[i])
    d = (math.log(spot[i] / strike[i]) + 0.065 * years[i]) / spread
    high, low = 1 + math.erf(0.7071068 * d), 1 + math.erf(0.7071068 * (d - spread))
    out[i] = 0.5 * (spot[i] * high - strike[i] * math.exp(-0.02 * years[i]) * low)


def burgers(item, u, out):
    i, j = item.get_id(0), item.get_id(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        out[i, j] = 0.2 * (around + u[i, j]) - 0.1 * u[i, j] * (u[i, j + 1] - u[i, j - 1])


def potential(item, x, y, out):
    i, total = item.get_id(0), f32(0)
    for j in range(len(x)):
        total += 1 / math.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + 0.01)
    out[i] = total


def dense_layer(item, x, w, out):
    i, j, total = item.get_id(0), item.get_id(1), f32(0)
    for k in range(len(w)):
        total += x[i, k] * w[k, j]
    out[i, j] = math.tanh(total)


def springs(item, ends, x, y, out):
    i = item.get_id(0)
    a, b = ends[i, 0], ends[i, 1]
    out[i] = (math.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + 1e-6) - 0.1) ** 2


def fir_filter(item, x, taps, out):
    i, total = item.get_id(0), f32(0)
    for k in range(len(taps)):
        total += x[i + k] * taps[k]
    out[i] = total


def mixture(item, x, means, widths, out):
    i, total = item.get_id(0), f32(0)
    for k in range(len(means)):
        total += math.exp(-(((x[i] - means[k]) / widths[k]) ** 2)) / widths[k]
    out[i] = math.log(total)


def pendulum(item, start, length, out):
    i = item.get_id(0)
    angle, speed = start[i], f32(0)
    for _ in range(16):
        speed -= 0.05 * math.sin(angle) / length[i]
        angle += 0.05 * speed
    out[i] = angle


def resample(item, table, at, out):
    i = item.get_id(0)
    place = at[i] * f32(len(table) - 2)
    cell = int(place)
    out[i] = table[cell] + (place - f32(cell)) * (table[cell + 1] - table[cell])


def splat(item, at, mass, out):
    i = item.get_id(0)
    place = at[i] * f32(len(out) - 2)
    cell = int(place)
    lw.atomic_add(out, cell, (f32(cell + 1) - place) * mass[i])
    lw.atomic_add(out, cell + 1, (place - f32(cell)) * mass[i])


def normalise_rows(item, x, gain, out):
    i, total = item.get_id(0), f32(0)
    for j in range(len(gain)):
        total += x[i, j] * x[i, j]
    scale = 1 / math.sqrt(total / f32(len(gain)) + 1e-5)
    for j in range(len(gain)):
        out[i, j] = x[i, j] * scale * gain[j]


def fall(item, x, v, out):
    i = item.get_id(0)
    drag = 1 / (1 + 0.1 * math.sqrt(v[i, 0] ** 2 + v[i, 1] ** 2 + v[i, 2] ** 2))
    for axis in range(3):
        out[i, axis] = x[i, axis] + 0.01 * drag * v[i, axis]


def cross_entropy(item, logits, labels, out):
    i, total = item.get_id(0), f32(0)
    for k in range(logits.shape[1]):
        total += math.exp(logits[i, k])
    out[i] = math.log(total) - logits[i, labels[i]]


def ray_march(item, u, v, ball, out):
    i, depth = item.get_id(0), f32(0)
    for _ in range(8):
        x, y, z = depth * u[i] - ball[0], depth * v[i] - ball[1], depth - 3 * ball[2]
        depth += 0.5 * (math.sqrt(x * x + y * y + z * z) - ball[3])
    out[i] = depth


def reproject(item, seen_by, cameras, points, out):
    i = item.get_id(0)
    angle, shift, focus = cameras[seen_by[i], 0], cameras[seen_by[i], 1], cameras[seen_by[i], 2]
    x = math.cos(angle) * points[i, 0] + math.sin(angle) * points[i, 2] + shift
    z = math.cos(angle) * points[i, 2] - math.sin(angle) * points[i, 0] + 3
    out[i] = (focus * x / z) ** 2 + (focus * points[i, 1] / z) ** 2


# Warp's runner has none of the rest.


def gelu_bias(item, x, bias, out):
    i, j = item.get_id(0), item.get_id(1)
    z = x[i, j] + bias[j]
    out[i, j] = 0.5 * z * (1 + math.tanh(0.7978846 * (z + 0.044715 * z**3)))


def wave(item, now, before, speed, out):
    i, j, k = item.get_id(0), item.get_id(1), item.get_id(2)
    if min(i, j, k) > 0 and max(i, j, k) < len(now) - 1:
        around = now[i - 1, j, k] + now[i + 1, j, k] + now[i, j - 1, k] + now[i, j + 1, k]
        curve = around + now[i, j, k - 1] + now[i, j, k + 1] - 6 * now[i, j, k]
        out[i, j, k] = 2 * now[i, j, k] - before[i, j, k] + speed[i, j, k] ** 2 * curve


def advect(item, dye, u, v, out):
    i, j, last = item.get_id(0), item.get_id(1), f32(len(dye) - 2)
    y, x = min(max(f32(i) - u[i, j], 0), last), min(max(f32(j) - v[i, j], 0), last)
    row, column = int(y), int(x)
    s, t = y - f32(row), x - f32(column)
    top = (1 - t) * dye[row, column] + t * dye[row, column + 1]
    bottom = (1 - t) * dye[row + 1, column] + t * dye[row + 1, column + 1]
    out[i, j] = (1 - s) * top + s * bottom


def rotate(item, turns, points, out):
    i = item.get_id(0)
    axis, w = turns[i, :3], turns[i, 3]
    out[i] = points[i] + 2 * np.cross(axis, np.cross(axis, points[i]) + w * points[i])


def composite(item, density, colour, out):
    i, light, seen = item.get_id(0), f32(1), f32(0)
    for k in range(len(density)):
        passed = math.exp(-0.1 * density[k, i])
        seen += light * (1 - passed) * colour[k, i]
        light *= passed
    out[i] = seen


def huber(item, guess, truth, out):
    i = item.get_id(0)
    if i < len(out):
        gap = abs(guess[i] - truth[i])
        out[i] = 0.5 * gap * gap if gap < 0.25 else 0.25 * (gap - 0.125)


def lennard_jones(item, near, x, out):
    i, energy = item.get_id(0), f32(0)
    for k in range(near.shape[1]):
        gap = x[near[i, k]] - x[i]
        inverse = 1 / (gap @ gap + 0.5) ** 3
        energy += inverse * (inverse - 1)
    out[i] = energy


def max_pool(item, x, out):
    i, j = 2 * item.get_id(0), 2 * item.get_id(1)
    out[i // 2, j // 2] = max(x[i, j], x[i, j + 1], x[i + 1, j], x[i + 1, j + 1])
