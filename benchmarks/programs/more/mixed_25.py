"""Programs of both kinds from airports, forests, wells, networks, labs, markets and pubs."""

import heapq
import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2501)

Alloy = namedtuple("Alloy", "c m threshold toughness yield_strength")
ACTIVITY_WEIGHTS = np.array([106.0, 54.0, 58.0, 76.0, 230.0, 74.0, 67.0])
# Seconds between two landings, by the weight class of the leader and of the follower.
SEPARATION = np.array([[82, 69, 60], [131, 69, 60], [196, 157, 96]])
DART_SECTORS = np.array([20, 1, 18, 4, 13, 6, 10, 15, 2, 17, 3, 19, 7, 16, 8, 11, 14, 9, 12, 5])
EARTH_RADIUS = 6378.137
EARTH_MU = 398600.4418
EARTH_SPIN = 7.2921159e-5


def crack_growth_lives(flaws, peaks, valleys, alloy, width, max_blocks):
    """The load cycles that cracked plates survive, where an overload slows the growth after it."""
    lives = np.zeros(len(flaws), dtype=np.int64)
    final = np.empty(len(flaws))
    for i in range(len(flaws)):
        a = flaws[i]
        zone_edge = 0.0
        broken = False
        for _ in range(max_blocks):
            for high, low in zip(peaks, valleys):  # noqa: B905
                shape = math.sqrt(math.pi * a / math.cos(math.pi * a / width))
                k_max = high * shape
                if k_max >= alloy.toughness or a > 0.45 * width:
                    broken = True
                    break
                lives[i] += 1
                zone = (k_max / alloy.yield_strength) ** 2 / (2 * math.pi)
                if a + zone >= zone_edge:
                    zone_edge = a + zone
                    slowing = 1.0
                else:
                    slowing = (zone / (zone_edge - a)) ** 1.3
                k_range = (high - max(low, 0.0)) * shape
                if k_range > alloy.threshold:
                    a += slowing * alloy.c * k_range**alloy.m
            if broken:
                break
        final[i] = a
    return lives, final


def share_a_bottleneck(delays, service, buffer, duration):
    """The packets that senders with growing and halving windows get through one slow link."""
    n = len(delays)
    window = np.ones(n)
    limit = np.full(n, 64.0)
    in_flight = np.ones(n, dtype=np.int64)
    last_cut = np.zeros(n, dtype=np.int64)
    delivered = np.zeros(n, dtype=np.int64)
    dropped = np.zeros(n, dtype=np.int64)
    events = [(delays[flow], flow, False) for flow in range(n)]
    heapq.heapify(events)
    link_free = 0
    while events:
        now, flow, lost = heapq.heappop(events)
        if now > duration:
            break
        in_flight[flow] -= 1
        if not lost:
            delivered[flow] += 1
            window[flow] += 1.0 if window[flow] < limit[flow] else 1.0 / window[flow]
        elif now - last_cut[flow] > 2 * delays[flow]:
            window[flow] = limit[flow] = max(window[flow] / 2, 2.0)
            last_cut[flow] = now
        while in_flight[flow] + 1 <= window[flow] + 1e-9:
            in_flight[flow] += 1
            if link_free - now >= buffer * service:
                dropped[flow] += 1
                heapq.heappush(events, (link_free + delays[flow], flow, True))
            else:
                link_free = max(link_free, now) + service
                heapq.heappush(events, (link_free + delays[flow], flow, False))
    fairness = delivered.sum() ** 2 / (n * (delivered**2).sum())
    return delivered, dropped, fairness


