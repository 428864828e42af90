"""Twelve kernels, written as users write them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.workload import Launch, Local, kapi, padded, sample

GROUP = 128
GUARD = 2
REACH = 16
Z_MASS = 91.19


def vapour_pressure(celsius):
    return 6.112 * math.exp(17.62 * celsius / (243.12 + celsius))


def wet_bulb(item, temperature, humidity, pressure, out):
    y, x = item.get_id(0), item.get_id(1)
    dry = temperature[y, x]
    vapour = humidity[y, x] * vapour_pressure(dry)
    low, high = dry - 40.0, dry
    while high - low > 1e-3:
        wet = 0.5 * (low + high)
        if vapour_pressure(wet) - 6.6e-4 * pressure[y, x] * (dry - wet) > vapour:
            high = wet
        else:
            low = wet
    out[y, x] = 0.5 * (low + high)


def bench_wet_bulb(scale, rng):
    """Weather: the wet-bulb temperature, by bisection."""
    shape = int(180 * scale) + 1, 360
    dry, humidity, pressure = (rng.uniform(*r, shape) for r in ((-10, 45), (0.1, 1), (700, 1030)))
    out = np.zeros(shape)
    yield Launch(wet_bulb, shape, dry, humidity, pressure, out)
    trials = np.stack([dry, out - 1e-3, out + 1e-3])
    saturated = 6.112 * np.exp(17.62 * trials / (243.12 + trials))
    _, below, above = saturated - 6.6e-4 * pressure * (dry - trials) - humidity * saturated[0]
    assert (below < 0).all() and (above > 0).all()


def dimuon_masses(item, starts, pt, eta, phi, charge, masses):
    event = item.get_id(0)
    best = 0.0
    for a in range(starts[event], starts[event + 1]):
        for b in range(a + 1, starts[event + 1]):
            if charge[a] == charge[b]:
                continue
            opening = math.cosh(eta[a] - eta[b]) - math.cos(phi[a] - phi[b])
            mass = math.sqrt(2 * pt[a] * pt[b] * opening)
            if best == 0 or abs(mass - Z_MASS) < abs(best - Z_MASS):
                best = mass
    masses[event] = best


def bench_dimuon_masses(scale, rng):
    """Particle physics: each event's pair of muons that is most like a Z boson. Ragged rows."""
    starts = np.r_[0, np.cumsum(rng.poisson(2.5, int(100_000 * scale) + 1))]
    n = starts[-1]
    pt, eta, phi = 5 + rng.exponential(30, n), rng.uniform(-2.4, 2.4, n), rng.uniform(-3, 3, n)
    charge, masses = rng.choice(np.int8([-1, 1]), n), np.ones(len(starts) - 1)
    yield Launch(dimuon_masses, len(masses), starts, pt, eta, phi, charge, masses)
    momenta = pt * np.stack([np.cosh(eta), np.cos(phi), np.sin(phi), np.sinh(eta)])
    for event in sample(len(masses), 1000):
        muons = np.arange(starts[event], starts[event + 1])
        plus, minus = (momenta[:, muons[charge[muons] == sign]] for sign in (1, -1))
        pairs = (plus[:, :, None] + minus[:, None]).reshape(4, -1)
        found = np.sqrt([1, -1, -1, -1] @ pairs**2)
        expected = min(found, key=lambda mass: abs(mass - Z_MASS), default=0)
        assert_allclose(masses[event], expected, atol=1e-6)


def reversi_moves(item, mine, theirs, shifts, masks, moves):
    i = item.get_id(0)
    legal = np.uint64(0)
    for d in range(4):
        shift, between = shifts[d], theirs[i] & masks[d]
        up, down = between & (mine[i] << shift), between & (mine[i] >> shift)
        for _ in range(5):
            up |= between & (up << shift)
            down |= between & (down >> shift)
        legal |= (up << shift) | (down >> shift)
    moves[i] = legal & ~(mine[i] | theirs[i])


