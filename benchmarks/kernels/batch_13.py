"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, padded, sample

GROUP = 64
TILE = 8
PHASE_BINS = 128
PROBES = 5
POOLED = 7
MIXER = np.uint64(0x9E3779B97F4A7C15)
HALF_WORD = np.uint64(32)


def fill_bloom_filter(item, keys, words):
    mixed = keys[item.get_id(0)] * MIXER
    mixed = (mixed ^ (mixed >> HALF_WORD)) * MIXER
    first = np.int64(mixed >> HALF_WORD)
    stride = np.int64(np.uint32(mixed)) | 1
    n_bits = 32 * words.shape[0]
    for probe in range(PROBES):
        bit = (first + probe * stride) % n_bits
        kapi.AtomicRef(words, bit // 32).fetch_or(np.int32(1 << (bit % 32)))


def bench_fill_bloom_filter(scale, rng):
    """Databases: each key sets five bits of a Bloom filter, by double hashing and atomics."""
    keys = rng.integers(0, 2**63, int(60_000 * scale) + 1, np.uint64)
    words = np.zeros(len(keys) // 3 + 1, np.int32)
    yield Launch(fill_bloom_filter, len(keys), keys, words)
    once = keys * MIXER
    stride, first = ((once ^ once >> HALF_WORD) * MIXER).view(np.uint32).reshape(-1, 2).T
    bits = np.zeros(32 * len(words), bool)
    bits[(first + np.outer(np.arange(PROBES), stride | 1)) % len(bits)] = True
    assert_array_equal(words, np.packbits(bits, bitorder="little").view(np.int32))


def texture_codes(nd_item, image, tile, codes):
    row, col = nd_item.get_global_id(0), nd_item.get_global_id(1)
    y, x = nd_item.get_local_id(0), nd_item.get_local_id(1)
    height, width = image.shape
    for k in range(y * TILE + x, (TILE + 2) * (TILE + 2), TILE * TILE):
        ty, tx = k // (TILE + 2), k % (TILE + 2)
        source_row = min(max(row - y + ty - 1, 0), height - 1)
        source_col = min(max(col - x + tx - 1, 0), width - 1)
        tile[ty, tx] = image[source_row, source_col]
    kapi.group_barrier(nd_item.get_group())
    if row < height and col < width:
        code = 0
        for dy in range(3):
            for dx in range(3):
                if dy != 1 or dx != 1:
                    code <<= 1
                    if tile[y + dy, x + dx] >= tile[y + 1, x + 1]:
                        code |= 1
        codes[row, col] = code


def bench_texture_codes(scale, rng):
    """Inspection of fabric: the local binary pattern of each pixel, from a tile with a halo."""
    height, width = int(400 * scale) + 3, 630
    image = rng.integers(0, 256, (height, width), np.uint8)
    codes, tile = np.zeros_like(image), Local((TILE + 2, TILE + 2), np.int32)
    size = padded(height, TILE), padded(width, TILE)
    yield Launch(texture_codes, size, image, tile, codes, group=(TILE, TILE))
    framed = np.pad(image, 1, "edge")
    around = [framed[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
    assert_array_equal(codes, np.packbits(np.delete(around, 4, 0) >= image, axis=0)[0])


def rotor_downwash(item, probes, nodes, circulation, core, velocity):
    p = item.get_id(0)
    px, py, pz = probes[p, 0], probes[p, 1], probes[p, 2]
    u = v = w = 0.0
    for s in range(nodes.shape[0] - 1):
        ax, ay, az = px - nodes[s, 0], py - nodes[s, 1], pz - nodes[s, 2]
        bx, by, bz = px - nodes[s + 1, 0], py - nodes[s + 1, 1], pz - nodes[s + 1, 2]
        a = math.sqrt(ax * ax + ay * ay + az * az)
        b = math.sqrt(bx * bx + by * by + bz * bz)
        below = a * b * (a * b + ax * bx + ay * by + az * bz) + core
        strength = circulation[s] / (4.0 * math.pi) * (a + b) / below
        u += strength * (ay * bz - az * by)
        v += strength * (az * bx - ax * bz)
        w += strength * (ax * by - ay * bx)
    velocity[p, 0] = u
    velocity[p, 1] = v
    velocity[p, 2] = w


def bench_rotor_downwash(scale, rng):
    """Aerodynamics: the flow that a helix of vortex segments induces, by Biot and Savart's law."""
    turn = np.linspace(0, 12 * np.pi, 241)
    nodes, circulation = np.c_[np.cos(turn), np.sin(turn), -0.05 * turn], np.exp(-turn[1:] / 30)
    probes = rng.uniform(-2, 2, (int(8000 * scale) + 1, 3))
    velocity = np.zeros_like(probes)
    yield Launch(rotor_downwash, len(probes), probes, nodes, circulation, 1e-5, velocity)
    picked = sample(len(probes), 500)
    arms = probes[picked, None] - nodes
    lengths = np.linalg.norm(arms, axis=2)
    product = lengths[:, :-1] * lengths[:, 1:]
    below = product * (product + (arms[:, :-1] * arms[:, 1:]).sum(2)) + 1e-5
    weights = circulation * (lengths[:, :-1] + lengths[:, 1:]) / (4 * np.pi * below)
    expected = np.einsum("ps,psk->pk", weights, np.cross(arms[:, :-1], arms[:, 1:]))
    assert_allclose(velocity[picked], expected, atol=1e-9)


def focus_ultrasound(item, echoes, elements, depths, lines, samples_per_mm, f_number, image):
    iz, ix = item.get_id(0), item.get_id(1)
    z = depths[iz]
    aperture = z / (2 * f_number)
    total = np.float32(0.0)
    for e in range(elements.shape[0]):
        dx = lines[ix] - elements[e]
        if abs(dx) > aperture:
            continue
        delay = (z + math.sqrt(z * z + dx * dx)) * samples_per_mm
        k = int(delay)
        if k + 1 < echoes.shape[1]:
            fraction = delay - k
            echo = (1 - fraction) * echoes[e, k] + fraction * echoes[e, k + 1]
            total += echo * (0.5 + 0.5 * math.cos(math.pi * dx / aperture))
    image[iz, ix] = total


def bench_focus_ultrasound(scale, rng):
    """Medical imaging: delay and sum of 16-bit echoes, over an aperture that grows with depth."""
    echoes = rng.integers(-2000, 2000, (64, 1400), np.int16)
    elements, lines = (np.linspace(-10, 10, n, dtype=np.float32) for n in (64, 128))
    depths = np.linspace(5, 45, int(200 * scale) + 2, dtype=np.float32)
    image, settings = np.zeros((len(depths), 128), np.float32), np.float32([13, 1.5])
    yield Launch(focus_ultrasound, image.shape, echoes, elements, depths, lines, *settings, image)
    picked = sample(len(depths), 100)
    z, expected = depths[picked, None].astype(float), 0
    for element, trace in zip(elements, echoes, strict=True):
        dx = lines - element
        taper = np.cos(np.pi / 2 * np.minimum(3 * abs(dx) / z, 1)) ** 2
        expected += taper * np.interp(13 * (z + np.hypot(z, dx)), np.arange(1400), trace)
    assert_allclose(image[picked], expected, atol=5)


def score_ensembles(item, members, observed, scores, ranks):
    lat, lon = item.get_id(0), item.get_id(1)
    truth = observed[lat, lon]
    if math.isnan(truth):
        scores[lat, lon] = math.nan
        ranks[lat, lon] = -1
        return
    m = members.shape[0]
    error = spread = np.float32(0)
    rank = 0
    for i in range(m):
        forecast = members[i, lat, lon]
        error += abs(forecast - truth)
        if forecast < truth:
            rank += 1
        for j in range(i):
            spread += abs(forecast - members[j, lat, lon])
    scores[lat, lon] = error / m - spread / (m * (m - 1))
    ranks[lat, lon] = rank


def bench_score_ensembles(scale, rng):
    """Weather: the ranked probability score of 20 forecasts, wherever there is an observation."""
    shape = int(70 * scale) + 1, 360
    members = rng.normal(rng.normal(10, 2, shape), 1.5, (20, *shape)).astype(np.float32)
    observed = np.where(rng.random(shape) < 0.1, np.nan, rng.normal(10, 2, shape)).astype("f4")
    scores, ranks = np.zeros(shape, np.float32), np.zeros(shape, np.int8)
    yield Launch(score_ensembles, shape, members, observed, scores, ranks)
    spread = np.tensordot(np.arange(-19.0, 20, 2), np.sort(members, axis=0), 1) / 380
    assert_allclose(scores, abs(members - observed).mean(0) - spread, atol=1e-4)
    assert_array_equal(ranks, np.where(np.isnan(observed), -1, (members < observed).sum(0)))


def fold_pulsar(nd_item, arrivals, frequencies, spin_down, profile, chi_squared):
    group = nd_item.get_group()
    trial, lid = group.get_group_id(0), nd_item.get_local_id(0)
    for b in range(lid, PHASE_BINS, GROUP):
        profile[b] = 0
    kapi.group_barrier(group)
    for photon in range(lid, len(arrivals), GROUP):
        t = arrivals[photon]
        turns = t * (frequencies[trial] + 0.5 * spin_down * t)
        b = int((turns - math.floor(turns)) * PHASE_BINS)
        kapi.AtomicRef(profile, b, address_space=kapi.AddressSpace.LOCAL).fetch_add(np.int32(1))
    kapi.group_barrier(group)
    if lid == 0:
        flat = len(arrivals) / PHASE_BINS
        total = 0.0
        for b in range(PHASE_BINS):
            total += (profile[b] - flat) ** 2
        chi_squared[trial] = total / flat


def bench_fold_pulsar(scale, rng):
    """Astronomy: each group folds the arrival times of photons at one trial frequency."""
    pulsed = (rng.integers(0, 29_000, 1000) + rng.normal(0.5, 0.05, 1000)) / 29.7
    arrivals = np.sort(np.r_[pulsed, rng.uniform(0, 1000, 4000)])
    trials = np.linspace(29.69, 29.71, int(150 * scale) + 2)
    found, profile = np.zeros_like(trials), Local(PHASE_BINS, np.int32)
    yield Launch(
        fold_pulsar, len(trials) * GROUP, arrivals, trials, -4e-10, profile, found, group=GROUP
    )
    for trial in sample(len(trials), 100):
        phases = arrivals * (trials[trial] - 2e-10 * arrivals) % 1
        counts, _ = np.histogram(phases, PHASE_BINS, (0, 1))
        assert_allclose(found[trial], PHASE_BINS * counts.var() / counts.mean())


def check_ibans(item, text, lengths, status):
    account = item.get_id(0)
    n = lengths[account]
    remainder = 0
    for k in range(n):
        char = text[account, (k + 4) % n]  # the country and the check digits go last
        if 48 <= char <= 57:
            remainder = (remainder * 10 + char - 48) % 97
        elif 65 <= char <= 90:
            remainder = (remainder * 100 + char - 55) % 97
        else:
            remainder = -1
            break
    if remainder < 0:
        status[account] = 2
    else:
        status[account] = 0 if remainder == 1 else 1


def bench_check_ibans(scale, rng):
    """Banking: whether account numbers of several lengths hold their check digits, modulo 97."""
    n = int(50_000 * scale) + 1
    text, lengths = rng.integers(48, 58, (n, 32), np.uint8), rng.integers(15, 32, n, np.int32)
    lettered = (rng.random(text.shape) < 0.1) | (np.arange(32) < 2)
    text[lettered] = rng.integers(65, 91, lettered.sum())
    text[rng.random(text.shape) < 0.001] = ord("-")
    status = np.full(n, 9, np.uint8)
    yield Launch(check_ibans, n, text, lengths, status)
    for account in sample(n, 5000):
        iban = text[account, : lengths[account]].tobytes().decode()
        if iban.isalnum():
            number = int("".join(str(int(char, 36)) for char in iban[4:] + iban[:4]))
            assert status[account] == (number % 97 != 1)
        else:
            assert status[account] == 2


def trim_reads(item, qualities, starts, cutoff, kept, expected_errors):
    read = item.get_id(0)
    first, end = starts[read], starts[read + 1]
    deficit, worst, cut = 0, 0, end
    position = end - 1
    while position >= first and deficit >= 0:
        deficit += cutoff - (np.int32(qualities[position]) - 33)
        if deficit > worst:
            worst, cut = deficit, position
        position -= 1
    errors = 0.0
    for position in range(first, cut):
        errors += 10.0 ** (-(np.int32(qualities[position]) - 33) / 10.0)
    kept[read] = cut - first
    expected_errors[read] = errors


def bench_trim_reads(scale, rng):
    """Sequencing: where to cut the poor tail of each read, and the errors expected in the rest."""
    n = int(5000 * scale) + 1
    lengths = rng.integers(60, 151, n)
    starts = np.r_[0, np.cumsum(lengths)]
    cycle = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
    qualities = (33 + np.clip(rng.normal(38 - cycle**2 / 700, 5), 2, 41)).astype(np.uint8)
    kept, errors = np.zeros(n, np.int32), np.zeros(n, np.float32)
    yield Launch(trim_reads, n, qualities, starts, 20, kept, errors)
    for read in sample(n, 1000):
        phred = qualities[starts[read] : starts[read + 1]].astype(int) - 33
        deficits = np.r_[0, np.cumsum(20 - phred[::-1]), -1]
        length = len(phred) - deficits[: np.argmax(deficits < 0)].argmax()
        assert kept[read] == length
        assert_allclose(errors[read], np.sum(0.1 ** (phred[:length] / 10)), rtol=1e-5)


def read_between(features, channel, y, x):
    top, left = int(y), int(x)
    bottom, right = min(top + 1, features.shape[1] - 1), min(left + 1, features.shape[2] - 1)
    fy, fx = y - np.float32(top), x - np.float32(left)
    a, b = features[channel, top, left], features[channel, top, right]
    c, d = features[channel, bottom, left], features[channel, bottom, right]
    upper, lower = a + fx * (b - a), c + fx * (d - c)
    return upper + fy * (lower - upper)


def align_regions(item, features, boxes, pooled):
    index = item.get_id(0)
    col = index % POOLED
    row = index // POOLED % POOLED
    channel = index // (POOLED * POOLED) % features.shape[0]
    box = index // (POOLED * POOLED * features.shape[0])
    x0, y0 = boxes[box, 0], boxes[box, 1]
    cell_width = (boxes[box, 2] - x0) / np.float32(POOLED)
    cell_height = (boxes[box, 3] - y0) / np.float32(POOLED)
    total = np.float32(0)
    for sy in range(2):
        y = y0 + cell_height * np.float32(row + 0.25 + 0.5 * sy)
        for sx in range(2):
            x = x0 + cell_width * np.float32(col + 0.25 + 0.5 * sx)
            total += read_between(features, channel, y, x)
    pooled[box, channel, row, col] = total * np.float32(0.25)


def bench_align_regions(scale, rng):
    """Object detection: each box of a feature map is pooled to 7 by 7, with one flat index."""
    features = rng.standard_normal((32, 50, 50), np.float32)
    corners = rng.uniform(0, 28, (int(80 * scale) + 1, 2))
    boxes = np.c_[corners, corners + rng.uniform(3, 20, corners.shape)].astype(np.float32)
    pooled = np.zeros((len(boxes), 32, POOLED, POOLED), np.float32)
    yield Launch(align_regions, pooled.size, features, boxes, pooled)
    along = (np.arange(2 * POOLED).reshape(POOLED, 2, 1) + 0.5) / (2 * POOLED)
    for box in sample(len(boxes), 50):
        across, down = (
            np.maximum(1 - abs(low + (high - low) * along - np.arange(50)), 0).mean(1)
            for low, high in boxes[box].reshape(2, 2).T
        )
        assert_allclose(pooled[box], down @ features @ across.T, atol=1e-4)


def open_circuit_volts(charge):
    return 3.45 + charge * (0.3 + 0.4 * charge) - 0.6 * math.exp(-18.0 * charge)


def discharge_cells(item, capacity, resistance, currents, dt, cutoff, steps, hottest):
    cell = item.get_id(0)
    charge, polarisation, kelvin = 1.0, 0.0, 298.0
    peak = kelvin
    step = 0
    while step < len(currents):
        amps = currents[step]
        ohms = resistance[cell] * math.exp(2400.0 * (1.0 / kelvin - 1.0 / 298.0))
        drop = amps * ohms + polarisation
        if open_circuit_volts(charge) - drop < cutoff:
            break
        charge -= amps * dt / (3600.0 * capacity[cell])
        polarisation += dt * (0.015 * amps - polarisation) / 60.0
        kelvin += dt * (amps * drop - 0.05 * (kelvin - 298.0)) / 45.0
        peak = max(peak, kelvin)
        step += 1
    steps[cell] = step
    hottest[cell] = peak


def bench_discharge_cells(scale, rng):
    """Batteries: how long each cell lasts on a drive cycle, and how hot it becomes."""
    n = int(2000 * scale) + 1
    capacity, resistance = rng.uniform(2, 3.4, n), rng.lognormal(-3.5, 0.2, n)
    currents, steps, hottest = rng.uniform(-1, 7, 400), np.zeros(n, np.int32), np.zeros(n)
    yield Launch(discharge_cells, n, capacity, resistance, currents, 10.0, 3.0, steps, hottest)
    picked = sample(n, 1000)
    charge, lag, kelvin, peak, lasted = np.outer([1, 0, 298, 298, 0.0], np.ones(len(picked)))
    live = np.ones(len(picked), bool)
    for amps in currents:
        drop = amps * resistance[picked] * np.exp(2400 / kelvin - 2400 / 298) + lag
        live &= np.polyval([0.4, 0.3, 3.45], charge) - 0.6 * np.exp(-18 * charge) - drop >= 3
        charge -= live * amps / (360 * capacity[picked])
        lag += (0.015 * amps - lag) / 6
        kelvin += live * (amps * drop - (kelvin - 298) / 20) / 4.5
        peak, lasted = np.maximum(peak, kelvin), lasted + live
    assert_array_equal(steps[picked], lasted)
    assert_allclose(hottest[picked], peak)


def halton_points(item, bases, shuffles, skip, points):
    i, dim = item.get_id(0), item.get_id(1)
    base = bases[dim]
    rest = i + skip
    value, weight = 0.0, 1.0
    while rest > 0:
        weight /= base
        value += weight * shuffles[dim, rest % base]
        rest //= base
    points[i, dim] = value


def bench_halton_points(scale, rng):
    """Design of experiments: a Halton sequence in 12 dimensions, with its digits shuffled."""
    bases = np.int32([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37])
    shuffles = np.zeros((12, 37), np.int32)
    for row, base in zip(shuffles, bases, strict=True):
        row[1:base] = 1 + rng.permutation(base - 1)
    points = np.zeros((int(15_000 * scale) + 1, 12))
    yield Launch(halton_points, points.shape, bases, shuffles, 409, points)
    picked = sample(len(points), 2000)
    for dim, base in enumerate(bases.tolist()):
        powers = base ** np.arange(int(math.log(len(points) + 409, base)) + 2)
        digits = (picked[:, None] + 409) // powers % base
        assert_allclose(points[picked, dim], shuffles[dim, digits] @ (1 / powers) / base)


def settle_auctions(nd_item, bids, reserves, best, second, bidder, winners, prices):
    group = nd_item.get_group()
    auction, lid = group.get_group_id(0), nd_item.get_local_id(0)
    top, runner_up, who = 0, 0, -1
    for b in range(lid, bids.shape[1], GROUP):
        bid = bids[auction, b]
        if bid > top:
            top, runner_up, who = bid, top, b
        elif bid > runner_up:
            runner_up = bid
    best[lid], second[lid], bidder[lid] = top, runner_up, who
    stride = GROUP // 2
    while stride > 0:
        kapi.group_barrier(group)
        if lid < stride:
            mine, theirs = best[lid], best[lid + stride]
            second[lid] = max(min(mine, theirs), max(second[lid], second[lid + stride]))
            if theirs > mine or (theirs == mine and bidder[lid + stride] < bidder[lid]):
                best[lid] = theirs
                bidder[lid] = bidder[lid + stride]
        stride //= 2
    if lid == 0:
        sold = best[0] >= reserves[auction]
        winners[auction] = bidder[0] if sold else -1
        prices[auction] = max(second[0], reserves[auction]) if sold else 0


def bench_settle_auctions(scale, rng):
    """Advertising: the winner and the second price of each auction, by a tree in local memory."""
    n = int(2500 * scale) + 1
    bids = (rng.lognormal(4, 0.7, (n, 300)) * (rng.random((n, 300)) < 0.6)).astype(np.int32)
    reserves = rng.integers(100, 450, n, np.int32)
    winners, prices = np.ones((2, n), np.int32)
    scratch = [Local(GROUP, np.int32) for _ in range(3)]
    yield Launch(settle_auctions, n * GROUP, bids, reserves, *scratch, winners, prices, group=GROUP)
    second, best = np.sort(bids)[:, -2:].T
    assert_array_equal(winners, np.where(best >= reserves, bids.argmax(1), -1))
    assert_array_equal(prices, np.maximum(second, reserves) * (best >= reserves))
