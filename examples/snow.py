"""Two snowballs collide: the material point method in three dimensions.

Particles carry the snow, and a grid works out the forces. The singular values of each particle's
deformation tell how far it is squeezed or stretched. Past a limit, it stays so.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np

import lanewise as lw

CELLS, DT = 48, 2e-4
MU, LAMBDA = 200.0, 200.0  # Lamé's parameters, for a density of 1
GRAVITY = np.float32([0, -9.8, 0])
IDENTITY = np.eye(3, dtype=np.float32)


@dataclass
class Snow:
    position: lw.Array  # (n, 3), in the unit cube
    velocity: lw.Array  # (n, 3)
    gradient: lw.Array  # (n, 3, 3), of the velocity
    deformation: lw.Array  # (n, 3, 3), the part that would spring back
    packing: lw.Array  # (n,), the volume that the rest has left


@lw.device_func
def for_each_node(position, visit):
    """Calls `visit(node, weight, offset)` for the 27 nodes of the grid around a position."""
    corner = (position * CELLS - 0.5).astype(np.int32)
    f = position * CELLS - corner
    w = np.array([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])
    for i, j, k in np.ndindex(3, 3, 3):
        step = np.array([i, j, k], np.int32)
        visit(tuple(corner + step), w[i, 0] * w[j, 1] * w[k, 2], (step - f) / CELLS)


@lw.kernel
def to_grid(item: lw.Item, snow, momentum, mass):
    p = item.get_id(0)
    u, stretch, vh = np.linalg.svd((IDENTITY + DT * snow.gradient[p]) @ snow.deformation[p])
    elastic = np.clip(stretch, 0.975, 1.0075)
    snow.packing[p] *= (stretch / elastic).prod()
    snow.deformation[p] = f = u * elastic @ vh

    hardness, volume = np.clip(np.exp(3 * (1 - snow.packing[p])), 0.1, 5), elastic.prod()
    stress = 2 * MU * (f - u @ vh) @ f.T + LAMBDA * volume * (volume - 1) * IDENTITY
    affine = snow.gradient[p] - 4 * DT * CELLS**2 * hardness * stress
    velocity = snow.velocity[p].copy()

    def spread(node, weight, offset):
        lw.atomic_add(momentum, node, weight * (velocity + affine @ offset))
        lw.atomic_add(mass, node, weight)

    for_each_node(snow.position[p], spread)


@lw.kernel
def on_grid(item: lw.Item, momentum, mass, flow):
    node = item.get_id(0), item.get_id(1), item.get_id(2)
    if mass[node] > 0:
        v, at = momentum[node] / mass[node] + DT * GRAVITY, np.array(node)
        hits_wall = ((at < 3) & (v < 0)) | ((at > CELLS - 3) & (v > 0))
        flow[node] = np.where(hits_wall, 0, v)
        momentum[node], mass[node] = 0, 0


@lw.kernel
def to_particles(item: lw.Item, snow, flow):
    p = item.get_id(0)
    velocity, gradient = np.zeros(3, np.float32), np.zeros((3, 3), np.float32)

    def collect(node, weight, offset):
        velocity[:] += weight * flow[node]
        gradient[:] += np.outer(weight * flow[node], offset)

    for_each_node(snow.position[p], collect)
    snow.velocity[p], snow.gradient[p] = velocity, 4 * CELLS**2 * gradient
    snow.position[p] += DT * velocity


def snowballs(count):
    rng = np.random.default_rng(0)
    direction = rng.normal(size=(count, 3))
    radius = 0.11 * rng.random((count, 1)) ** (1 / 3)
    side = np.where(np.arange(count) < count // 2, -1, 1)[:, None]
    centre = [0.5, 0.45, 0.5] + side * [0.15, 0.025, 0]
    position = centre + radius * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    matrices = np.tile(IDENTITY, (count, 1, 1))
    return position, side * [-8, 0, 0], 0 * matrices, matrices, np.ones(count)


def draw(frames, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 2.2), facecolor="#16202e", layout="constrained")
    for axes, position in zip(figure.subplots(1, 4), frames, strict=True):
        x, y, z = position[np.argsort(position[:, 2])].T
        axes.scatter(x, y, s=0.8, c=z, cmap="Blues_r", vmin=0.2, vmax=0.65, linewidths=0)
        axes.set(xlim=(0, 1), ylim=(0, 0.85), aspect="equal")
        axes.set_axis_off()
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=int, default=12_000)
    parser.add_argument("--steps", type=int, default=150, help="between the four frames")
    parser.add_argument("--device", default="cpu", help="such as cpu, gpu or opencl")
    parser.add_argument("--picture", help="where to save a picture (needs matplotlib)")
    options = parser.parse_args()

    count, device, grid = options.particles, options.device, (CELLS + 1,) * 3
    snow = Snow(*(lw.asarray(a.astype(np.float32), device=device) for a in snowballs(count)))
    momentum, flow = (lw.zeros((*grid, 3), np.float32, device=device) for _ in range(2))
    mass, frames = lw.zeros(grid, np.float32, device=device), [lw.asnumpy(snow.position)]
    for _ in range(3):
        start = time.perf_counter()
        for _ in range(options.steps):
            to_grid[count](snow, momentum, mass)
            on_grid[lw.Range(grid)](momentum, mass, flow)
            to_particles[count](snow, flow)
        frames.append(lw.asnumpy(snow.position))
    rate = options.steps * count / (time.perf_counter() - start)
    fall = frames[0][:, 1].mean() - frames[-1][:, 1].mean()
    print(f"{rate / 1e6:.2f} million particle steps a second")
    print(f"the centre fell by {fall:.5f}; free fall is {4.9 * (3 * options.steps * DT) ** 2:.5f}")
    if options.picture:
        draw(frames, options.picture)


if __name__ == "__main__":
    main()
