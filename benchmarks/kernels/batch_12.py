"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, padded, sample

GROUP = 64
CANDIDATES = 12
NO_DATA = -32768
SEARCH = 2
HALF_WORD = np.uint64(32)
LOW_HALF = np.uint64(2**32 - 1)
GOLDILOCKS = np.uint64(2**64 - 2**32 + 1)


def flow_directions(item, heights, spacing, directions):
    y, x = item.get_id(0), item.get_id(1)
    here = heights[y, x]
    if here == NO_DATA:
        directions[y, x] = 255
        return
    steepest, direction = 0.0, 4
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            row, col = y + dy, x + dx
            if row < 0 or col < 0 or row >= heights.shape[0] or col >= heights.shape[1]:
                continue
            if heights[row, col] == NO_DATA:
                continue
            distance = spacing * math.sqrt(2.0) if dy != 0 and dx != 0 else spacing
            slope = (here - heights[row, col]) / distance
            if slope > steepest:
                steepest, direction = slope, 3 * (dy + 1) + dx + 1
    directions[y, x] = direction


def bench_flow_directions(scale, rng):
    """Hydrology: the neighbour to which each cell of a 16-bit elevation model drains."""
    shape = int(400 * scale) + 2, 600
    y, x = np.indices(shape)
    heights = (900 + 300 * np.sin(y / 37) * np.cos(x / 53) + rng.normal(0, 4, shape)).astype("i2")
    heights[rng.random(shape) < 0.02] = NO_DATA
    directions = np.zeros(shape, np.uint8)
    yield Launch(flow_directions, shape, heights, 30.0, directions)
    framed = np.pad(np.where(heights == NO_DATA, 1e9, heights), 1, constant_values=1e9)
    drops = heights[..., None] - sliding_window_view(framed, (3, 3)).reshape(*shape, 9)
    slopes = drops / (30 * np.sqrt([2, 1, 2, 1, 1, 1, 2, 1, 2]))
    expected = np.where(slopes.max(-1) > 0, slopes.argmax(-1), 4)
    assert_array_equal(directions, np.where(heights == NO_DATA, 255, expected))


def has_straight(ranks):
    ranks = (ranks << 1) | (ranks >> 12)  # an ace is also low
    return (ranks & (ranks >> 1) & (ranks >> 2) & (ranks >> 3) & (ranks >> 4)) != 0


def poker_hands(item, cards, categories):
    hand = item.get_id(0)
    by_suit = kapi.PrivateArray((4,), np.int32)
    in_suit = kapi.PrivateArray((4,), np.int32)
    for suit in range(4):
        by_suit[suit] = in_suit[suit] = 0
    once = twice = thrice = four_times = 0
    for c in range(7):
        card = np.int32(cards[hand, c])
        suit, bit = card // 13, 1 << (card % 13)
        by_suit[suit] |= bit
        in_suit[suit] += 1
        four_times |= thrice & bit
        thrice |= twice & bit
        twice |= once & bit
        once |= bit
    flush = 0
    for suit in range(4):
        if in_suit[suit] >= 5:
            flush = by_suit[suit]
    two_pairs = (twice & (twice - 1)) != 0
    if flush != 0 and has_straight(flush):
        category = 8
    elif four_times != 0:
        category = 7
    elif thrice != 0 and two_pairs:
        category = 6
    elif flush != 0:
        category = 5
    elif has_straight(once):
        category = 4
    elif thrice != 0:
        category = 3
    elif two_pairs:
        category = 2
    else:
        category = 1 if twice != 0 else 0
    categories[hand] = category


def bench_poker_hands(scale, rng):
    """Card games: the category of the best five of seven cards, from masks of ranks."""
    decks = np.tile(np.arange(52, dtype=np.uint8), (int(20_000 * scale) + 1, 1))
    cards = rng.permuted(decks, axis=1)[:, :49].reshape(-1, 7)
    categories = np.full(len(cards), 9, np.uint8)
    yield Launch(poker_hands, len(cards), cards, categories)
    picked = sample(len(cards), 50_000)
    held = (cards[picked, :, None] == np.arange(52)).any(1).reshape(-1, 4, 13)
    ace_low = held[..., np.r_[12, :13]]
    suited, straight = (sliding_window_view(h, 5, -1).all(-1) for h in (ace_low, ace_low.any(1)))
    second, most = np.sort(held.sum(1))[:, -2:].T
    tests = [suited.any((1, 2)), most == 4, (most == 3) & (second >= 2), held.sum(2).max(1) >= 5]
    tests += [straight.any(1), most == 3, second == 2, most == 2]
    assert_array_equal(categories[picked], np.select(tests, list(range(8, 0, -1))))