def curling_shots(in_play, throws, dt=0.05):
    """Where the stones come to rest after each trial throw curls down the ice and hits them."""
    n = len(in_play) + 1
    rest = np.empty((len(throws), n, 2))
    for shot in range(len(throws)):
        speed, aim, turn = throws[shot]
        pos = np.zeros((n, 2))
        vel = np.zeros((n, 2))
        pos[1:] = in_play
        vel[0, 0] = speed * math.sin(aim)
        vel[0, 1] = speed * math.cos(aim)
        moving = True
        while moving:
            moving = False
            for i in range(n):
                v = math.hypot(vel[i, 0], vel[i, 1])
                if v < 0.08 * dt or abs(pos[i, 0]) > 2.3 or pos[i, 1] > 31.0:
                    vel[i] = 0.0
                    continue
                moving = True
                ux, uy = vel[i, 0] / v, vel[i, 1] / v
                curl = 0.004 * turn if i == 0 else 0.0
                vel[i, 0] += (curl * uy - 0.08 * ux) * dt
                vel[i, 1] -= (curl * ux + 0.08 * uy) * dt
                pos[i, 0] += vel[i, 0] * dt
                pos[i, 1] += vel[i, 1] * dt
                for j in range(n):
                    dx, dy = pos[j, 0] - pos[i, 0], pos[j, 1] - pos[i, 1]
                    gap2 = dx * dx + dy * dy
                    if j != i and gap2 < 0.29**2:
                        closing = (vel[i, 0] - vel[j, 0]) * dx + (vel[i, 1] - vel[j, 1]) * dy
                        if closing > 0:
                            kick = 0.93 * closing / gap2
                            vel[i, 0] -= kick * dx
                            vel[i, 1] -= kick * dy
                            vel[j, 0] += kick * dx
                            vel[j, 1] += kick * dy
        rest[shot] = pos
    return rest


def score_wrist_sleep(counts, rescore=True):
    """Marks each minute of wrist movement as sleep or waking, and counts the awakenings."""
    people, minutes = counts.shape
    asleep = np.zeros((people, minutes), dtype=np.bool_)
    awakenings = np.zeros(people, dtype=np.int32)
    for p in range(people):
        for t in range(4, minutes - 2):
            score = 0.0
            for k in range(7):
                score += ACTIVITY_WEIGHTS[k] * min(counts[p, t + k - 4], 300)
            asleep[p, t] = score < 9999.5
        if rescore:
            awake_for = owed = 0
            for t in range(minutes):
                if not asleep[p, t]:
                    awake_for += 1
                    continue
                if awake_for >= 15:
                    owed = 4
                elif awake_for >= 10:
                    owed = 3
                elif awake_for >= 4:
                    owed = 1
                awake_for = 0
                if owed > 0:
                    asleep[p, t] = False
                    owed -= 1
        for t in range(1, minutes):
            if asleep[p, t - 1] and not asleep[p, t]:
                awakenings[p] += 1
    return asleep, awakenings


def hole_direction(inclination, azimuth):
    inc, azi = math.radians(inclination), math.radians(azimuth)
    return math.sin(inc) * math.cos(azi), math.sin(inc) * math.sin(azi), math.cos(inc)


def distance_to_segment(p, a, b):
    along = length2 = 0.0
    for k in range(3):
        along += (p[k] - a[k]) * (b[k] - a[k])
        length2 += (b[k] - a[k]) ** 2
    t = min(1.0, max(0.0, along / length2))
    total = 0.0
    for k in range(3):
        total += (a[k] + t * (b[k] - a[k]) - p[k]) ** 2
    return math.sqrt(total)


def wellbore_separations(slots, depth, inclination, azimuth):
    """The paths of wells from their surveys, and how near the first comes to any of the others."""
    wells, stations = inclination.shape
    path = np.zeros((wells, stations, 3))
    for w in range(wells):
        path[w, 0, :2] = slots[w]
        upper = hole_direction(inclination[w, 0], azimuth[w, 0])
        for s in range(1, stations):
            lower = hole_direction(inclination[w, s], azimuth[w, s])
            cosine = upper[0] * lower[0] + upper[1] * lower[1] + upper[2] * lower[2]
            dogleg = math.acos(min(cosine, 1.0))
            factor = math.tan(dogleg / 2) / dogleg if dogleg > 1e-6 else 0.5
            for k in range(3):
                step = (depth[s] - depth[s - 1]) * factor * (upper[k] + lower[k])
                path[w, s, k] = path[w, s - 1, k] + step
            upper = lower
    nearest = np.full((wells - 1, stations), np.inf)
    for w in range(1, wells):
        for s in range(stations):
            for t in range(stations - 1):
                gap = distance_to_segment(path[0, s], path[w, t], path[w, t + 1])
                if gap < nearest[w - 1, s]:
                    nearest[w - 1, s] = gap
    return path, nearest


