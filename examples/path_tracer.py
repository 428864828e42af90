"""Matte and metal spheres under a sky: a path tracer with a bounding-volume tree.

Each work-item follows one pixel's rays as they bounce. The host builds the tree.
"""

import argparse
import math
import time
from dataclasses import dataclass

import numpy as np

import lanewise as lw

BOUNCES, DEEPEST = 6, 32
EYE = np.float32([0, 2.2, 11])
HORIZON, ZENITH = np.float32([[1, 0.95, 0.9], [0.45, 0.65, 1]])
SPHERE = np.dtype([("centre", "f4", 3), ("radius", "f4"), ("colour", "f4", 3), ("metal", "f4")])
#: A leaf holds the sphere `first`. Another node has the children `first` and `first + 1`.
NODE = np.dtype([("low", "f4", 3), ("high", "f4", 3), ("first", "i4"), ("is_leaf", "i4")])


@dataclass
class Ray:
    origin: np.ndarray
    direction: np.ndarray  # of length 1

    def distance_to(self, sphere):
        to_centre = sphere["centre"] - self.origin
        along = to_centre @ self.direction
        inside = along**2 - to_centre @ to_centre + sphere["radius"] ** 2
        distance = along - math.sqrt(max(inside, 0))
        return distance if inside > 0 and distance > 1e-3 else math.inf


@lw.device_func
def nearest_hit(ray, spheres, tree):
    """The distance to the first sphere on a ray, and its number."""
    nearest, which, inverse = math.inf, -1, 1 / ray.direction
    stack, depth = np.empty(DEEPEST, np.int32), 1
    stack[0] = 0
    while depth:
        depth -= 1
        node = tree[stack[depth]]
        a, b = (node["low"] - ray.origin) * inverse, (node["high"] - ray.origin) * inverse
        if max(0, *np.minimum(a, b)) > min(nearest, *np.maximum(a, b)):
            continue
        if not node["is_leaf"]:
            stack[depth], stack[depth + 1] = node["first"], node["first"] + 1
            depth += 2
        elif (distance := ray.distance_to(spheres[node["first"]])) < nearest:
            nearest, which = distance, node["first"]
    return nearest, which


def unit(v):
    return v / np.linalg.norm(v)


@lw.device_func
def light_along(ray, spheres, tree, rng):
    tint = np.ones(3, np.float32)
    for _ in range(BOUNCES):
        distance, which = nearest_hit(ray, spheres, tree)
        if which < 0:
            return tint * (HORIZON + (ZENITH - HORIZON) * max(ray.direction[1], 0) ** 0.5)
        sphere, point = spheres[which], ray.origin + distance * ray.direction
        normal = unit(point - sphere["centre"])
        if sphere["metal"]:
            onward = ray.direction - 2 * (ray.direction @ normal) * normal
        else:
            onward = normal + 0.999 * unit(rng.normal(size=3))
        ray, tint = Ray(point, unit(onward)), tint * sphere["colour"]
    return 0 * tint


@lw.kernel
def render(item: lw.Item, spheres, tree, samples, image):
    row, column = item.get_id(0), item.get_id(1)
    height, width, _ = image.shape
    rng, total = lw.random.Generator(0, (row, column)), np.zeros(3, np.float32)
    for _ in range(samples):
        x, y = column + rng.random() - width // 2, height // 4 - row - rng.random()
        direction = unit(np.array([x, y, -width], np.float32))
        total += light_along(Ray(EYE, direction), spheres, tree, rng)
    image[row, column] = np.sqrt(total / samples)


def scene():
    rng = np.random.default_rng(1)
    large = [((x, 1, 0), 1, (0.9, 0.75 + x / 20, 0.6), x != 0) for x in (-2.3, 0, 2.3)]
    places = np.mgrid[-11:11, -14:8].reshape(2, -1).T + 0.6 * rng.random((484, 2))
    small = [
        ((x, 0.2, z), 0.2, 0.1 + 0.85 * rng.random(3) ** 2, rng.random() < 0.2)
        for x, z in places
        if abs(x) > 3.3 or abs(z) > 1
    ]
    return np.array([((0, -500, 0), 500, (0.55, 0.55, 0.55), 0), *large, *small], SPHERE)


def build_tree(spheres):
    """Halves each set of spheres along its longest axis. The ground gets a branch to itself."""
    centre, radius = spheres["centre"], spheres["radius"][:, None]
    members, nodes = [np.arange(len(spheres))], []
    for own in members:
        box = (centre - radius)[own].min(0), (centre + radius)[own].max(0)
        nodes.append((*box, own[0], True) if len(own) == 1 else (*box, len(members), False))
        if len(own) > 1:
            ordered = own[np.argsort(centre[own, np.ptp(centre[own], axis=0).argmax()])]
            members += np.split(ordered, [1 if radius[ordered[0]] > 100 else len(own) // 2])
    return np.array(nodes, NODE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=800)
    parser.add_argument("--samples", type=int, default=32, help="for each pixel")
    parser.add_argument("--device", default="cpu", help="such as cpu, gpu or opencl")
    parser.add_argument("--picture", help="where to save a picture (needs matplotlib)")
    options = parser.parse_args()

    spheres, shape = scene(), (options.width * 2 // 5, options.width)
    world = [lw.asarray(a, device=options.device) for a in (spheres, build_tree(spheres))]
    image = lw.empty((*shape, 3), np.float32, device=options.device)
    render[lw.Range(shape)](*world, 1, image)  # compiles it
    start = time.perf_counter()
    render[lw.Range(shape)](*world, options.samples, image)
    rate = options.samples * math.prod(shape) / (time.perf_counter() - start)
    print(f"{len(spheres)} spheres, {rate / 1e6:.2f} million paths a second")
    print(f"mean brightness {lw.asnumpy(image).mean():.4f}")
    if options.picture:
        from matplotlib.image import imsave

        imsave(options.picture, lw.asnumpy(image).clip(0, 1))


if __name__ == "__main__":
    main()
