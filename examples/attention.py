"""Fused attention, softmax(q k^T / sqrt(d)) v, on a GPU's matrix units and on any other device.

A group takes a tile of queries through all the keys. It keeps a running maximum and sum for each
row, so the matrix of scores is never stored. The result is checked against NumPy in float64.
"""

import argparse
import math

import numpy as np

import lanewise as lw
from lanewise import tiles

GROUP, QUERIES, KEYS, WIDTH = 128, 64, 128, 64


@lw.kernel(fastmath=True)
def attend(item: lw.NdItem, q, k, v, out, scale):
    head, top = item.get_group().get_group_id(0), item.get_group().get_group_id(1) * QUERIES
    queries = tiles.load(q[head, top:], (QUERIES, WIDTH))
    result = tiles.zeros((QUERIES, WIDTH), np.float32)
    peak = tiles.full((QUERIES, 1), -1e30, np.float32)
    mass = tiles.zeros((QUERIES, 1), np.float32)
    for first in range(0, k.shape[1], KEYS):
        scores = tiles.matmul(queries, k[head, first:].T, tiles.zeros((QUERIES, KEYS), np.float32))
        if first + KEYS > k.shape[1]:  # the last tile has keys that do not exist
            _, column = tiles.indices(scores.shape)
            scores = np.where(first + column < k.shape[1], scores, -1e30)
        higher = np.maximum(peak, tiles.reduce_rows(scores, max) * scale)
        weights = tiles.apply(lambda score, most: np.exp2(score * scale - most), scores, higher)
        fade = np.exp2(peak - higher)
        peak, mass = higher, mass * fade + tiles.reduce_rows(weights)
        result = tiles.matmul(weights.astype(v.dtype), v[head, first:], result * fade)
    tiles.store(out[head, top:], result / mass)


def attention(q, k, v):
    """Takes arrays of shape (heads, tokens, width), for a width of up to 64."""
    heads, tokens, width = q.shape
    if width > WIDTH:
        raise ValueError(f"this kernel takes a width of up to {WIDTH}")
    out, scale = lw.empty_like(q), np.float32(math.log2(math.e) / math.sqrt(width))
    attend[(heads, -(-tokens // QUERIES) * GROUP), (1, GROUP)](q, k, v, out, scale)
    return out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="such as cpu, gpu or opencl")
    parser.add_argument("--tokens", type=int, default=300)
    options = parser.parse_args()

    inputs = np.random.default_rng(0).normal(size=(3, 4, options.tokens, WIDTH)).astype(np.float16)
    got = lw.asnumpy(attention(*(lw.asarray(x, device=options.device) for x in inputs)))
    q, k, v = inputs.astype(np.float64)
    weights = np.exp(q @ k.transpose(0, 2, 1) / math.sqrt(WIDTH))
    expected = weights / weights.sum(axis=2, keepdims=True) @ v
    print(f"relative error: {np.linalg.norm(got - expected) / np.linalg.norm(expected):.1e}")


if __name__ == "__main__":
    main()