def decode_adpcm(item, blocks, first_samples, first_levels, steps, samples):
    block = item.get_id(0)
    value, level = np.int32(first_samples[block]), np.int32(first_levels[block])
    for t in range(samples.shape[1]):
        byte = np.int32(blocks[block, t // 2])
        code = byte >> 4 if t & 1 else byte & 15
        size = code & 7
        change = ((2 * size + 1) * steps[level]) >> 3
        if code & 8:
            value -= change
        else:
            value += change
        value = max(-32768, min(32767, value))
        level += -1 if size < 4 else 2 * (size - 3)
        level = max(0, min(len(steps) - 1, level))
        samples[block, t] = value


def bench_decode_adpcm(scale, rng):
    """Telephony: blocks of 4-bit codes become 16-bit samples, with a step that adapts."""
    n = int(2500 * scale) + 1
    sizes = np.minimum(rng.geometric(0.33, (n, 504)) - 1, 7)
    signs = rng.integers(0, 2, sizes.shape)
    codes = (sizes + 8 * signs).astype(np.uint8)
    blocks = codes[:, ::2] | codes[:, 1::2] << 4
    first, levels = rng.integers(-9000, 9000, n, np.int16), rng.integers(0, 60, n, np.uint8)
    steps, samples = np.geomspace(7, 32767, 89).astype(np.int32), np.zeros((n, 504), np.int16)
    yield Launch(decode_adpcm, n, blocks, first, levels, steps, samples)
    value, level, moves = first, levels, np.array([-1, -1, -1, -1, 2, 4, 6, 8])
    for size, sign, found in zip(sizes.T, signs.T, samples.T, strict=True):
        change = (2 * size + 1) * steps[level] // 8
        value = np.clip(value + (1 - 2 * sign) * change, -32768, 32767)
        level = np.clip(level + moves[size], 0, 88)
        assert_array_equal(found, value)


def structure_factors(item, miller, atoms, electrons, b_factors, edge, amplitudes, phases):
    r = item.get_id(0)
    h, k, m = np.float32(miller[r, 0]), np.float32(miller[r, 1]), np.float32(miller[r, 2])
    s_squared = (h * h + k * k + m * m) / (np.float32(4) * edge * edge)
    real = imaginary = np.float32(0)
    for a in range(len(atoms)):
        angle = np.float32(2 * math.pi) * (h * atoms[a, 0] + k * atoms[a, 1] + m * atoms[a, 2])
        weight = electrons[a] * math.exp(-b_factors[a] * s_squared)
        real += weight * math.cos(angle)
        imaginary += weight * math.sin(angle)
    amplitudes[r] = math.sqrt(real * real + imaginary * imaginary)
    phases[r] = math.atan2(imaginary, real)


def bench_structure_factors(scale, rng):
    """Crystallography: the amplitude and phase of each X-ray reflection of a cubic cell."""
    miller = rng.integers(-15, 16, (int(15_000 * scale) + 1, 3), np.int16)
    atoms, b = rng.random((150, 3), np.float32), 5 + 20 * rng.random(150, np.float32)
    electrons = rng.choice(np.float32([6, 7, 8, 16]), 150)
    sizes, phases = np.zeros((2, len(miller)), np.float32)
    yield Launch(
        structure_factors, len(miller), miller, atoms, electrons, b, np.float32(30), sizes, phases
    )
    picked = sample(len(miller), 2000)
    indices = miller[picked].astype(float)
    damping = np.outer((indices**2).sum(1) / 3600, b)
    expected = np.exp(2j * np.pi * indices @ atoms.T - damping) @ electrons
    assert_allclose((sizes * np.exp(1j * phases))[picked], expected, atol=0.02)


def load_lorries(nd_item, weights, values, table, best):
    lorry, lid = nd_item.get_group().get_group_id(0), nd_item.get_local_id(0)
    limits = best.shape[1]
    for limit in range(lid, limits, GROUP):
        table[0, limit] = 0
    kapi.group_barrier(nd_item.get_group())
    current = 0
    for parcel in range(weights.shape[1]):
        weight, value = weights[lorry, parcel], values[lorry, parcel]
        for limit in range(lid, limits, GROUP):
            total = table[current, limit]
            if limit >= weight:
                total = max(total, table[current, limit - weight] + value)
            table[1 - current, limit] = total
        current = 1 - current
        kapi.group_barrier(nd_item.get_group())
    for limit in range(lid, limits, GROUP):
        best[lorry, limit] = table[current, limit]


def bench_load_lorries(scale, rng):
    """Logistics: a 0-1 knapsack for each group, with two rows of its table in local memory."""
    weights = rng.integers(5, 80, (int(150 * scale) + 1, 40), np.int32)
    values = rng.integers(1, 1000, weights.shape, np.int32)
    best, table = np.ones((len(weights), 501), np.int32), Local((2, 501), np.int32)
    yield Launch(load_lorries, len(best) * GROUP, weights, values, table, best, group=GROUP)
    for lorry in sample(len(best), 100):
        row = np.zeros(501, int)
        for weight, value in zip(weights[lorry], values[lorry], strict=True):
            row[weight:] = np.maximum(row[weight:], row[:-weight] + value)
        assert_array_equal(best[lorry], row)


def tally_ballots(nd_item, ballots, standing, votes, totals):
    i, lid = nd_item.get_global_id(0), nd_item.get_local_id(0)
    if lid <= CANDIDATES:
        votes[lid] = 0
    kapi.group_barrier(nd_item.get_group())
    if i < len(ballots):
        pile = CANDIDATES  # for ballots with no preference left
        for rank in range(ballots.shape[1]):
            choice = ballots[i, rank]
            if choice < 0:
                break
            if standing[choice]:
                pile = choice
                break
        kapi.AtomicRef(votes, pile, address_space=kapi.AddressSpace.LOCAL).fetch_add(np.int32(1))
    kapi.group_barrier(nd_item.get_group())
    if lid <= CANDIDATES and votes[lid] > 0:
        kapi.AtomicRef(totals, lid).fetch_add(np.int64(votes[lid]))


def bench_tally_ballots(scale, rng):
    """Elections: a round of an instant run-off, by local and then global atomics."""
    n = int(300_000 * scale) + 1
    orders = rng.permuted(np.tile(np.arange(CANDIDATES, dtype=np.int8), (n, 1)), axis=1)
    ballots = orders[:, :6].copy()
    ballots[np.arange(6) >= rng.integers(1, 7, (n, 1))] = -1
    standing = (rng.permutation(CANDIDATES) < 5).astype(np.uint8)
    votes, totals = Local(CANDIDATES + 1, np.int32), np.zeros(CANDIDATES + 1, np.int64)
    yield Launch(tally_ballots, padded(n, GROUP), ballots, standing, votes, totals, group=GROUP)
    valid = (ballots >= 0) & (standing[ballots] == 1)
    piles = np.where(valid.any(1), ballots[np.arange(n), valid.argmax(1)], CANDIDATES)
    assert_array_equal(totals, np.bincount(piles, minlength=CANDIDATES + 1))


def staff_queues(item, calls, handling, patience, target, agents, service):
    queue, period = item.get_id(0), item.get_id(1)
    load = calls[queue, period] * handling[queue] / 1800
    n, blocked, answered = 0, 1.0, 0.0
    while answered < target:
        n += 1
        blocked = load * blocked / (n + load * blocked)
        if n > load:
            waiting = n * blocked / (n - load * (1 - blocked))
            answered = 1 - waiting * math.exp((load - n) * patience / handling[queue])
    agents[queue, period] = n
    service[queue, period] = answered


def bench_staff_queues(scale, rng):
    """Call centres: the fewest agents that answer in time in each half hour, by Erlang's C."""
    queues = int(700 * scale) + 1
    busy = 0.1 + np.sin(np.linspace(0, np.pi, 48)) ** 2
    calls = (1 + rng.poisson(rng.uniform(20, 400, (queues, 1)) * busy)).astype(np.int32)
    handling = rng.uniform(90, 420, queues)
    agents, service = np.zeros_like(calls), np.zeros(calls.shape)
    yield Launch(staff_queues, calls.shape, calls, handling, 20.0, 0.8, agents, service)
    for at in sample(calls.size, 1000):
        seconds = handling[at // 48]
        load = calls.flat[at] * seconds / 1800
        n = np.arange(1, int(load) + 30)
        terms = np.cumprod(load / n)
        fewer = 1 + np.r_[0, np.cumsum(terms)[:-1]]
        n, terms, fewer = (x[n > load] for x in (n, terms, fewer))
        answered = 1 - np.exp((load - n) * 20 / seconds) / (1 + (1 - load / n) * fewer / terms)
        first = np.argmax(answered >= 0.8)
        assert agents.flat[at] == n[first]
        assert_allclose(service.flat[at], answered[first])


def compare_doses(item, planned, measured, voxel, reach, tolerance, cutoff, gamma):
    z, y, x = item.get_id(0), item.get_id(1), item.get_id(2)
    dose = planned[z, y, x]
    if dose < cutoff:
        gamma[z, y, x] = -1
        return
    depth, height, width = measured.shape
    least = np.float32(1e30)
    for k in range(max(z - SEARCH, 0), min(z + SEARCH + 1, depth)):
        for j in range(max(y - SEARCH, 0), min(y + SEARCH + 1, height)):
            for i in range(max(x - SEARCH, 0), min(x + SEARCH + 1, width)):
                apart = np.float32((k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2)
                error = (measured[k, j, i] - dose) / tolerance
                least = min(least, apart * (voxel / reach) ** 2 + error * error)
    gamma[z, y, x] = math.sqrt(least)


def bench_compare_doses(scale, rng):
    """Radiotherapy: the gamma index of a planned and a measured dose, where there is a beam."""
    shape = int(16 * scale) + 2, 40, 40
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    planned, shifted = (2 * np.exp(-z * z - 3 * y * y - 3 * (x - d) ** 2) for d in (0, 0.04))
    measured = (shifted * rng.normal(1, 0.02, shape)).astype(np.float32)
    planned, gamma = planned.astype(np.float32), np.zeros(shape, np.float32)
    criteria = np.float32([2, 3, 0.06, 0.2])
    yield Launch(compare_doses, shape, planned, measured, *criteria, gamma)
    windows = sliding_window_view(np.pad(measured, SEARCH, constant_values=1e3), [5, 5, 5])
    least = np.full(shape, np.inf)
    for offset in np.ndindex(5, 5, 5):
        apart = np.linalg.norm(np.subtract(offset, SEARCH)) * 2 / 3
        least = np.minimum(least, np.hypot(apart, (windows[(..., *offset)] - planned) / 0.06))
    assert_allclose(gamma, np.where(planned < criteria[3], -1, least), atol=1e-5)


def paeth_filter(item, image, out):
    y, x, channel = item.get_id(0), item.get_id(1), item.get_id(2)
    left = np.int32(image[y, x - 1, channel]) if x > 0 else 0
    above = np.int32(image[y - 1, x, channel]) if y > 0 else 0
    corner = np.int32(image[y - 1, x - 1, channel]) if x > 0 and y > 0 else 0
    guess = left + above - corner
    to_left, to_above, to_corner = abs(guess - left), abs(guess - above), abs(guess - corner)
    if to_left <= to_above and to_left <= to_corner:
        predicted = left
    elif to_above <= to_corner:
        predicted = above
    else:
        predicted = corner
    out[y, x, channel] = (np.int32(image[y, x, channel]) - predicted) & 255


def bench_paeth_filter(scale, rng):
    """File formats: the predictor of a PNG encoder, with an item for each byte of RGB."""
    shape = int(300 * scale) + 2, 640, 3
    image = (rng.integers(-3, 4, shape).cumsum(1) + rng.integers(90, 110, shape)).astype(np.uint8)
    out = np.zeros_like(image)
    yield Launch(paeth_filter, shape, image, out)
    framed = np.pad(image, ((1, 0), (1, 0), (0, 0))).astype(np.int16)
    near = np.stack([framed[1:, :-1], framed[:-1, 1:], framed[:-1, :-1]])
    nearest = abs(near[0] + near[1] - near[2] - near).argmin(0)
    assert_array_equal(out, image - np.choose(nearest, near).astype(np.uint8))


def field_sum(a, b):
    total = a + b
    if total < a or total >= GOLDILOCKS:
        total -= GOLDILOCKS
    return total


def field_product(a, b):
    a_low, a_high, b_low, b_high = a & LOW_HALF, a >> HALF_WORD, b & LOW_HALF, b >> HALF_WORD
    middle = a_high * b_low + ((a_low * b_low) >> HALF_WORD)
    other = a_low * b_high + (middle & LOW_HALF)
    low, high = a * b, a_high * b_high + (middle >> HALF_WORD) + (other >> HALF_WORD)
    reduced = low - (high >> HALF_WORD)  # in this field, 2**96 is -1 and 2**64 is 2**32 - 1
    if reduced > low:
        reduced -= LOW_HALF
    return field_sum(reduced, (high & LOW_HALF) * LOW_HALF)


def deal_shares(item, coefficients, points, shares):
    party, secret = item.get_id(0), item.get_id(1)
    value = np.uint64(0)
    for power in range(len(coefficients) - 1, -1, -1):
        value = field_sum(field_product(value, points[party]), coefficients[power, secret])
    shares[party, secret] = value


def bench_deal_shares(scale, rng):
    """Secure computation: Shamir's shares of secrets, by Horner's rule modulo a 64-bit prime."""
    n, prime = int(30_000 * scale) + 1, int(GOLDILOCKS)
    coefficients = rng.integers(0, prime, (8, n), np.uint64)
    points, shares = rng.integers(1, prime, 15, np.uint64), np.zeros((15, n), np.uint64)
    yield Launch(deal_shares, shares.shape, coefficients, points, shares)
    picked, powers = sample(n, 1000), points.astype(object)[:, None] ** np.arange(8).astype(object)
    expected = powers @ coefficients[:, picked].astype(object) % prime
    assert_array_equal(shares[:, picked], expected.astype(np.uint64))


def turbine_wakes(item, east, north, bearings, speed, radius, spread, thrust, power):
    wind, turbine = item.get_id(0), item.get_id(1)
    c, s = math.cos(bearings[wind]), math.sin(bearings[wind])
    squares = 0.0
    for other in range(len(east)):
        dx, dy = east[turbine] - east[other], north[turbine] - north[other]
        behind = dx * c + dy * s
        if behind <= 0:
            continue
        width = radius + spread * behind
        if abs(dy * c - dx * s) < width:
            squares += ((1 - math.sqrt(1 - thrust)) * (radius / width) ** 2) ** 2
    v = speed[wind] * (1 - math.sqrt(squares))
    if v < 3 or v > 25:
        power[wind, turbine] = 0
    else:
        power[wind, turbine] = min(0.5 * 1.225 * 0.45 * math.pi * radius**2 * v**3, 5e6)


def bench_turbine_wakes(scale, rng):
    """Wind energy: the power of each turbine of a farm in each wind, by Jensen's wake model."""
    east, north = 700.0 * np.indices((8, 10)).reshape(2, 80) + rng.normal(0, 60, (2, 80))
    n = int(600 * scale) + 1
    bearings, speed, power = rng.uniform(0, 2 * np.pi, n), 10 * rng.weibull(2, n), np.ones((n, 80))
    yield Launch(turbine_wakes, power.shape, east, north, bearings, speed, 63.0, 0.05, 0.75, power)
    sites = east + 1j * north
    for wind in sample(n, 300):
        turned = (sites[:, None] - sites) * np.exp(-1j * bearings[wind])
        width = 63 + 0.05 * abs(turned.real)
        deficits = 0.5 * (63 / width) ** 2 * ((turned.real > 0) & (abs(turned.imag) < width))
        v = speed[wind] * (1 - np.linalg.norm(deficits, axis=1))
        expected = np.minimum(0.275625 * np.pi * 63**2 * v**3, 5e6) * ((v >= 3) & (v <= 25))
        assert_allclose(power[wind], expected)


def price_reinsurance(item, starts, events, losses, deductibles, limits, caps, payouts):
    layer, year = item.get_id(0), item.get_id(1)
    paid = 0
    for occurrence in range(starts[year], starts[year + 1]):
        excess = losses[layer, events[occurrence]] - deductibles[layer]
        if excess > 0:
            paid += min(excess, limits[layer])
            if paid >= caps[layer]:
                paid = caps[layer]
                break
    payouts[layer, year] = paid


def bench_price_reinsurance(scale, rng):
    """Insurance: what each layer pays in each simulated year of catastrophes, in int64 cents."""
    years = int(10_000 * scale) + 1
    starts = np.r_[0, np.cumsum(rng.negative_binomial(4, 0.2, years))]
    events = rng.integers(0, 30_000, starts[-1], np.int32)
    losses = rng.lognormal(19, 2, (8, 30_000)).astype(np.int64)
    deductibles = rng.integers(2 * 10**8, 4 * 10**9, 8)
    limits, caps, payouts = 2 * deductibles, 6 * deductibles, np.ones((8, years), np.int64)
    yield Launch(
        price_reinsurance, payouts.shape, starts, events, losses, deductibles, limits, caps, payouts
    )
    for layer in range(8):
        claims = np.clip(losses[layer, events] - deductibles[layer], 0, limits[layer])
        yearly = np.diff(np.r_[0, np.cumsum(claims)][starts])
        assert_array_equal(payouts[layer], np.minimum(yearly, caps[layer]))