def grow_forest_gaps(species, plots, years, seed):
    """The stem area of each kind of tree over the years, as trees sprout, shade others and die."""
    np.random.seed(seed)
    basal_area = np.zeros((years, len(species)))
    diameter = np.zeros(200)
    kind = np.zeros(200, dtype=np.int64)
    for _ in range(plots):
        n = 0
        floor_light = 1.0
        for year in range(years):
            for k in range(len(species)):
                if n < 200 and floor_light > species[k]["shade"] and np.random.random() < 0.5:
                    diameter[n] = 0.5 + np.random.random()
                    kind[n] = k
                    n += 1
            leaves = 0.0
            for i in np.argsort(-diameter[:n]):
                tree = species[kind[i]]
                d = diameter[i]
                vigour = max(1.0 - math.exp(-4.6 * (math.exp(-leaves) - tree["shade"])), 0.0)
                gain = tree["growth"] * vigour * (1.0 - d / tree["max_diameter"])
                leaves += 6e-5 * d * d
                risk = 4.0 / tree["max_age"] + (0.3 if gain < 0.02 else 0.0)
                diameter[i] = 0.0 if np.random.random() < risk else d + gain
            floor_light = math.exp(-leaves)
            alive = 0
            for i in range(n):
                if diameter[i] > 0.0:
                    basal_area[year, kind[i]] += math.pi * (diameter[i] / 200) ** 2
                    diameter[alive], kind[alive] = diameter[i], kind[i]
                    alive += 1
            n = alive
    return basal_area / plots


def count_bits(mask):
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


def collapse_tile_map(fits, weights, draws):
    """Fills a game map with tiles whose edges agree, always settling the tightest cell first."""
    rows, cols = draws.shape
    n_tiles = len(weights)
    options = np.full((rows, cols), (1 << n_tiles) - 1)
    choices = np.full((rows, cols), n_tiles)
    while True:
        fewest, row, col = n_tiles + 1, -1, -1
        for r in range(rows):
            for c in range(cols):
                if 1 < choices[r, c] < fewest:
                    fewest, row, col = choices[r, c], r, c
        if row < 0:
            return options, True
        allowed = [t for t in range(n_tiles) if options[row, col] & (1 << t)]
        ticket = draws[row, col] * sum([weights[t] for t in allowed])
        for tile in allowed:
            ticket -= weights[tile]
            if ticket < 0:
                break
        options[row, col] = 1 << tile
        choices[row, col] = 1
        stack = [(row, col)]
        while stack:
            r, c = stack.pop()
            for side, (nr, nc) in enumerate(((r - 1, c), (r, c + 1), (r + 1, c), (r, c - 1))):
                if nr < 0 or nr >= rows or nc < 0 or nc >= cols:
                    continue
                support = 0
                for t in range(n_tiles):
                    if options[r, c] >> t & 1:
                        support |= fits[side, t]
                left = options[nr, nc] & support
                if left == 0:
                    return options, False
                if left != options[nr, nc]:
                    options[nr, nc] = left
                    choices[nr, nc] = count_bits(left)
                    stack.append((nr, nc))


def recall_chance(elapsed, stability):
    return (1.0 + 19.0 / 81.0 * elapsed / stability) ** -0.5


def flashcard_workload(difficulty, draws, days, new_per_day, retention=0.9, daily_limit=150):
    """The reviews that a learner does each day, and the cards that they know at the end."""
    n = len(difficulty)
    hard = difficulty.copy()
    stability = np.zeros(n)
    last_seen = np.zeros(n, dtype=np.int32)
    due = np.zeros(n, dtype=np.int32)
    reviews = np.zeros(days, dtype=np.int32)
    stretch = 81.0 / 19.0 * (retention**-2 - 1.0)
    started = used = 0
    for day in range(days):
        for card in range(started):
            if due[card] > day:
                continue
            if reviews[day] == daily_limit:
                break
            r = recall_chance(day - last_seen[card], stability[card])
            s = stability[card]
            if draws[used % len(draws)] < r:
                s *= 1.0 + 4.4 * (11.0 - hard[card]) * s**-0.14 * math.expm1(0.94 * (1.0 - r))
                hard[card] = max(1.0, hard[card] - 0.1)
            else:
                s = 2.2 * hard[card] ** -0.05 * ((s + 1.0) ** 0.34 - 1.0) * math.exp(1.3 * (1 - r))
                hard[card] = min(10.0, hard[card] + 1.6)
            used += 1
            stability[card] = s
            last_seen[card] = day
            due[card] = day + max(1, round(s * stretch))
            reviews[day] += 1
        for _ in range(min(new_per_day, n - started)):
            stability[started] = 2.4
            last_seen[started] = day
            due[started] = day + 2
            started += 1
    known = 0.0
    for card in range(started):
        known += recall_chance(days - last_seen[card], stability[card])
    return reviews, known