def bench_reversi_moves(scale, rng):
    """Board games: the legal moves of many positions, on 64-bit boards."""
    taken, colour = rng.integers(0, 2**64, (2, int(300_000 * scale) + 1), np.uint64)
    mine, theirs, moves = taken & colour, taken & ~colour, np.zeros_like(taken)
    inner = 0x7E7E7E7E7E7E7E7E
    shifts, masks = np.array([[1, 7, 8, 9], [inner, inner, 2**64 - 1, inner]], np.uint64)
    yield Launch(reversi_moves, len(moves), mine, theirs, shifts, masks, moves)
    picked = sample(len(moves), 3000)
    own, other, found = (
        np.unpackbits(boards[picked].view(np.uint8), bitorder="little").reshape(-1, 8, 8)
        for boards in (mine, theirs, moves)
    )
    wide, expected = np.pad([own, other], ((0, 0), (0, 0), (7, 7), (7, 7))), np.zeros_like(own)
    for dy, dx in np.delete(np.indices((3, 3)).reshape(2, 9).T - 1, 4, 0):
        run = 1 - (own | other)
        for step in range(1, 8):
            ends, goes_on = wide[:, :, 7 + step * dy :, 7 + step * dx :][..., :8, :8]
            expected |= run & ends & (step > 1)
            run &= goes_on
    assert_array_equal(found, expected)


def controlled_gate(item, state, gate, control, target):
    pair = item.get_id(0)
    below = pair & ((1 << target) - 1)
    zero = ((pair >> target) << (target + 1)) | below
    if (zero >> control) & 1:
        one = zero | (1 << target)
        a, b = state[zero], state[one]
        state[zero] = gate[0, 0] * a + gate[0, 1] * b
        state[one] = gate[1, 0] * a + gate[1, 1] * b


