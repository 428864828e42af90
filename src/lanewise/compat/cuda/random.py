"""`numba.cuda.random`: Blackman and Vigna's xoroshiro128+ of 2016, with Numba's numbers.

Each generator starts 2**64 steps after the one before it. A step is linear over the state's 128
bits, so any number of steps is one matrix, and the states are filled by doubling.
"""

from __future__ import annotations

import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from lanewise.compat.cuda.arrays import DeviceNDArray, device_array
from lanewise.frontend.function import device_func

__all__ = [
    "create_xoroshiro128p_states",
    "init_xoroshiro128p_state",
    "init_xoroshiro128p_states",
    "uint64_to_unit_float32",
    "uint64_to_unit_float64",
    "xoroshiro128p_dtype",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)


@device_func
def _step(low: Any, high: Any) -> tuple[Any, Any]:
    mixed = low ^ high
    return (low << 55 | low >> 9) ^ mixed ^ mixed << 14, mixed << 36 | mixed >> 28


@device_func
def _split_mix(seed: Any) -> Any:
    word = seed + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)):
        word = (word ^ word >> np.uint64(shift)) * factor
    return word ^ word >> 31


@device_func
def init_xoroshiro128p_state(states: Any, index: Any, seed: Any) -> None:
    state = states[int(index)]
    state["s0"] = state["s1"] = _split_mix(np.uint64(seed))


@device_func
def xoroshiro128p_next(states: Any, index: Any) -> Any:
    state = states[int(index)]
    low, high = state["s0"], state["s1"]
    state["s0"], state["s1"] = _step(low, high)
    return low + high


@device_func
def uint64_to_unit_float64(x: Any) -> Any:
    return np.float64(np.int64(np.uint64(x) >> 11)) * 2.0**-53


@device_func
def uint64_to_unit_float32(x: Any) -> Any:
    """It rounds as the float64 would, and needs none."""
    return np.float32(np.int64(np.uint64(x) >> 11)) * 2.0**-53


@device_func
def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    return uint64_to_unit_float32(xoroshiro128p_next(states, index))


@device_func
def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    return uint64_to_unit_float64(xoroshiro128p_next(states, index))


@device_func
def _box_muller(states: Any, index: Any, real: Any) -> Any:
    """Numba's takes float32 uniforms, and their logarithm in float32, for either type."""
    radius = math.sqrt(real(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(real(math.tau) * xoroshiro128p_uniform_float32(states, index))


@device_func
def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    return _box_muller(states, index, np.float32)


@device_func
def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    return _box_muller(states, index, np.float64)


def _advanced(states: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Rows of two words, times a matrix. That has a row for what each bit of a state becomes."""
    sums = np.zeros((16, 1, 2), np.uint64)  # for each byte of a state, by its value
    for rows in matrix.reshape(16, 8, 1, 2).swapaxes(0, 1):
        sums = np.concatenate([sums, sums ^ rows], axis=1)
    result = np.zeros_like(states)
    for table, values in zip(sums, states.astype("<u8").view(np.uint8).T, strict=True):
        result ^= table.take(values, axis=0)
    return result


@cache
def _leap(power: int) -> np.ndarray:
    """The matrix of 2**power steps."""
    if power:
        return _advanced(_leap(power - 1), _leap(power - 1))
    bits = np.packbits(np.eye(128, dtype=np.uint8), axis=1, bitorder="little").view("<u8")
    return np.stack(_step(*bits.T), axis=1)


def init_xoroshiro128p_states(
    states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> None:
    words, start = np.empty((len(states), 2), np.uint64), int(subsequence_start) % 2**64
    words[:1] = _split_mix(np.array([int(seed) % 2**64], np.uint64))
    for bit in range(start.bit_length()):
        if start >> bit & 1:
            words[:1] = _advanced(words[:1], _leap(64 + bit))
    for bit in range(max(len(words) - 1, 0).bit_length()):
        later = words[2**bit : 2 ** (bit + 1)]
        later[...] = _advanced(words[: len(later)], _leap(64 + bit))
    states.copy_to_device(words.view(xoroshiro128p_dtype).reshape(-1), stream=stream)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: Any = 0
) -> DeviceNDArray:
    states = device_array(n, xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states


def find(name: str) -> Any:
    if name != "xoroshiro128p_type":
        return NotImplemented
    return import_module("numba").from_dtype(xoroshiro128p_dtype)