def landing_cost(order, earliest, weight_class, cost, times):
    total = 0
    for k, plane in enumerate(order):
        t = earliest[plane]
        if k > 0:
            t = max(t, times[k - 1] + SEPARATION[weight_class[order[k - 1]], weight_class[plane]])
        times[k] = t
        total += cost[plane] * (t - earliest[plane])
    return total


def sequence_landings(earliest, weight_class, cost, max_shift=3):
    """A cheaper order of landings, in which no aircraft moves more than a few places."""
    n = earliest.size
    order = np.arange(n)
    times = np.empty(n, dtype=np.int64)
    best = landing_cost(order, earliest, weight_class, cost, times)
    improved = True
    while improved:
        improved = False
        for i in range(n - 1):
            for j in range(i + 1, min(n, i + max_shift + 1)):
                if abs(order[i] - j) > max_shift or abs(order[j] - i) > max_shift:
                    continue
                order[i], order[j] = order[j], order[i]
                trial = landing_cost(order, earliest, weight_class, cost, times)
                if trial < best:
                    best = trial
                    improved = True
                else:
                    order[i], order[j] = order[j], order[i]
    landing_cost(order, earliest, weight_class, cost, times)
    return order, times, best


def duck_loud_passages(audio, rate, threshold=-18.0, ratio=4.0, knee=6.0, ahead=64):
    """Turns down the loud parts of a stereo track, looking a little ahead, with a soft knee."""
    frames, channels = audio.shape
    out = np.zeros_like(audio)
    attack = math.exp(-1.0 / (0.002 * rate))
    release = math.exp(-1.0 / (0.12 * rate))
    reduction = deepest = 0.0
    for i in range(frames):
        peak = 1e-6
        for ch in range(channels):
            peak = max(peak, abs(np.float64(audio[i, ch])))
        over = 20.0 * math.log10(peak) - threshold
        if 2 * over < -knee:
            wanted = 0.0
        elif 2 * over <= knee:
            wanted = (1 - 1 / ratio) * (over + knee / 2) ** 2 / (2 * knee)
        else:
            wanted = (1 - 1 / ratio) * over
        pole = attack if wanted > reduction else release
        reduction = pole * reduction + (1 - pole) * wanted
        deepest = max(deepest, reduction)
        if i >= ahead:
            gain = 10.0 ** (-reduction / 20.0)
            for ch in range(channels):
                out[i - ahead, ch] = audio[i - ahead, ch] * gain
    return out, deepest


def liquidation_cascades(returns, size, entry, collateral, depth, maintenance=0.005):
    """Prices and the insurance fund when forced closes of leveraged bets move the market."""
    price = 100.0
    fund = 0.0
    prices = np.empty_like(returns)
    margin = collateral.copy()
    closed_at = np.full(len(size), -1)
    for t in range(len(returns)):
        price *= np.exp(returns[t])
        funding = 1e-4 * price if t % 96 == 95 else 0.0
        while True:
            forced = 0.0
            hit = False
            for k in range(len(size)):
                if closed_at[k] >= 0:
                    continue
                margin[k] -= funding * size[k]
                equity = margin[k] + size[k] * (price - entry[k])
                if equity < maintenance * abs(size[k]) * price:
                    closed_at[k] = t
                    fund += equity
                    forced += size[k]
                    hit = True
            if not hit:
                break
            funding = 0.0
            price *= 1.0 - np.sign(forced) * 0.01 * np.sqrt(abs(forced) / depth)
        prices[t] = price
    return prices, closed_at, fund