def bench_controlled_gate(scale, rng):
    """Quantum computing: two controlled gates on a vector of complex amplitudes."""
    state = rng.standard_normal(512 * (int(1024 * scale) + 1)).view(np.complex128)
    gate = np.linalg.qr(rng.standard_normal((2, 4)).view(np.complex128))[0].copy()
    expected, wires = state.reshape(-1, *[2] * 8).copy(), [(7, 1), (2, 6)]
    yield [Launch(controlled_gate, len(state) // 2, state, gate, *pair) for pair in wires]
    for control, target in wires:
        acted_on = np.moveaxis(expected, (8 - control, 8 - target), (0, -1))[1]
        acted_on[...] = acted_on @ gate.T
    assert_allclose(state, expected.ravel(), atol=1e-12)


def filter_packets(item, sources, ports, networks, masks, port_ranges, actions, verdicts):
    i = item.get_id(0)
    verdict = 0
    for rule in range(len(networks)):
        if sources[i] & masks[rule] != networks[rule]:
            continue
        if port_ranges[rule, 0] <= ports[i] <= port_ranges[rule, 1]:
            verdict = actions[rule]
            break
    verdicts[i] = verdict


def bench_filter_packets(scale, rng):
    """Networking: the first rule of a firewall that each packet matches."""
    sources = rng.integers(0, 2**32, int(100_000 * scale) + 1, np.uint32)
    ports, verdicts = rng.integers(0, 2**16, len(sources), np.uint16), np.ones_like(sources, "u1")
    masks = (2**32 - 2 ** rng.integers(26, 31, 64)).astype(np.uint32)
    networks = rng.integers(0, 2**32, 64, np.uint32) & masks
    ranges = np.sort(rng.integers(0, 2**16, (64, 2), np.uint16))
    actions = rng.integers(1, 4, 64, np.uint8)
    yield Launch(
        filter_packets, len(ports), sources, ports, networks, masks, ranges, actions, verdicts
    )
    expected = np.zeros_like(verdicts)
    for rule in reversed(range(64)):
        in_range = (ports >= ranges[rule, 0]) & (ports <= ranges[rule, 1])
        expected[in_range & (sources & masks[rule] == networks[rule])] = actions[rule]
    assert_array_equal(verdicts, expected)


def update_checks(item, beliefs, variables, messages, out):
    frame, check = item.get_id(0), item.get_id(1)
    least = second = np.float32(1e30)
    weakest, negative = 0, False
    for k in range(variables.shape[1]):
        value = beliefs[frame, variables[check, k]] - messages[frame, check, k]
        negative ^= value < 0
        if abs(value) < least:
            second, least, weakest = least, abs(value), k
        elif abs(value) < second:
            second = abs(value)
    for k in range(variables.shape[1]):
        value = beliefs[frame, variables[check, k]] - messages[frame, check, k]
        size = 0.75 * (second if k == weakest else least)
        out[frame, check, k] = -size if negative != (value < 0) else size


def bench_update_checks(scale, rng):
    """Error correction: the check nodes of a min-sum decoder for a low-density parity code."""
    beliefs = 1 + 2 * rng.standard_normal((int(100 * scale) + 1, 2048), np.float32)
    variables = rng.permutation(np.arange(6144, dtype=np.int32) % 2048).reshape(1024, 6)
    messages = rng.standard_normal((len(beliefs), 1024, 6), np.float32)
    out = np.zeros_like(messages)
    yield Launch(update_checks, out.shape[:2], beliefs, variables, messages, out)
    values = beliefs[:, variables] - messages
    for k in range(6):
        others = np.delete(values, k, -1)
        assert_allclose(out[..., k], 0.75 * np.sign(others).prod(-1) * abs(others).min(-1), 1e-6)


def count_characters(item, text, starts, counts):
    row = item.get_id(0)
    at, end, count = starts[row], starts[row + 1], 0
    while at < end:
        lead = np.int32(text[at])
        if lead < 0x80:
            extra, code, smallest = 0, lead, 0
        elif lead >> 5 == 0b110:
            extra, code, smallest = 1, lead & 0x1F, 0x80
        elif lead >> 4 == 0b1110:
            extra, code, smallest = 2, lead & 0x0F, 0x800
        elif lead >> 3 == 0b11110:
            extra, code, smallest = 3, lead & 0x07, 0x10000
        else:
            break
        read = 0
        while read < extra and at + read + 1 < end and text[at + read + 1] >> 6 == 0b10:
            read += 1
            code = code << 6 | np.int32(text[at + read] & 0x3F)
        if read < extra or code < smallest or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            break
        at += extra + 1
        count += 1
    counts[row] = count if at == end else -1


def bench_count_characters(scale, rng):
    """Text: the length of each string of a column, or -1 where it is not valid UTF-8."""
    lengths = rng.integers(0, 60, int(40_000 * scale) + 1)
    alphabet = np.array([0x65, 0xE9, 0x6F22, 0x1F600], "<u4")
    widths = rng.choice([1, 2, 3, 4], lengths.sum(), p=[0.85, 0.08, 0.05, 0.02])
    text = np.frombuffer(alphabet[widths - 1].tobytes().decode("utf-32-le").encode(), "u1").copy()
    starts = np.r_[0, np.cumsum(widths)][np.r_[0, np.cumsum(lengths)]]
    damaged = np.flatnonzero(rng.random(len(text)) < 0.003)
    text[damaged] = rng.integers(0, 256, len(damaged))
    counts = np.zeros(len(lengths), np.int32)
    yield Launch(count_characters, len(counts), text, starts, counts)
    for row in sample(len(counts), 3000):
        raw = text[starts[row] : starts[row + 1]].tobytes()
        decoded = raw.decode(errors="ignore")
        assert counts[row] == (len(decoded) if decoded.encode() == raw else -1)


def fuse_depth(item, depth, camera, voxel, band, distances, weights):
    i, j, k = item.get_id(0), item.get_id(1), item.get_id(2)
    x, y, z = i * voxel, j * voxel, k * voxel
    w = camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z + camera[2, 3]
    if w <= 0:
        return
    u = (camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z + camera[0, 3]) / w
    v = (camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z + camera[1, 3]) / w
    if u < 0 or v < 0 or u >= depth.shape[1] or v >= depth.shape[0]:
        return
    measured = depth[int(v), int(u)]
    if measured == 0 or measured - w < -band:
        return
    seen = weights[i, j, k]
    distances[i, j, k] = (distances[i, j, k] * seen + min(1.0, (measured - w) / band)) / (seen + 1)
    weights[i, j, k] = min(seen + 1, 64)


def bench_fuse_depth(scale, rng):
    """Robotics: a depth image is merged into a volume of truncated signed distances."""
    shape = int(64 * scale) + 2, 96, 96
    depth = 1.5 + rng.random((240, 320), np.float32)
    depth[rng.random(depth.shape) < 0.05] = 0
    pose = np.eye(3, 4) + rng.normal(0, 0.02, (3, 4))
    pose[:, 3] += -0.8, -0.96, 0.6
    pose[:, 0] *= 80 / shape[0]  # the volume covers the same space at every scale
    camera = np.array([[260, 0, 160], [0, 260, 120], [0, 0, 1]]) @ pose
    distances = rng.uniform(-1, 1, shape).astype(np.float32)
    weights = rng.integers(0, 65, shape).astype(np.float32)
    before, seen = distances.copy(), weights.copy()
    yield Launch(fuse_depth, shape, depth, camera, 0.02, 0.1, distances, weights)
    u, v, w = np.tensordot(camera, [*(0.02 * np.indices(shape)), np.ones(shape)], 1)
    column, row = np.floor([u / w, v / w]).astype(int)
    measured = np.pad(depth, 1)[row.clip(-1, 240) + 1, column.clip(-1, 320) + 1]
    hit = (w > 0) & (measured > 0) & (measured - w >= -0.1)
    merged = (before * seen + np.minimum(1, (measured - w) / 0.1)) / (seen + 1)
    assert_allclose(distances, np.where(hit, merged, before), atol=1e-5)
    assert_array_equal(weights, np.minimum(seen + hit, 64))


def adam_step(item, weights, gradients, mean, square, rate, beta1, beta2, decay, step):
    i = item.get_id(0)
    g = gradients[i]
    mean[i] = beta1 * mean[i] + (1 - beta1) * g
    square[i] = beta2 * square[i] + (1 - beta2) * g * g
    direction = mean[i] / (1 - beta1**step)
    spread = math.sqrt(square[i] / (1 - beta2**step))
    weights[i] -= rate * (direction / (spread + 1e-8) + decay * weights[i])


def bench_adam_step(scale, rng):
    """Machine learning: a step of the optimiser AdamW, on float32 arrays with Python's floats."""
    weights, gradients, mean = rng.standard_normal((3, int(500_000 * scale) + 1), np.float32)
    square = 0.1 + rng.random(len(weights), np.float32)
    m, v = 0.9 * mean + 0.1 * gradients, 0.999 * square + 0.001 * gradients**2
    change = m / (1 - 0.9**50) / (np.sqrt(v / (1 - 0.999**50)) + 1e-8)
    expected = weights - 0.01 * (change + 0.1 * weights)
    yield Launch(adam_step, len(mean), weights, gradients, mean, square, 0.01, 0.9, 0.999, 0.1, 50)
    assert_allclose([weights, mean, square], [expected, m, v], atol=1e-5)


def detect_echoes(nd_item, power, factor, tile, detections):
    beam, cell = nd_item.get_global_id(0), nd_item.get_global_id(1)
    lid, cells = nd_item.get_local_id(1), power.shape[1]
    for slot in range(lid, GROUP + 2 * REACH, GROUP):
        tile[slot] = power[beam, min(max(cell - lid + slot - REACH, 0), cells - 1)]
    kapi.group_barrier(nd_item.get_group())
    if cell < cells:
        centre = lid + REACH
        nearer = farther = np.float32(0)
        for offset in range(GUARD + 1, REACH + 1):
            nearer += tile[centre - offset]
            farther += tile[centre + offset]
        noise = max(nearer, farther) / (REACH - GUARD)
        detections[beam, cell] = 1 if tile[centre] > factor * noise else 0


def bench_detect_echoes(scale, rng):
    """Radar: detection at a constant false alarm rate, through a tile in local memory."""
    power = rng.standard_exponential((int(200 * scale) + 1, 2000), np.float32)
    power[rng.random(power.shape) < 0.01] *= 30
    detections, tile = np.ones(power.shape, np.uint8), Local(GROUP + 2 * REACH, np.float32)
    size = len(power), padded(2000, GROUP)
    yield Launch(detect_echoes, size, power, np.float32(5), tile, detections, group=(1, GROUP))
    windows = sliding_window_view(np.pad(power, ((0, 0), (REACH, REACH)), "edge"), REACH - GUARD, 1)
    means = windows.mean(-1, float)
    margin = power / (5 * np.maximum(means[:, :2000], means[:, -2000:])) - 1
    clear = abs(margin) > 1e-5
    assert_array_equal(detections[clear], margin[clear] > 0)


def count_cooccurrences(item, image, offsets, shift, counts):
    y, x = item.get_id(0), item.get_id(1)
    level = image[y, x] >> shift
    for d in range(len(offsets)):
        row, col = y + offsets[d, 0], x + offsets[d, 1]
        if 0 <= row < image.shape[0] and 0 <= col < image.shape[1]:
            kapi.AtomicRef(counts, (d, level, image[row, col] >> shift)).fetch_add(1)


def bench_count_cooccurrences(scale, rng):
    """Radiology: how often two grey levels are neighbours in each direction, by atomics."""
    image = rng.integers(0, 256, (int(300 * scale) + 2, 512), np.uint8)
    offsets = np.array([[0, 1], [1, 1], [1, 0], [1, -1]], np.int32)
    counts = np.zeros((4, 32, 32), np.int64)
    yield Launch(count_cooccurrences, image.shape, image, offsets, 3, counts)
    levels = (image >> 3).astype(int)
    framed = np.pad(levels, 1, constant_values=-1)
    for found, offset in zip(counts, offsets, strict=True):
        other = np.roll(framed, -offset, (0, 1))[1:-1, 1:-1]
        pairs = (32 * levels + other)[other >= 0]
        assert_array_equal(found.ravel(), np.bincount(pairs, minlength=1024))


def radial_return(item, strain, plastic, shear, bulk, strength, hardening, stress, flow):
    p = item.get_id(0)
    deviator = kapi.PrivateArray((6,), np.float64)
    volume = strain[p, 0] + strain[p, 1] + strain[p, 2]
    squares = 0.0
    for c in range(3):
        deviator[c] = 2 * shear * (strain[p, c] - volume / 3)
        deviator[c + 3] = shear * strain[p, c + 3]
        squares += deviator[c] ** 2 + 2 * deviator[c + 3] ** 2
    mises = math.sqrt(1.5 * squares)
    excess = mises - (strength + hardening * plastic[p])
    slip, shrink = 0.0, 1.0
    if excess > 0:
        slip = excess / (3 * shear + hardening)
        shrink = 1 - 3 * shear * slip / mises
    for c in range(6):
        stress[p, c] = shrink * deviator[c] + (bulk * volume if c < 3 else 0.0)
    flow[p] = plastic[p] + slip


def bench_radial_return(scale, rng):
    """Solid mechanics: the stress at each point of a metal that yields and hardens."""
    strain = rng.normal(0, 8e-4, (int(200_000 * scale) + 1, 6))
    plastic, stress, flow = 0.01 * rng.random(len(strain)), 0 * strain, np.zeros(len(strain))
    yield Launch(radial_return, len(flow), strain, plastic, 8e4, 17e4, 250.0, 2e3, stress, flow)
    volume = strain[:, :3].sum(1, keepdims=True) * [1, 1, 1, 0, 0, 0]
    trial = 8e4 * (strain - volume / 3) * [2, 2, 2, 1, 1, 1]
    mises = np.sqrt(trial**2 @ [1.5, 1.5, 1.5, 3, 3, 3])
    assert_allclose(flow, plastic + np.maximum(mises - 250 - 2e3 * plastic, 0) / 242e3, atol=1e-12)
    shrink = np.minimum((250 + 2e3 * flow) / mises, 1)
    assert_allclose(stress, shrink[:, None] * trial + 17e4 * volume, atol=1e-8)
