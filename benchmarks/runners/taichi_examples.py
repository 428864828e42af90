"""The examples `snow` and `path_tracer`, as a user of Taichi writes them, with its default options.

`benchmarks.examples` runs this in Taichi's environment, with a file of inputs and one for results.
"""

import os
import sys
import time

import numpy as np
import taichi as ti
from taichi.math import ivec3, mat3, vec3

ti.init(arch=ti.cpu, offline_cache=False, cpu_max_num_threads=len(os.sched_getaffinity(0)))
given = np.load(sys.argv[1])


def field(name, type):
    """A field with the contents of one of the inputs."""
    rank = len(type.get_shape()) if hasattr(type, "get_shape") else 0
    new = (type.field if rank else lambda shape: ti.field(type, shape))(shape=len(given[name]))
    new.from_numpy(given[name])
    return new


# Snow

CELLS, DT, MU, LAMBDA = int(given["CELLS"]), *(float(given[x]) for x in ("DT", "MU", "LAMBDA"))
position, velocity = field("position", vec3), field("velocity", vec3)
gradient, deformation = field("gradient", mat3), field("deformation", mat3)
packing = field("packing", ti.f32)
momentum, mass = vec3.field(shape=(CELLS + 1,) * 3), ti.field(ti.f32, (CELLS + 1,) * 3)


@ti.func
def stencil(p):
    corner = int(position[p] * CELLS - 0.5)
    f = position[p] * CELLS - corner
    rows = 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2
    return corner, f, ti.Matrix.rows(rows)


@ti.kernel
def step():
    for node in ti.grouped(mass):
        momentum[node], mass[node] = vec3(0), 0
    for p in position:
        identity = ti.Matrix.identity(ti.f32, 3)
        u, sigma, v = ti.svd((identity + DT * gradient[p]) @ deformation[p])
        volume = 1.0
        for axis in ti.static(range(3)):
            elastic = ti.math.clamp(sigma[axis, axis], 0.975, 1.0075)
            packing[p] *= sigma[axis, axis] / elastic
            sigma[axis, axis] = elastic
            volume *= elastic
        deformation[p] = f = u @ sigma @ v.transpose()
        hardness = ti.math.clamp(ti.exp(3 * (1 - packing[p])), 0.1, 5)
        stress = 2 * MU * (f - u @ v.transpose()) @ f.transpose()
        stress += LAMBDA * volume * (volume - 1) * identity
        affine = gradient[p] - 4 * DT * CELLS**2 * hardness * stress
        corner, at, w = stencil(p)
        for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
            weight, offset = w[i, 0] * w[j, 1] * w[k, 2], (vec3(i, j, k) - at) / CELLS
            momentum[corner + ivec3(i, j, k)] += weight * (velocity[p] + affine @ offset)
            mass[corner + ivec3(i, j, k)] += weight
    for node in ti.grouped(mass):
        if mass[node] > 0:
            flow = momentum[node] / mass[node] + DT * vec3(0, -9.8, 0)
            hits_wall = ((node < 3) & (flow < 0)) | ((node > CELLS - 3) & (flow > 0))
            momentum[node] = ti.select(hits_wall, 0, flow)
    for p in position:
        corner, at, w = stencil(p)
        moving, shear = vec3(0), mat3(0)
        for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
            share = w[i, 0] * w[j, 1] * w[k, 2] * momentum[corner + ivec3(i, j, k)]
            moving += share
            shear += share.outer_product((vec3(i, j, k) - at) / CELLS)
        velocity[p], gradient[p] = moving, 4 * CELLS**2 * shear
        position[p] += DT * moving


# The path tracer

BOUNCES, DEEPEST, SAMPLES = (int(given[x]) for x in ("BOUNCES", "DEEPEST", "samples"))
EYE, HORIZON, ZENITH = (vec3(*given[x].tolist()) for x in ("EYE", "HORIZON", "ZENITH"))
Sphere = ti.types.struct(centre=vec3, radius=ti.f32, colour=vec3, metal=ti.f32)
Node = ti.types.struct(low=vec3, high=vec3, first=ti.i32, is_leaf=ti.i32)
spheres, tree = Sphere.field(shape=len(given["spheres"])), Node.field(shape=len(given["tree"]))
for records, values in (spheres, given["spheres"]), (tree, given["tree"]):
    records.from_numpy({name: values[name].copy() for name in values.dtype.names})
image = vec3.field(shape=given["shape"].tolist())


@ti.func
def nearest_hit(origin, direction):
    nearest, which, inverse = 1e30, -1, 1 / direction
    stack, depth = ti.Vector.zero(ti.i32, DEEPEST), 1
    while depth:
        depth -= 1
        node = tree[stack[depth]]
        a, b = (node.low - origin) * inverse, (node.high - origin) * inverse
        if max(0, min(a, b).max()) > min(nearest, max(a, b).min()):
            continue
        if node.is_leaf:
            sphere = spheres[node.first]
            to_centre = sphere.centre - origin
            along = to_centre.dot(direction)
            inside = along**2 - to_centre.norm_sqr() + sphere.radius**2
            if inside > 0:
                distance = along - ti.sqrt(inside)
                if 1e-3 < distance < nearest:
                    nearest, which = distance, node.first
        else:
            stack[depth], stack[depth + 1] = node.first, node.first + 1
            depth += 2
    return nearest, which


@ti.func
def light_along(first_direction):
    origin, direction, tint, light = EYE, first_direction, vec3(1), vec3(0)
    for _ in range(BOUNCES):
        distance, which = nearest_hit(origin, direction)
        if which < 0:
            light = tint * (HORIZON + (ZENITH - HORIZON) * ti.sqrt(max(direction.y, 0)))
            break
        sphere = spheres[which]
        origin += distance * direction
        normal = (origin - sphere.centre).normalized()
        if sphere.metal > 0:
            direction -= 2 * direction.dot(normal) * normal
        else:
            direction = normal + 0.999 * vec3(ti.randn(), ti.randn(), ti.randn()).normalized()
        direction, tint = direction.normalized(), tint * sphere.colour
    return light


@ti.kernel
def render():
    height, width = ti.static(image.shape)
    for row, column in image:
        total = vec3(0)
        for _ in range(SAMPLES):
            x, y = column + ti.random() - width // 2, height // 4 - row - ti.random()
            total += light_along(vec3(x, y, -width).normalized())
        image[row, column] = ti.sqrt(total / SAMPLES)


def least_time(kernel, repeats):
    clock, times = getattr(time, str(given["clock"])), []
    for _ in range(repeats):
        start = clock()
        kernel()
        ti.sync()
        times.append(clock() - start)
    return min(times)


seconds = [least_time(step, int(given["steps"])), least_time(render, int(given["frames"]))]
np.savez(sys.argv[2], seconds=seconds, position=position.to_numpy(), image=image.to_numpy())