def satellite_passes(orbits, latitude, longitude, duration, step, mask_angle=10.0):
    """When satellites in round orbits rise and set at a ground station, and how high they get."""
    lat, lon = np.deg2rad(latitude), np.deg2rad(longitude)
    passes = []
    for sat in range(orbits.shape[0]):
        height, tilt, node0, phase0 = orbits[sat]
        radius = EARTH_RADIUS + height
        motion = np.sqrt(EARTH_MU / radius**3)
        drift = -1.5 * 1.08263e-3 * motion * (EARTH_RADIUS / radius) ** 2 * np.cos(tilt)
        rose, top = -1, 0.0
        for t in range(0, duration, step):
            u = phase0 + motion * t
            node = node0 + (drift - EARTH_SPIN) * t - lon
            x = radius * (np.cos(node) * np.cos(u) - np.sin(node) * np.sin(u) * np.cos(tilt))
            y = radius * (np.sin(node) * np.cos(u) + np.cos(node) * np.sin(u) * np.cos(tilt))
            z = radius * np.sin(u) * np.sin(tilt)
            up = x * np.cos(lat) + z * np.sin(lat) - EARTH_RADIUS
            north = z * np.cos(lat) - x * np.sin(lat)
            elevation = np.rad2deg(np.arctan2(up, np.hypot(north, y)))
            if elevation >= mask_angle:
                if rose < 0:
                    rose, top = t, elevation
                top = max(top, elevation)
            elif rose >= 0:
                passes.append((sat, rose, t, top))
                rose = -1
    table = np.empty((len(passes), 4))
    for k, (sat, rose, end, top) in enumerate(passes):
        table[k, 0], table[k, 1], table[k, 2], table[k, 3] = sat, rose, end, top
    return table


def pcr_thresholds(fluorescence, threshold):
    """The cycle at which each well's signal crosses a threshold, and how fast it then doubles."""
    wells, n_cycles = fluorescence.shape
    cycles = np.arange(1.0, n_cycles + 1)
    crossing = np.full(wells, np.nan)
    efficiency = np.full(wells, np.nan)
    for w in prange(wells):
        raw = fluorescence[w].astype(np.float64)
        design = np.column_stack((np.ones(10), cycles[2:12]))
        line = np.linalg.lstsq(design, raw[2:12], rcond=-1.0)[0]
        signal = raw - line[0] - line[1] * cycles
        smooth = np.convolve(signal, np.array([0.25, 0.5, 0.25]))[1:-1]
        above = np.nonzero(smooth[12:-2] > threshold)[0]
        if len(above) > 0:
            k = above[0] + 12
            crossing[w] = np.interp(threshold, smooth[k - 1 : k + 1], cycles[k - 1 : k + 1])
            logs = np.log2(np.maximum(signal[k - 2 : k + 2], 1e-3))
            efficiency[w] = 2 ** np.mean(np.diff(logs)) - 1
    return crossing, efficiency


def tray_fractions(liquid, rising, reflux, feed_stage):
    balance = np.diag(liquid + rising) - np.diag(liquid[:-1], -1) - np.diag(rising[1:], 1)
    balance[0, 0] -= rising[0] * reflux / (reflux + 1)
    source = np.zeros(len(liquid))
    source[feed_stage] = 1.0
    return np.linalg.solve(balance, source)


def distillation_purities(refluxes, volatility, feed, stages, feed_stage, top_rate):
    """What leaves the top and the bottom of a column at each reflux, by repeated tray balances."""
    n_parts = len(feed)
    top = np.empty((len(refluxes), n_parts))
    bottom = np.empty((len(refluxes), n_parts))
    for r in prange(len(refluxes)):
        vapour = np.full(stages, (refluxes[r] + 1) * top_rate)
        liquid = np.full(stages, refluxes[r] * top_rate)
        liquid[feed_stage:] += feed.sum()
        liquid[-1] = feed.sum() - top_rate
        x = np.ones((stages, n_parts)) / n_parts
        for _ in range(12):
            mean_volatility = x @ volatility
            for c in range(n_parts):
                rising = vapour * volatility[c] / mean_volatility
                x[:, c] = feed[c] * tray_fractions(liquid, rising, refluxes[r], feed_stage)
            for tray in range(stages):
                x[tray] /= x[tray].sum()
        top[r] = volatility * x[0] / np.dot(volatility, x[0])
        bottom[r] = x[-1]
    return top, bottom


