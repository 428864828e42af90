"""Programs of both kinds from clinics, circuit boards, banks, wings, digs, paints and puzzles."""

import math
from collections import namedtuple

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(2401)

Hammer = namedtuple("Hammer", "mass drop efficiency cushion")
STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
UNBURNT, BURNING, BURNT = 0, 1, 2
DOLLAR, STAR, COMMA, POINT = 36, 42, 44, 46
KARMAN = 0.4


def glucose_rates(glucose, action, insulin, gut, infusion, p):
    d_glucose = -p[0] * (glucose - 140.0) - action * glucose + gut / (40.0 * p[4])
    d_action = -p[1] * action + p[2] * insulin
    d_insulin = -p[3] * insulin + infusion / 12.0
    return d_glucose, d_action, d_insulin, -gut / 40.0


def insulin_pump_days(patients, meals, sensor_noise, target=110.0):
    """The time that patients spend below, in and above range with a pump that reads a sensor."""
    n, minutes = meals.shape
    in_band = np.zeros((n, 3))
    units = np.zeros(n)
    for k in range(n):
        p = patients[k]
        glucose, action, insulin, gut = 130.0, 0.0, 0.0, 0.0
        infusion = integral = 0.0
        previous = glucose
        for t in range(minutes):
            gut += 1000.0 * meals[k, t]
            if t % 5 == 0:
                reading = glucose + sensor_noise[k, t // 5]
                error = reading - target
                integral = min(max(integral + 5.0 * error, -2000.0), 8000.0)
                infusion = 0.25 * error + 0.002 * integral + 1.5 * (reading - previous)
                if reading < 80.0 or infusion < 0.0:
                    infusion = 0.0
                previous = reading
            g, a, i, m = glucose_rates(glucose, action, insulin, gut, infusion, p)
            g, a, i, m = glucose_rates(
                glucose + 0.5 * g, action + 0.5 * a, insulin + 0.5 * i, gut + 0.5 * m, infusion, p
            )
            glucose += g
            action += a
            insulin += i
            gut += m
            units[k] += infusion / 1000.0
            if glucose < 70.0:
                in_band[k, 0] += 1
            elif glucose <= 180.0:
                in_band[k, 1] += 1
            else:
                in_band[k, 2] += 1
    return in_band / minutes, units


def route_circuit_board(keep_out, nets):
    """Lays copper tracks between pairs of pads on two layers, one net after another."""
    height, width = keep_out.shape
    owner = np.zeros((2, height, width), dtype=np.int16)
    for layer in range(2):
        for y in range(height):
            for x in range(width):
                if keep_out[y, x]:
                    owner[layer, y, x] = -1
    for n in range(len(nets)):
        owner[0, nets[n, 0], nets[n, 1]] = n + 1
        owner[0, nets[n, 2], nets[n, 3]] = n + 1
    lengths = np.full(len(nets), -1)
    came_from = np.empty((2, height, width), dtype=np.int8)
    vias = 0
    for n in range(len(nets)):
        y0, x0, y1, x1 = nets[n]
        came_from[:] = -1
        came_from[0, y0, x0] = 5
        queue = [(0, y0, x0)]
        head = 0
        while head < len(queue) and came_from[0, y1, x1] < 0:
            z, y, x = queue[head]
            head += 1
            for d in range(5):
                if d == 4:
                    nz, ny, nx = 1 - z, y, x
                else:
                    nz, ny, nx = z, y + STEPS[d][0], x + STEPS[d][1]
                if not (0 <= ny < height and 0 <= nx < width) or came_from[nz, ny, nx] >= 0:
                    continue
                if owner[nz, ny, nx] == 0 or owner[nz, ny, nx] == n + 1:
                    came_from[nz, ny, nx] = d
                    queue.append((nz, ny, nx))
        if came_from[0, y1, x1] < 0:
            continue
        z, y, x = 0, y1, x1
        lengths[n] = 0
        while came_from[z, y, x] != 5:
            owner[z, y, x] = n + 1
            back = came_from[z, y, x]
            if back == 4:
                z = 1 - z
                vias += 1
            else:
                y -= STEPS[back][0]
                x -= STEPS[back][1]
                lengths[n] += 1
    return owner, lengths, vias


def spread_wildfire(fuel, elevation, wind_speed, wind_angle, hours, seed):
    """The hour at which a fire reaches each cell, helped along by the wind and the slope."""
    np.random.seed(seed)
    rows, cols = fuel.shape
    state = np.zeros((rows, cols), dtype=np.uint8)
    arrival = np.full((rows, cols), -1, dtype=np.int32)
    state[rows // 2, cols // 3] = BURNING
    arrival[rows // 2, cols // 3] = 0
    for hour in range(1, hours + 1):
        following = state.copy()
        alight = 0
        for i in range(1, rows - 1):
            for j in range(1, cols - 1):
                if state[i, j] != BURNING:
                    continue
                following[i, j] = BURNT
                for di in range(-1, 2):
                    for dj in range(-1, 2):
                        if following[i + di, j + dj] != UNBURNT:
                            continue
                        rise = elevation[i + di, j + dj] - elevation[i, j]
                        slope = math.degrees(math.atan(rise / (30.0 * math.hypot(di, dj))))
                        along = math.cos(math.atan2(di, dj) - wind_angle)
                        push = math.exp(wind_speed * (0.045 + 0.131 * (along - 1.0)))
                        chance = 0.58 * fuel[i + di, j + dj] * push * math.exp(0.078 * slope)
                        if np.random.random() < chance:
                            following[i + di, j + dj] = BURNING
                            arrival[i + di, j + dj] = hour
                            alight += 1
        state = following
        if alight == 0:
            break
    return arrival


def lift_waiting_times(arrive, origin, destination, floors, n_cars, capacity=8):
    """How long people wait for and ride in lifts that keep going while there are calls ahead."""
    n = len(arrive)
    wait = np.zeros(n, dtype=np.int64)
    ride = np.zeros(n, dtype=np.int64)
    floor = np.zeros(n_cars, dtype=np.int64)
    heading = np.ones(n_cars, dtype=np.int64)
    free_at = np.zeros(n_cars, dtype=np.int64)
    riders = np.full((n_cars, capacity), -1)
    waiting = []
    joined = delivered = now = 0
    while delivered < n:
        while joined < n and arrive[joined] <= now:
            waiting.append(joined)
            joined += 1
        for car in range(n_cars):
            if free_at[car] > now:
                continue
            moved = 0
            ahead = False
            for seat in range(capacity):
                person = riders[car, seat]
                if person >= 0 and destination[person] == floor[car]:
                    ride[person] = now - arrive[person] - wait[person]
                    riders[car, seat] = -1
                    delivered += 1
                    moved += 1
                elif person >= 0:
                    ahead = True
            k = 0
            while k < len(waiting):
                person = waiting[k]
                same_way = (destination[person] - origin[person]) * heading[car] > 0
                if origin[person] == floor[car] and same_way and riders[car].min() < 0:
                    riders[car, np.argmin(riders[car])] = waiting.pop(k)
                    wait[person] = now - arrive[person]
                    moved += 1
                    ahead = True
                else:
                    ahead |= (origin[person] - floor[car]) * heading[car] > 0
                    k += 1
            if moved:
                free_at[car] = now + 4 + moved
            elif ahead and 0 <= floor[car] + heading[car] < floors:
                floor[car] += heading[car]
                free_at[car] = now + 2
            else:
                heading[car] = -heading[car]
        now += 1
    return wait, ride


def pile_driving_sets(hammer, capacities, segments, area, n_steps):
    """How far one blow drives a steel pile into soils of several strengths, and the peak stress."""
    stiffness = 2.1e11 * area
    mass = 7850.0 * area
    dt, quake = 8e-5, 0.0025
    sets = np.zeros(len(capacities))
    stress = np.zeros(len(capacities))
    for c, capacity in enumerate(capacities):
        ultimate = np.full(segments, 0.6 * capacity / segments)
        ultimate[-1] += 0.4 * capacity
        u = np.zeros(segments)
        v = np.zeros(segments)
        slip = np.zeros(segments)
        force = np.zeros(segments + 1)
        ram_u = 0.0
        ram_v = math.sqrt(2 * 9.81 * hammer.drop * hammer.efficiency)
        for _ in range(n_steps):
            ram_u += ram_v * dt
            for m in range(segments):
                u[m] += v[m] * dt
            force[0] = max(hammer.cushion * (ram_u - u[0]), 0.0)
            for m in range(1, segments):
                force[m] = stiffness * (u[m - 1] - u[m])
                stress[c] = max(stress[c], abs(force[m]) / area)
            ram_v += (9.81 - force[0] / hammer.mass) * dt
            for m in range(segments):
                if u[m] - slip[m] > quake:
                    slip[m] = u[m] - quake
                elif u[m] - slip[m] < -quake:
                    slip[m] = u[m] + quake
                static = ultimate[m] * (u[m] - slip[m]) / quake
                soil = static + 0.16 * abs(static) * v[m]
                v[m] += (force[m] - force[m + 1] - soil) * dt / mass
        sets[c] = slip[-1]
    return sets, stress


def hex_digit(char):
    return char - 48 if char < 58 else char - 55


def read_decimal(text, start, stop):
    if start == stop:
        return np.nan
    value, divisor = 0, 1
    after_point = False
    for k in range(start, stop):
        if text[k] == POINT:
            after_point = True
        else:
            value = 10 * value + (np.int64(text[k]) - 48)
            if after_point:
                divisor *= 10
    return value / divisor


def read_gps_log(text):
    """Times, positions and heights from the lines of a receiver's log whose checksums hold."""
    fixes = np.empty((len(text) // 40, 4))
    commas = np.zeros(20, dtype=np.int64)
    count = rejected = pos = 0
    while pos < len(text):
        if text[pos] != DOLLAR:
            pos += 1
            continue
        pos += 1
        parity = fields = 0
        while pos < len(text) and text[pos] != STAR:
            parity ^= text[pos]
            if text[pos] == COMMA and fields < len(commas):
                commas[fields] = pos
                fields += 1
            pos += 1
        if pos + 2 >= len(text):
            break
        if fields < 10 or parity != 16 * hex_digit(text[pos + 1]) + hex_digit(text[pos + 2]):
            rejected += 1
            continue
        clock = int(read_decimal(text, commas[0] + 1, commas[1]))
        fixes[count, 0] = clock // 10000 * 3600 + clock // 100 % 100 * 60 + clock % 100
        for column, field in ((1, 1), (2, 3)):
            degrees, minutes = divmod(read_decimal(text, commas[field] + 1, commas[field + 1]), 100)
            side = text[commas[field + 1] + 1]
            sign = -1.0 if side == ord("S") or side == ord("W") else 1.0
            fixes[count, column] = sign * (degrees + minutes / 60.0)
        fixes[count, 3] = read_decimal(text, commas[8] + 1, commas[9])
        count += 1
    return fixes[:count], rejected


def interbank_defaults(owed, outside_assets, deposits, shocks, recovery=0.85):
    """Which banks fail after each shock, once every bank has paid the others what it can."""
    n = owed.shape[0]
    due = owed.sum(axis=1) + deposits
    failures = np.zeros(n, dtype=np.int64)
    shortfall = np.zeros(len(shocks))
    for s in range(len(shocks)):
        paid = due.copy()
        for _ in range(100):
            change = 0.0
            for i in range(n):
                assets = outside_assets[i] * (1.0 - shocks[s, i])
                for j in range(n):
                    if owed[j, i] > 0.0:
                        assets += owed[j, i] * paid[j] / due[j]
                payment = due[i] if assets >= due[i] else recovery * assets
                change = max(change, abs(payment - paid[i]))
                paid[i] = payment
            if change < 1e-8:
                break
        for i in range(n):
            if paid[i] < due[i]:
                failures[i] += 1
                shortfall[s] += due[i] - paid[i]
    return failures, shortfall


def height_and_slope(land, x, y):
    i, j = int(y), int(x)
    fy, fx = y - i, x - j
    nw, ne, sw, se = land[i, j], land[i, j + 1], land[i + 1, j], land[i + 1, j + 1]
    top = nw + fx * (ne - nw)
    bottom = sw + fx * (se - sw)
    return top + fy * (bottom - top), (ne - nw) * (1 - fy) + (se - sw) * fy, bottom - top


def erode_with_raindrops(terrain, drops, lifetime=24, inertia=0.6):
    """Wears down a game's height map with drops that pick up soil and leave it further down."""
    land = terrain.copy()
    size = land.shape[0]
    for d in range(drops.shape[0]):
        x, y = drops[d, 0], drops[d, 1]
        vx = vy = soil = 0.0
        water = 1.0
        for _ in range(lifetime):
            here, gx, gy = height_and_slope(land, x, y)
            vx = inertia * vx - (1 - inertia) * gx
            vy = inertia * vy - (1 - inertia) * gy
            speed = math.sqrt(vx * vx + vy * vy)
            if speed < 1e-3 or not (1 <= x + vx < size - 2 and 1 <= y + vy < size - 2):
                break
            fall = here - height_and_slope(land, x + vx, y + vy)[0]
            room = max(fall, 0.01) * speed * water * 0.05 - soil
            taken = 0.3 * room if room < 0 else min(0.1 * room, max(fall, 0.0))
            soil += taken
            i, j = int(y), int(x)
            fy, fx = y - i, x - j
            land[i, j] -= taken * (1 - fx) * (1 - fy)
            land[i, j + 1] -= taken * fx * (1 - fy)
            land[i + 1, j] -= taken * (1 - fx) * fy
            land[i + 1, j + 1] -= taken * fx * fy
            x += vx
            y += vy
            water *= 0.97
    return land


def ring_indices(widths):
    out = np.empty(len(widths) - 4)
    for k in range(2, len(widths) - 2):
        out[k - 2] = math.log(5.0 * widths[k] / widths[k - 2 : k + 3].sum())
    return out


def date_timbers(master, widths, starts, first_year):
    """The year in which each timber's rings best match a master series, and how well they do."""
    reference = ring_indices(master)
    n_timbers = len(starts) - 1
    years = np.zeros(n_timbers, dtype=np.int32)
    t_values = np.zeros(n_timbers)
    for s in range(n_timbers):
        rings = ring_indices(widths[starts[s] : starts[s + 1]])
        n = rings.size
        rings -= rings.mean()
        spread = np.sum(rings**2)
        for shift in range(reference.size - n + 1):
            sx = sxx = sxy = 0.0
            for k in range(n):
                value = reference[shift + k]
                sx += value
                sxx += value * value
                sxy += value * rings[k]
            r = sxy / np.sqrt(spread * (sxx - sx * sx / n))
            t = r * np.sqrt((n - 2) / (1 - r * r))
            if t > t_values[s]:
                t_values[s] = t
                years[s] = first_year + shift + n + 3
    return years, t_values


def sokoban_moves(walls, crates, goals, player):
    """The fewest moves that put the crates on their goals, in rooms of seven by seven cells."""
    fewest = np.full(len(walls), -1)
    explored = 0
    for level in range(len(walls)):
        first = (crates[level] << 6) | player[level]
        moves = {first: 0}
        frontier = [first]
        while len(frontier) > 0 and fewest[level] < 0:
            state = frontier.pop(0)
            boxes, at = state >> 6, state & 63
            for step in (1, -1, 7, -7):
                to = at + step
                if walls[level] >> to & 1:
                    continue
                pushed = boxes
                if boxes >> to & 1:
                    if (walls[level] | boxes) >> (to + step) & 1:
                        continue
                    pushed ^= (1 << to) | (1 << (to + step))
                after = (pushed << 6) | to
                if after not in moves:
                    moves[after] = moves[state] + 1
                    frontier.append(after)
                    if pushed == goals[level]:
                        fewest[level] = moves[after]
        explored += len(moves)
    return fewest, explored


def nanopore_blockades(raw, gain, offset, rate, min_samples=4):
    """The start, length and depth of each dip in a pore's current, against a drifting baseline."""
    baseline = np.mean(raw[:500]) * gain + offset
    variance = np.var(raw[:500]) * gain**2
    events = []
    start = -1
    deficit = deepest = 0.0
    for i, code in enumerate(raw):
        gap = baseline - (code * gain + offset)
        if start < 0:
            if gap > 5.0 * math.sqrt(variance):
                start, deficit, deepest = i, gap, gap
            else:
                baseline -= 0.002 * gap
                variance += 0.002 * (gap * gap - variance)
        elif gap > math.sqrt(variance):
            deficit += gap
            deepest = max(deepest, gap)
        else:
            length = i - start
            if length >= min_samples:
                events.append((start / rate, length / rate, deficit / length, deepest / baseline))
            start = -1
    return np.array(events)


def stays_connected(plan, r, c):
    ring = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
    changes = 0
    before = plan[r, c - 1] == plan[r, c]
    for dr, dc in ring:
        inside = plan[r + dr, c + dc] == plan[r, c]
        changes += inside != before
        before = inside
    return changes == 2


def redraw_districts(start, people, margin, proposals, draws, tolerance=0.1, beta=0.6):
    """How often a party wins each number of seats as border precincts change district."""
    plan = start.copy()
    n = plan.max() + 1
    population = np.zeros(n, dtype=np.int64)
    lead = np.zeros(n, dtype=np.int64)
    for (r, c), district in np.ndenumerate(plan):
        if district >= 0:
            population[district] += people[r, c]
            lead[district] += margin[r, c]
    ideal = population.sum() / n
    seats = np.zeros(n + 1, dtype=np.int64)
    for k in range(len(proposals)):
        r, c, side = proposals[k, 0], proposals[k, 1], proposals[k, 2]
        old, new = plan[r, c], plan[r + STEPS[side][0], c + STEPS[side][1]]
        if new < 0 or new == old:
            continue
        if population[old] - people[r, c] < (1 - tolerance) * ideal:
            continue
        if population[new] + people[r, c] > (1 + tolerance) * ideal:
            continue
        longer = 0
        for dr, dc in STEPS:
            longer += int(plan[r + dr, c + dc] == old) - int(plan[r + dr, c + dc] == new)
        if draws[k] < math.exp(-beta * longer) and stays_connected(plan, r, c):
            plan[r, c] = new
            population[old] -= people[r, c]
            population[new] += people[r, c]
            lead[old] -= margin[r, c]
            lead[new] += margin[r, c]
        seats[np.count_nonzero(lead > 0)] += 1
    return seats, plan


def wing_flutter_speeds(sections, speeds):
    """The lowest air speed at which each wing section's bending and twisting grow by themselves."""
    onset = np.full(len(sections), np.nan)
    growth = np.empty((len(sections), len(speeds)))
    for s in prange(len(sections)):
        mass_ratio, unbalance, gyration, ratio, arm = sections[s]
        inverse_mass = np.linalg.inv(np.array([[1.0, unbalance], [unbalance, gyration]]))
        system = np.zeros((4, 4), dtype=np.complex128)
        system[:2, 2:] = np.eye(2)
        for k, speed in enumerate(speeds):
            lift = 2.0 * speed / mass_ratio
            spring = np.array([[ratio**2, lift * speed], [0.0, gyration - arm * lift * speed]])
            damper = np.array([[0.02 + lift, 0.0], [-arm * lift, 0.02]])
            system[2:, :2] = -inverse_mass @ spring
            system[2:, 2:] = -inverse_mass @ damper
            growth[s, k] = np.linalg.eigvals(system).real.max()
        unstable = np.where(growth[s] > 0)[0]
        if unstable.size > 0:
            onset[s] = speeds[unstable[0]]
    return onset, growth


def calibrate_radiocarbon(ages, errors, years, curve, curve_error, level=0.954):
    """The median calendar year of each sample, and the years that bound its likeliest ranges."""
    out = np.empty((len(ages), 4))
    summed = np.zeros(len(years))
    for i in prange(len(ages)):
        variance = errors[i] ** 2 + curve_error**2
        density = np.exp(-0.5 * (ages[i] - curve) ** 2 / variance) / np.sqrt(variance)
        density /= density.sum()
        summed += density
        likely = np.flatnonzero(density > 1e-7)
        order = likely[np.argsort(density[likely])[::-1]]
        kept = np.sort(order[: np.searchsorted(np.cumsum(density[order]), level) + 1])
        out[i, 0] = years[np.searchsorted(np.cumsum(density), 0.5)]
        out[i, 1] = years[kept[0]]
        out[i, 2] = years[kept[-1]]
        out[i, 3] = 1 + np.sum(np.diff(kept) > 1)
    return out, summed


def lab_colour(reflectance, observer):
    xyz = (observer @ reflectance) / observer.sum(axis=1)
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * f[1] - 16, 500 * (f[0] - f[1]), 200 * (f[1] - f[2])])


def positive_amounts(design, wanted):
    amounts = np.zeros(len(design))
    used = np.arange(len(design))
    while len(used) > 0:
        rows = design[used]
        trial = np.linalg.solve(rows @ rows.T, rows @ wanted)
        if trial.min() >= 0:
            amounts[used] = trial
            break
        used = np.delete(used, np.argmin(trial))
    return amounts


def paint_recipes(targets, pigments, base, daylight, lamplight):
    """The amounts of pigments that match each swatch, and the mismatch under two kinds of light."""
    n = targets.shape[0]
    recipes = np.zeros((n, pigments.shape[0]))
    mismatch = np.zeros((n, 2))
    for i in prange(n):
        swatch = targets[i]
        wanted = (1 - swatch) ** 2 / (2 * swatch) - base
        weight = 2 * swatch**2 / (1 - swatch**2)
        recipes[i] = positive_amounts(pigments * weight, wanted * weight)
        ratio = base + recipes[i] @ pigments
        mixed = 1 + ratio - np.sqrt(ratio**2 + 2 * ratio)
        mismatch[i, 0] = np.linalg.norm(lab_colour(mixed, daylight) - lab_colour(swatch, daylight))
        mismatch[i, 1] = np.linalg.norm(
            lab_colour(mixed, lamplight) - lab_colour(swatch, lamplight)
        )
    return recipes, mismatch


def eddy_fluxes(wind, gas, temperature, max_lag):
    """Friction speed, heat flux and gas flux for each period of a mast's fast measurements."""
    periods, n, _ = wind.shape
    out = np.empty((periods, 5))
    for p in prange(periods):
        u, v, w = wind[p, :, 0], wind[p, :, 1], wind[p, :, 2]
        yaw = np.arctan2(v.mean(), u.mean())
        level = u * np.cos(yaw) + v * np.sin(yaw)
        across = v * np.cos(yaw) - u * np.sin(yaw)
        pitch = np.arctan2(w.mean(), level.mean())
        along = level * np.cos(pitch) + w * np.sin(pitch)
        up = w * np.cos(pitch) - level * np.sin(pitch)
        friction = (np.mean(along * up) ** 2 + np.mean(across * up) ** 2) ** 0.25
        heat = np.mean(up * (temperature[p] - temperature[p].mean()))
        c = gas[p] - np.nanmean(gas[p])
        c[np.isnan(c)] = 0.0
        lagged = np.empty(max_lag)
        for lag in range(max_lag):
            lagged[lag] = np.dot(up[: n - lag], c[lag:]) / (n - lag)
        best = np.argmax(np.abs(lagged))
        out[p, 0] = friction
        out[p, 1] = 1.2 * 1005.0 * heat
        out[p, 2] = lagged[best]
        out[p, 3] = best
        out[p, 4] = -KARMAN * 9.81 * heat / (friction**3 * temperature[p].mean())
    return out


def rotation_from_angles(roll, pitch, yaw):
    cr, sr = np.cos(roll), np.sin(roll)
    cp, sp = np.cos(pitch), np.sin(pitch)
    cy, sy = np.cos(yaw), np.sin(yaw)
    about_x = np.array([[1.0, 0.0, 0.0], [0.0, cr, -sr], [0.0, sr, cr]])
    about_y = np.array([[cp, 0.0, sp], [0.0, 1.0, 0.0], [-sp, 0.0, cp]])
    about_z = np.array([[cy, -sy, 0.0], [sy, cy, 0.0], [0.0, 0.0, 1.0]])
    return about_z @ about_y @ about_x


def hexapod_leg_loads(poses, base, platform, load, shortest, longest):
    """The force in each leg of a motion platform, for the poses that its legs can reach."""
    forces = np.full((len(poses), 6), np.nan)
    reachable = 0
    for i in prange(len(poses)):
        arms = platform @ rotation_from_angles(poses[i, 3], poses[i, 4], poses[i, 5]).T
        legs = arms + poses[i, :3] - base
        lengths = np.sqrt((legs**2).sum(axis=1))
        if np.all((lengths > shortest) & (lengths < longest)):
            directions = legs / lengths.reshape(6, 1)
            jacobian = np.hstack((directions, np.cross(arms, directions)))
            forces[i] = np.linalg.solve(jacobian.T, -load)
            reachable += 1
    return forces, reachable


def credit_migration_losses(factors, noise, sector, loading, rating, thresholds, values):
    """What a book of bonds loses in each scenario as issuers move between ratings."""
    scenarios, issuers = noise.shape
    losses = np.empty(scenarios)
    ratings_after = np.empty((scenarios, values.shape[1]), dtype=np.int64)
    own = np.sqrt(1.0 - loading**2)
    limits = thresholds[rating]
    for s in prange(scenarios):
        health = loading * factors[s][sector] + own * noise[s]
        moved = np.zeros(issuers, dtype=np.int64)
        for step in range(limits.shape[1]):
            moved += health < limits[:, step]
        loss = 0.0
        for k in range(issuers):
            loss += values[k, rating[k]] - values[k, moved[k]]
        losses[s] = loss
        ratings_after[s] = np.bincount(moved, minlength=values.shape[1])
    cut = np.quantile(losses, 0.99)
    return losses, ratings_after, losses[losses >= cut].mean()


def disputed_authors(documents, lengths, profiles, mean, deviation):
    """The nearest author to each text by its use of common words, and the lead over the next."""
    n_words = profiles.shape[1]
    author = np.empty(len(documents), dtype=np.int32)
    lead = np.empty(len(documents))
    variety = np.empty(len(documents))
    for d in prange(len(documents)):
        words = documents[d, : lengths[d]]
        common = words[words < n_words]
        scores = (np.bincount(common, minlength=n_words) / words.size - mean) / deviation
        delta = np.abs(profiles - scores).sum(axis=1) / n_words
        ranked = np.argsort(delta)
        author[d] = ranked[0]
        lead[d] = delta[ranked[1]] - delta[ranked[0]]
        variety[d] = len(np.unique(words[:200])) / 200
    return author, lead, variety


def neutrinos_through_earth(energies, mixing, splittings, lengths, densities):
    """The chance that a muon neutrino arrives as each flavour after crossing layers of rock."""
    chances = np.empty((len(energies), 3))
    vacuum = mixing @ np.diag(splittings).astype(np.complex128) @ mixing.conj().T
    for e in prange(len(energies)):
        state = np.zeros(3, dtype=np.complex128)
        state[1] = 1.0
        for layer in range(len(lengths)):
            hamiltonian = vacuum * (2.534 / energies[e])
            hamiltonian[0, 0] += 1.93e-4 * densities[layer]
            levels, modes = np.linalg.eigh(hamiltonian)
            state = modes @ (np.exp(-1j * levels * lengths[layer]) * (modes.conj().T @ state))
        chances[e, :] = np.abs(state) ** 2
    return chances


def _hills(size, height):
    y, x = np.mgrid[:size, :size] / size
    waves = rng.normal(0, 9, (8, 3))
    return height * sum(np.sin(a * x + b * y + c) for a, b, c in waves)


def _gps_log(count):
    lines = []
    for k in range(count):
        clock = f"{k // 3600 + 9:02d}{k // 60 % 60:02d}{k % 60:02d}"
        north, west = rng.uniform(0, 59.9, 2)
        height = "" if k % 97 == 0 else f"{rng.uniform(5, 300):.1f}"
        body = f"GPGGA,{clock},53{north:07.4f},N,006{west:07.4f},W,1,08,0.9,{height},M,55.2,M,,"
        parity = np.bitwise_xor.reduce(list(body.encode())) ^ (k % 41 == 0)
        lines.append(f"${body}*{parity:02X}\r\n")
    return np.frombuffer("".join(lines).encode(), dtype=np.uint8).copy()


def _sokoban_rooms(count):
    floor = [7 * r + c for r in range(1, 6) for c in range(1, 6)]
    middle = [7 * r + c for r in range(2, 5) for c in range(2, 5)]
    rooms = []
    for _ in range(count):
        crates = rng.choice(middle, 3, replace=False)
        rest = rng.permutation(np.setdiff1d(floor, crates))
        walls = (1 << 49) - 1 - np.sum(1 << crates) - np.sum(1 << rest[2:])
        rooms.append((walls, np.sum(1 << crates), np.sum(1 << rest[2:5]), rest[5]))
    return tuple(np.array(rooms).T.copy())


def _bands(centres, width):
    return np.exp(-0.5 * ((_wavelengths - np.array(centres)[:, None]) / width) ** 2)


def _joints(radius, half_gap):
    angles = np.radians(np.repeat([0, 120, 240], 2) + np.tile([-half_gap, half_gap], 3))
    return radius * np.c_[np.cos(angles), np.sin(angles), np.zeros(6)]


_meals = np.zeros((60, 2880))
_meals[:, [450, 760, 1140, 1890, 2200, 2580]] = rng.uniform(25, 90, (60, 6))
_pads = rng.choice(64 * 64, 80, replace=False)
_calls = rng.integers(1, 16, 3000) * (rng.random(3000) < 0.6)
_owed = rng.lognormal(0, 0.7, (40, 40)) * (rng.random((40, 40)) < 0.25) * (1 - np.eye(40))
_deposits = rng.uniform(30, 80, 40)
_master = rng.lognormal(4.8, 0.3, 1200)
_timbers = [
    _master[first : first + n] * rng.lognormal(0, 0.25, n)
    for first, n in zip(rng.integers(0, 1000, 20), rng.integers(60, 160, 20), strict=True)
]
_blocked = np.convolve(rng.random(400000) < 0.001, np.ones(25), "same") > 0
_precincts = np.add.outer(np.arange(36) // 12 * 4, np.arange(36) // 9)
_years = np.arange(0.0, 8000.0, 5.0)
_wavelengths = np.arange(400.0, 701.0, 10.0)
_pigments = _bands([420, 470, 520, 570, 620, 680], 35.0)
_observer = _bands([595, 555, 450], 38.0)
_gusts = rng.normal(0, [0.9, 0.7, 0.4], (48, 3000, 3))
_gusts[:, :, 0] -= 0.6 * _gusts[:, :, 2]
_gas = rng.normal(410 - 3 * np.roll(_gusts[:, :, 2], 7, axis=1), 2)
_gas[rng.random(_gas.shape) < 0.01] = np.nan
_habits = rng.lognormal(0, 0.35, (25, 2000)) / np.arange(1, 2001)
_habits /= _habits.sum(axis=1, keepdims=True)
_usage = _habits[:, :150]
_phase = np.diag([1, 1, np.exp(3.4j)])
_mixing = (
    rotation_from_angles(-0.86, 0.0, 0.0)
    @ (_phase @ rotation_from_angles(0.0, 0.15, 0.0) @ _phase.conj())
    @ rotation_from_angles(0.0, 0.0, -0.58)
)

LOOPS = {
    insulin_pump_days: (
        rng.lognormal(0, 0.2, (60, 5)) * [0.015, 0.025, 1.3e-5, 0.09, 130.0],
        _meals,
        rng.normal(0, 4, (60, 576)),
    ),
    route_circuit_board: (
        rng.random((64, 64)) < 0.08,
        np.c_[_pads // 64, _pads % 64].reshape(40, 4),
    ),
    spread_wildfire: (rng.uniform(0.6, 1.2, (160, 160)), _hills(160, 20.0), 4.0, 0.3, 140, 24),
    lift_waiting_times: (
        np.sort(rng.integers(0, 14400, 3000)),
        _calls,
        np.where(
            (_calls > 0) & (rng.random(3000) < 0.7),
            0,
            (_calls + 1 + rng.integers(0, 15, 3000)) % 16,
        ),
        16,
        4,
    ),
    pile_driving_sets: (Hammer(5000.0, 1.2, 0.8, 1.5e9), np.linspace(5e5, 4e6, 12), 30, 0.018, 900),
    read_gps_log: (_gps_log(8000),),
    interbank_defaults: (
        _owed,
        1.09 * (_owed.sum(axis=1) + _deposits) - _owed.sum(axis=0),
        _deposits,
        rng.beta(2, 40, (600, 40)),
    ),
    erode_with_raindrops: (_hills(128, 6.0), rng.uniform(2, 125, (3000, 2))),
    date_timbers: (
        _master,
        np.concatenate(_timbers),
        np.cumsum([0, *map(len, _timbers)]),
        800,
    ),
    sokoban_moves: _sokoban_rooms(3),
    nanopore_blockades: (
        rng.normal(9000 - 1500 * _blocked + np.linspace(0, 400, 400000), 90).astype(np.int16),
        0.305,
        -12.0,
        250000.0,
    ),
    redraw_districts: (
        np.pad(_precincts, 1, constant_values=-1),
        rng.integers(800, 1200, (38, 38)),
        rng.normal(_hills(38, 20.0), 120).astype(np.int64),
        rng.integers([1, 1, 0], [37, 37, 4], (200000, 3)),
        rng.random(200000),
    ),
}
ARRAYS = {
    wing_flutter_speeds: (
        rng.uniform([15, 0.05, 0.22, 0.3, 0.2], [40, 0.2, 0.3, 0.6, 0.4], (30, 5)),
        np.linspace(0.2, 2.6, 25),
    ),
    calibrate_radiocarbon: (
        rng.uniform(800, 6500, 160),
        rng.uniform(20, 80, 160),
        _years,
        0.92 * _years + np.cumsum(rng.normal(0, 9, 1600)),
        rng.uniform(10, 20, 1600),
    ),
    paint_recipes: (
        0.85 / (1 + rng.exponential(1.0, (500, 6)) ** 2 @ _bands(range(410, 700, 55), 45.0)),
        _pigments,
        np.full(31, 0.01),
        _observer,
        _observer * (_wavelengths / 560) ** 4,
    ),
    eddy_fluxes: (
        _gusts + rng.normal([3, 1, 0], [1, 1, 0.05], (48, 1, 3)),
        _gas,
        rng.normal(293 + 0.5 * _gusts[:, :, 2], 0.3),
        30,
    ),
    hexapod_leg_loads: (
        rng.normal([0, 0, 1.2, 0, 0, 0], [0.12, 0.12, 0.1, 0.12, 0.12, 0.15], (2000, 6)),
        _joints(1.1, 10),
        _joints(0.7, 50),
        np.array([0.0, 0.0, -6000.0, 150.0, -90.0, 0.0]),
        1.15,
        1.65,
    ),
    credit_migration_losses: (
        rng.normal(0, 0.7, (1500, 1)) + rng.normal(0, 0.7, (1500, 6)),
        rng.normal(size=(1500, 200)),
        rng.integers(0, 6, 200),
        rng.uniform(0.3, 0.7, 200),
        rng.integers(0, 7, 200),
        np.array(
            [[1.6 * np.sign(r - k - 0.5) + 0.4 * (r - k - 0.5) for k in range(7)] for r in range(7)]
        ),
        np.outer(rng.lognormal(1, 0.5, 200), [1.02, 1.01, 1.0, 0.98, 0.93, 0.87, 0.72, 0.4]),
    ),
    disputed_authors: (
        np.array([rng.choice(2000, 2500, p=_habits[d % 25]) for d in range(300)], dtype=np.int32),
        rng.integers(800, 2500, 300),
        (_usage - _usage.mean(axis=0)) / _usage.std(axis=0),
        _usage.mean(axis=0),
        _usage.std(axis=0),
    ),
    neutrinos_through_earth: (
        np.geomspace(1, 40, 250),
        _mixing,
        np.array([0.0, 7.4e-5, 2.5e-3]),
        np.array([700.0, 2200.0, 2250.0, 2440.0, 2250.0, 2200.0, 700.0]),
        np.array([3.4, 5.0, 11.0, 13.0, 11.0, 5.0, 3.4]),
    ),
}
