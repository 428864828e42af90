import numpy as np
import pytest

import lanewise as lw
from lanewise import random

# Random123's kat_vectors for philox4x32 with 10 rounds: counter, key, result.
KNOWN_ANSWERS = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8],
        [*[0xFFFFFFFF] * 6, 0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD],
        [
            *(0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0),
            *(0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ],
    ],
    np.uint32,
)
WIDE = 3 * 2**61  # from -WIDE to WIDE, a quarter of all draws must be rejected


def test_philox_gives_its_published_answers(device):
    @lw.kernel
    def encrypt(item, given, out):
        i = item.get_id(0)
        a, b, c, d = given[i, 0], given[i, 1], given[i, 2], given[i, 3]
        words = random.philox((a, b, c, d), (given[i, 4], given[i, 5]))
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = words

    out = np.zeros((3, 4), np.uint32)
    encrypt[3](KNOWN_ANSWERS[:, :6], out)
    np.testing.assert_array_equal(out, KNOWN_ANSWERS[:, 6:])


def test_seed_and_counter_fill_the_key_and_the_block():
    words = random.bits(0x299F31D0_A4093822, (0x85A308D3_243F6A88 - 2**64, 0x03707344_13198A2E))
    assert list(words) == list(KNOWN_ANSWERS[2, 6:])


@lw.device_func
def draw(seed, i, singles, doubles, wholes):
    singles[0, i], singles[1, i], singles[2, i], singles[3, i] = random.uniform4(seed, i)
    singles[4, i], singles[5, i], singles[6, i], singles[7, i] = random.normal4(seed, (i, 1))
    singles[8, i], singles[9, i] = random.uniform(seed, (i, 2)), random.normal(seed, (i, 3))
    doubles[0, i] = random.uniform(seed, (i, 4), np.float64)
    doubles[1, i] = random.normal(seed, (i, 5), doubles.dtype)
    wholes[0, i] = random.integers(seed, (i, 6), -2, 4)
    wholes[1, i] = random.integers(seed, (i, 7), -WIDE, WIDE)


@lw.kernel
def draw_all(item, seed, singles, doubles, wholes):
    draw(seed, item.get_id(0), singles, doubles, wholes)


def tables(n):
    return np.zeros((10, n), np.float32), np.zeros((2, n)), np.zeros((2, n), np.int64)


def test_every_device_gives_the_bits_of_plain_python(device):
    actual, expected = tables(50), tables(50)
    draw_all[50](-7, *actual)
    for i in range(50):
        draw(-7, i, *expected)
    assert [table.tobytes() for table in actual] == [table.tobytes() for table in expected]


def test_distributions():
    stats = pytest.importorskip("scipy.stats")
    singles, doubles, wholes = tables(200_000)
    draw_all[200_000](1, singles, doubles, wholes)
    for row in (*singles[[0, 1, 2, 3, 8]], doubles[0]):
        assert row.min() >= 0 and row.max() < 1
        assert stats.kstest(row, "uniform").pvalue > 1e-4
    for row in (*singles[[4, 5, 6, 7, 9]], doubles[1]):
        assert stats.kstest(row, "norm").pvalue > 1e-4
    assert np.abs(np.corrcoef(singles) - np.eye(10)).max() < 0.01
    assert set(wholes[0]) == set(range(-2, 4))
    assert stats.chisquare(np.bincount(wholes[0] + 2)).pvalue > 1e-4
    # Without rejection, one residue would be twice as likely as the others.
    assert stats.chisquare(np.bincount(wholes[1] % 3)).pvalue > 1e-4
    assert stats.kstest(wholes[1] / WIDE, "uniform", (-1, 2)).pvalue > 1e-4


def test_bad_arguments_name_the_users_line():
    @lw.kernel
    def roll(item, seed, sides, out):
        out[0] = random.integers(seed, 0, 0, sides)

    with pytest.raises(lw.CompileError, match=r"(?s)must be an integer.*random.integers\(seed"):
        roll[1](0.5, 6, np.zeros(1))
    with pytest.raises(AssertionError, match=r"(?s)low < high.*random.integers\(seed"):
        roll[1](1, 0, np.zeros(1))
    with pytest.raises(AssertionError, match=r"(?s)are int64.*random.integers\(seed"):
        roll[1](1, np.uint64(2**63 + 1), np.zeros(1))


def test_a_generator_is_xoshiro128():
    def rotated(x, count):
        return (x << count | x >> 32 - count) % 2**32

    generator, s = lw.random.Generator(7, 3), [*map(int, lw.random.bits(7, 3))]
    for _ in range(20):
        assert generator.bits() == (rotated((s[0] + s[3]) % 2**32, 7) + s[0]) % 2**32
        shifted = s[1] << 9 & 0xFFFFFFFF
        for to, source in (2, 0), (3, 1), (1, 2), (0, 3):
            s[to] ^= s[source]
        s[2], s[3] = s[2] ^ shifted, rotated(s[3], 11)


def draws(i):
    rng = lw.random.Generator(5, i)
    tries = 1
    while rng.random() > 0.25:
        tries += 1
    x, y = rng.normal(1, 2, size=2)
    return tries, x, y, rng.integers(6), rng.uniform(2, 4, dtype=np.float64)


def test_a_generator_draws_the_same_on_every_device(device):
    @lw.kernel
    def fill(item, out):
        out[item.get_id(0)] = draws(item.get_id(0))

    out = np.zeros((200 if device.backend == "python" else 4000, 5))
    fill[len(out)](out)
    np.testing.assert_array_equal(out[:20], [*map(draws, range(20))])
    deviations = np.array([12**0.5, 2, 2, (35 / 12) ** 0.5, 3**-0.5])
    assert (abs(out.mean(0) - [4, 1, 1, 2.5, 3]) < 4 * deviations / len(out) ** 0.5).all()