def dart_scores(x, y):
    radius = np.hypot(x, y)
    sector = np.floor(np.arctan2(x, y) * 10 / np.pi + 0.5).astype(np.int64) % 20
    score = DART_SECTORS[sector]
    score[(radius > 99) & (radius < 107)] *= 3
    score[radius > 162] *= 2
    score[radius < 15.9] = 25
    score[radius < 6.35] = 50
    return np.where(radius > 170, 0, score)


def dart_aiming_map(aims, misses):
    """The mean score, and the chance of forty or more, for each point that a player may aim at."""
    n = len(aims)
    expected = np.zeros((n, n))
    big = np.zeros((n, n))
    for i in prange(n):
        for j in range(n):
            scores = dart_scores(aims[j] + misses[:, 0], aims[i] + misses[:, 1])
            expected[i, j] = scores.mean()
            big[i, j] = (scores >= 40).sum() / len(scores)
    return expected, big


def eeg_microstates(recordings, initial, rounds):
    """The few scalp patterns that each recording dwells in, their shares and what they explain."""
    subjects, _, channels = recordings.shape
    k = len(initial)
    shares = np.zeros((subjects, k))
    explained = np.zeros(subjects)
    patterns = np.zeros((subjects, k, channels))
    for s in prange(subjects):
        data = recordings[s] - (recordings[s].sum(axis=1) / channels).reshape(-1, 1)
        power = np.sum(data * data, axis=1)
        is_peak = (power[1:-1] > power[:-2]) & (power[1:-1] > power[2:])
        peaks = data[1:-1][is_peak]
        maps = initial.copy()
        for _ in range(rounds):
            labels = np.argmax(np.abs(peaks @ maps.T), axis=1)
            for m in range(k):
                members = peaks[labels == m]
                if members.shape[0] > 0:
                    pattern = members.T @ (members @ maps[m])
                    maps[m] = pattern / np.linalg.norm(pattern)
        fit = (data @ maps.T) ** 2
        winner = np.argmax(fit, axis=1)
        for m in range(k):
            shares[s, m] = np.mean(winner == m)
            explained[s] += fit[:, m][winner == m].sum() / power.sum()
        patterns[s] = maps
    return patterns, shares, explained


def key_industries(flows, final_demand, jobs):
    """The output and the jobs that an economy would lose without each of its industries."""
    n = len(final_demand)
    output = flows.sum(axis=1) + final_demand
    inputs = flows / output
    lost = np.empty((n, 2))
    worst_hit = np.empty(n, dtype=np.int64)
    for k in prange(n):
        without = inputs.copy()
        without[k, :] = 0.0
        without[:, k] = 0.0
        demand = final_demand.copy()
        demand[k] = 0.0
        fall = 1.0 - np.linalg.solve(np.identity(n) - without, demand) / output
        lost[k, 0] = fall @ output
        lost[k, 1] = fall @ jobs
        fall[k] = -np.inf
        worst_hit[k] = fall.argmax()
    return lost, worst_hit


def crate_contacts(centres, axes, halves, pairs):
    """How deep pairs of tilted boxes sink into each other, and the direction that parts them."""
    depth = np.zeros(len(pairs))
    normal = np.zeros((len(pairs), 3))
    for p in prange(len(pairs)):
        a, b = pairs[p, 0], pairs[p, 1]
        between = centres[b] - centres[a]
        trials = np.empty((15, 3))
        trials[:3] = axes[a]
        trials[3:6] = axes[b]
        for i in range(3):
            for j in range(3):
                edge = np.cross(axes[a, i], axes[b, j])
                trials[6 + 3 * i + j] = edge / np.linalg.norm(edge)
        reach = np.abs(trials @ axes[a].T) @ halves[a] + np.abs(trials @ axes[b].T) @ halves[b]
        offset = trials @ between
        overlap = reach - np.abs(offset)
        least = np.argmin(overlap)
        if overlap[least] > 0:
            depth[p] = overlap[least]
            normal[p] = np.sign(offset[least]) * trials[least]
    return depth, normal


def magnification(times, peak_time, impact, crossing_time):
    u2 = impact**2 + ((times - peak_time) / crossing_time) ** 2
    return (u2 + 2) / np.sqrt(u2 * (u2 + 4))


def microlensing_grid(times, flux, error, impacts, crossing_times):
    """How well a lensed star's light curve fits, over a grid of impacts and crossing times."""
    weight = 1.0 / error**2
    peak_time = np.average(times, weights=np.clip(flux - np.median(flux), 0.0, None) ** 4)
    chi2 = np.empty((impacts.size, crossing_times.size))
    blending = np.empty_like(chi2)
    for i in prange(impacts.size):
        for j in range(crossing_times.size):
            gain = magnification(times, peak_time, impacts[i], crossing_times[j])
            centred = gain - np.sum(weight * gain) / np.sum(weight)
            source = np.sum(weight * centred * flux) / np.sum(weight * centred**2)
            blend = np.sum(weight * (flux - source * gain)) / np.sum(weight)
            misfit = (flux - source * gain - blend) / error
            chi2[i, j] = np.minimum(misfit**2, 400.0).sum()
            blending[i, j] = blend / source
    return chi2, blending


def bridge_crossings(axle_loads, spacings, n_axles, stations, influence, step=0.5):
    """The largest and the smallest bending moment that each weighed lorry causes in a bridge."""
    n = len(n_axles)
    extremes = np.zeros((n, influence.shape[0], 2))
    for v in prange(n):
        loads = axle_loads[v, : n_axles[v]]
        behind = np.concatenate((np.zeros(1), np.cumsum(spacings[v, : n_axles[v] - 1])))
        front = np.arange(0.0, stations[-1] + behind[-1], step)
        for section in range(influence.shape[0]):
            moment = np.zeros_like(front)
            for axle in range(len(loads)):
                moment += loads[axle] * np.interp(
                    front - behind[axle], stations, influence[section]
                )
            extremes[v, section, 0] = moment.max()
            extremes[v, section, 1] = moment.min()
    return extremes


def _tile_fits():
    corners = [(a, b, c, d) for a in range(3) for b in range(3) for c in range(3) for d in range(3)]
    tiles = np.array([tile for tile in corners if max(tile) - min(tile) < 2])
    fits = np.zeros((4, len(tiles)), dtype=np.int64)
    for side in range(4):
        ours = tiles[:, [side, (side + 1) % 4]]
        theirs = tiles[:, [(side + 3) % 4, (side + 2) % 4]]
        fits[side] = (ours[:, None] == theirs).all(axis=2) @ (1 << np.arange(len(tiles)))
    return fits


def _two_span_moments(x, span, section):
    near = np.minimum(x, 2 * span - x)
    pier = -near * (span**2 - near**2) / (4 * span**2)
    simple = np.minimum(x * (span - section), section * (span - x)) / span
    return np.maximum(simple, 0) + pier * section / span


_peaks = rng.uniform(60, 110, 500) * np.where(rng.random(500) < 0.01, 1.5, 1.0)
_night = np.arange(10080) % 1440 < 460
_depths = np.arange(110) * 30.0
_species = np.array(
    [(0.03, 0.5, 150, 400), (0.08, 0.7, 120, 300), (0.2, 0.9, 100, 200), (0.45, 1.3, 60, 90)],
    dtype=[("shade", "f8"), ("growth", "f8"), ("max_diameter", "f8"), ("max_age", "i8")],
)
_loudness = 0.02 + 0.3 * np.sin(np.arange(120000)[:, None] / 5000) ** 4
_bets = rng.lognormal(2, 1, 1000) * rng.choice([-1, 1], 1000)
_copies = rng.uniform(18, 48, (384, 1))
_scalp = np.linalg.qr(rng.normal(size=(19, 4)))[0].T.copy()
_states = np.repeat(rng.integers(0, 4, (12, 100)), 20, axis=1)
_nights = np.sort(rng.uniform(0, 240, 900))
_stations = np.linspace(0, 50, 51)

LOOPS = {
    crack_growth_lives: (
        rng.uniform(0.002, 0.012, 6),
        _peaks,
        _peaks * rng.uniform(-0.2, 0.6, 500),
        Alloy(4e-10, 3.1, 3.0, 45.0, 420.0),
        0.2,
        60,
    ),
    share_a_bottleneck: (rng.integers(10000, 90000, 12), 120, 100, 10000000),
    curling_shots: (
        np.c_[[-0.7, 0.1, 0.8, -0.2, 0.5, -1.1], [24.0, 25.2, 27.1, 28.3, 28.9, 29.2]],
        np.c_[rng.uniform(2.0, 2.6, 120), rng.normal(0, 0.02, 120), rng.choice([-1, 1], 120)],
    ),
    score_wrist_sleep: (rng.exponential(np.where(_night, 9, 120), (48, 10080)).astype(np.int32),),
    wellbore_separations: (
        rng.uniform(-15, 15, (13, 2)),
        _depths,
        np.clip((_depths - rng.uniform(200, 700, (13, 1))) / 15, 0, rng.uniform(30, 85, (13, 1))),
        rng.uniform(0, 360, (13, 1)) + np.cumsum(rng.normal(0, 0.8, (13, 110)), axis=1),
    ),
    grow_forest_gaps: (_species, 6, 300, 25),
    collapse_tile_map: (_tile_fits(), rng.uniform(0.5, 3, 31), rng.random((36, 36))),
    flashcard_workload: (rng.uniform(3, 8, 4000), rng.random(50000), 730, 12),
    sequence_landings: (
        np.sort(rng.integers(0, 24000, 260)),
        rng.choice(3, 260, p=[0.15, 0.6, 0.25]),
        rng.integers(1, 10, 260),
    ),
    duck_loud_passages: (rng.normal(0, _loudness, (120000, 2)).astype(np.float32), 44100),
    liquidation_cascades: (
        rng.standard_t(4, 1500) * 0.0015,
        _bets,
        rng.normal(100, 0.8, 1000),
        100 * np.abs(_bets) / rng.choice([2, 3, 5, 10, 20, 50], 1000),
        2000.0,
    ),
    satellite_passes: (
        rng.uniform([400, 0.8, 0, 0], [1200, 1.75, 6.28, 6.28], (24, 4)),
        52.2,
        4.4,
        86400,
        30,
    ),
}
ARRAYS = {
    pcr_thresholds: (
        rng.normal(
            300 + 0.8 * np.arange(42) + 4000 / (1 + 1.9 ** (_copies - np.arange(42))), 3
        ).astype(np.float32),
        200.0,
    ),
    distillation_purities: (
        np.linspace(1, 6, 24),
        np.array([4.2, 2.3, 1.0, 0.45]),
        np.array([15.0, 30.0, 35.0, 20.0]),
        18,
        8,
        45.0,
    ),
    dart_aiming_map: (np.linspace(-150, 150, 21), rng.normal(0, [18, 26], (400, 2))),
    eeg_microstates: (
        rng.normal(30 * np.sin(np.arange(2000) / 4)[:, None] * _scalp[_states], 2),
        rng.normal(_scalp, 0.1),
        8,
    ),
    key_industries: (
        rng.lognormal(2, 1.2, (56, 56)),
        rng.uniform(900, 4000, 56),
        rng.uniform(5, 300, 56),
    ),
    crate_contacts: (
        rng.uniform(0, 3, (200, 3)),
        np.linalg.qr(rng.normal(size=(200, 3, 3)))[0],
        rng.uniform(0.3, 1.0, (200, 3)),
        np.transpose(np.triu_indices(200, 1))[::12].copy(),
    ),
    microlensing_grid: (
        _nights,
        rng.normal(120 * magnification(_nights, 131.0, 0.18, 22.0) + 40, 6),
        rng.uniform(5, 8, 900),
        np.geomspace(0.03, 1, 24),
        np.geomspace(5, 80, 24),
    ),
    bridge_crossings: (
        rng.uniform(40, 115, (300, 6)),
        rng.uniform(1.2, 5.5, (300, 5)),
        rng.integers(2, 7, 300),
        _stations,
        np.array([_two_span_moments(_stations, 25.0, at) for at in (10.0, 18.0, 25.0)]),
    ),
}
