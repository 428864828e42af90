"""Programs of both kinds from games, contests, exchanges, turbines, optics and economics."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(1901)

INF = 1 << 60
STEPS = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
# Nearest-neighbour enthalpy in kcal/mol and entropy in cal/(mol K), bases in the order ACGT.
STACK_DH = np.array(
    [
        [-7.9, -8.4, -7.8, -7.2],
        [-8.5, -8.0, -10.6, -7.8],
        [-8.2, -9.8, -8.0, -8.4],
        [-7.2, -8.2, -8.5, -7.9],
    ]
)
STACK_DS = np.array(
    [
        [-22.2, -22.4, -21.0, -20.4],
        [-22.7, -19.9, -27.2, -21.0],
        [-22.2, -24.4, -19.9, -22.4],
        [-21.3, -22.2, -22.7, -22.2],
    ]
)


def around(r, c, rows, cols):
    return [
        (i, j)
        for i in range(max(r - 1, 0), min(r + 2, rows))
        for j in range(max(c - 1, 0), min(c + 2, cols))
        if i != r or j != c
    ]


def minesweeper_solver(boards):
    """Cells opened and mines flagged on each board by the two rules that need no guess."""
    n, rows, cols = boards.shape
    result = np.zeros((n, 2), np.int64)
    for b in range(n):
        mines = boards[b]
        state = np.zeros((rows, cols), np.uint8)  # hidden, open, flagged
        state[rows // 2, cols // 2] = 1
        settled = np.zeros((rows, cols), np.bool_)
        progress = True
        while progress:
            progress = False
            for r, c in np.ndindex(rows, cols):
                if state[r, c] != 1 or settled[r, c]:
                    continue
                cells = around(r, c, rows, cols)
                missing = hidden = 0
                for cell in cells:
                    missing += int(mines[cell]) - int(state[cell] == 2)
                    if state[cell] == 0:
                        hidden += 1
                if missing == 0 or missing == hidden:
                    for cell in cells:
                        if state[cell] == 0:
                            state[cell] = 2 if missing else 1
                    settled[r, c] = progress = True
        result[b, 0] = (state == 1).sum()
        result[b, 1] = (state == 2).sum()
    return result


def wilson_maze(height, width, seed):
    """A uniform random maze from loop-erased walks, as wall bits, and its count of dead ends."""
    walls = np.full((height, width), 15, dtype=np.uint8)
    heading = np.zeros((height, width), dtype=np.int64)
    in_maze = np.zeros((height, width), dtype=np.bool_)
    in_maze[height // 2, width // 2] = True
    state = seed
    for start in range(height * width):
        y, x = divmod(start, width)
        while not in_maze[y, x]:
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            d = state >> 29
            ny, nx = y + STEPS[d, 0], x + STEPS[d, 1]
            if ny < 0 or ny >= height or nx < 0 or nx >= width:
                continue
            heading[y, x] = d
            y, x = ny, nx
        y, x = divmod(start, width)
        while not in_maze[y, x]:
            in_maze[y, x] = True
            d = heading[y, x]
            walls[y, x] &= 15 ^ (1 << d)
            y += STEPS[d, 0]
            x += STEPS[d, 1]
            walls[y, x] &= 15 ^ (1 << (d + 2) % 4)
    dead_ends = 0
    for w in walls.flat:
        if w in (7, 11, 13, 14):
            dead_ends += 1
    return walls, dead_ends


def li_chao_frog(H, C):
    """The cheapest way to each stone when a jump costs its squared height, by a Li Chao tree."""
    xs = np.unique(H)
    size = len(xs)
    slope = np.zeros(4 * size, np.int64)
    intercept = np.full(4 * size, INF, np.int64)

    def add_line(a, b):
        k, lo, hi = 1, 0, size
        while True:
            mid = (lo + hi) >> 1
            wins_left = a * xs[lo] + b < slope[k] * xs[lo] + intercept[k]
            wins_mid = a * xs[mid] + b < slope[k] * xs[mid] + intercept[k]
            if wins_mid:
                slope[k], a = a, slope[k]
                intercept[k], b = b, intercept[k]
            if hi - lo == 1:
                break
            if wins_left != wins_mid:
                k, hi = k << 1, mid
            else:
                k, lo = k << 1 | 1, mid

    def query(x):
        i = np.searchsorted(xs, x)
        k, lo, hi = 1, 0, size
        res = slope[k] * x + intercept[k]
        while hi - lo > 1:
            mid = (lo + hi) >> 1
            if i < mid:
                k, hi = k << 1, mid
            else:
                k, lo = k << 1 | 1, mid
            res = min(res, slope[k] * x + intercept[k])
        return res

    dp = np.zeros(len(H), np.int64)
    for n, h in enumerate(H):
        if n:
            dp[n] = query(h) + h * h + C[n]
        add_line(-2 * h, dp[n] + h * h)
    return dp


def discrete_logarithms(g, targets, p):
    """The least exponent of g that gives each target modulo p, by baby steps and giant steps."""
    m = int(math.sqrt(p)) + 1
    baby = {}
    value = 1
    for j in range(m):
        if value not in baby:
            baby[value] = j
        value = value * g % p
    giant, e = 1, p - 2
    while e > 0:
        if e & 1:
            giant = giant * value % p
        value = value * value % p
        e >>= 1
    answers = []
    for target in targets:
        y = target
        found = -1
        for i in range(m):
            if y in baby:
                found = i * m + baby[y]
                break
            y = y * giant % p
        answers.append(found)
    return np.array(answers)


def common_dominator(idom, number, a, b):
    while a != b:
        while number[a] < number[b]:
            a = idom[a]
        while number[b] < number[a]:
            b = idom[b]
    return a


def dominator_tree(n, edges):
    """The immediate dominator of each vertex of a flow graph, and how many each dominates."""
    successors = [[0] * 0 for _ in range(n)]
    predecessors = [[0] * 0 for _ in range(n)]
    for u, v in edges:
        successors[u].append(v)
        predecessors[v].append(u)
    number = np.full(n, -1)
    seen = {0}
    postorder = []
    stack = [(0, 0)]
    while stack:
        u, k = stack.pop()
        if k == len(successors[u]):
            number[u] = len(postorder)
            postorder.append(u)
            continue
        stack.append((u, k + 1))
        v = successors[u][k]
        if v not in seen:
            seen.add(v)
            stack.append((v, 0))
    idom = np.full(n, -1)
    idom[0] = 0
    changed = True
    while changed:
        changed = False
        for v in postorder[-2::-1]:
            new = -1
            for u in predecessors[v]:
                if idom[u] >= 0:
                    new = u if new < 0 else common_dominator(idom, number, u, new)
            if idom[v] != new:
                idom[v] = new
                changed = True
    dominated = np.ones(n, np.int64)
    for v in postorder[:-1]:
        dominated[idom[v]] += dominated[v]
    return idom, dominated


def liquidity_pool_swaps(bounds, liquidity, start, amounts, fee):
    """Prices, proceeds and fees by range of swaps in a pool of concentrated liquidity."""
    roots = np.sqrt(bounds)
    root = math.sqrt(start)
    band = np.searchsorted(roots, root) - 1
    fees = np.zeros((len(liquidity), 2))
    price = np.empty(len(amounts))
    received = np.zeros(len(amounts))
    for t in range(len(amounts)):
        buying = amounts[t] > 0
        remaining = abs(amounts[t]) * (1 - fee)
        while remaining > 0.0:
            assert 0 <= band < len(liquidity), "the pool is out of liquidity"
            L = liquidity[band]
            if buying:
                room = L * (roots[band + 1] - root)
                used = min(remaining, room)
                after = root + used / L
                received[t] += used / (root * after)
                fees[band, 1] += used * fee / (1 - fee)
            else:
                room = L * (1 / roots[band] - 1 / root)
                used = min(remaining, room)
                after = 1 / (1 / root + used / L)
                received[t] += used * root * after
                fees[band, 0] += used * fee / (1 - fee)
            root = after
            remaining -= used
            if remaining > 0.0:
                band += 1 if buying else -1
        price[t] = root**2
    return price, received, fees


def melting_temperature(oligo, sodium=0.05, concentration=2.5e-7):
    dh = ds = 0.0
    for end in (oligo[0], oligo[-1]):
        strong = end == 1 or end == 2
        dh += 0.1 if strong else 2.3
        ds += -2.8 if strong else 4.1
    for i in range(len(oligo) - 1):
        dh += STACK_DH[oligo[i], oligo[i + 1]]
        ds += STACK_DS[oligo[i], oligo[i + 1]]
    ds += 0.368 * (len(oligo) - 1) * math.log(sodium)
    return 1000 * dh / (ds + 1.987 * math.log(concentration / 4)) - 273.15


def has_hairpin(oligo, stem):
    for i in range(len(oligo) - 2 * stem - 2):
        for j in range(i + 2 * stem + 2, len(oligo)):
            k = 0
            while k < stem and oligo[i + k] + oligo[j - k] == 3:
                k += 1
            if k == stem:
                return True
    return False


def design_primers(template, shortest, longest, target):
    """The start, length and melting temperature of the PCR primers that pass the usual checks."""
    found = np.empty((len(template), 3))
    count = 0
    for start in range(len(template) - longest):
        for length in range(shortest, longest + 1):
            oligo = template[start : start + length]
            if oligo[-1] == 0 or oligo[-1] == 3:
                continue
            gc = np.sum((oligo == 1) | (oligo == 2))
            if not 40 * length <= 100 * gc <= 60 * length:
                continue
            tm = melting_temperature(oligo, sodium=0.06)
            if abs(tm - target) < 2.0 and not has_hairpin(oligo, 4):
                found[count] = float(start), float(length), tm
                count += 1
                break
    return found[:count]


def rice_encode(samples, frame):
    """Audio packed without loss, as Rice codes of the residuals of a second-order predictor."""
    out = np.zeros(4 * len(samples), dtype=np.uint8)
    folded = np.empty(frame, dtype=np.int64)
    parameters = np.empty(len(samples) // frame, dtype=np.uint8)
    bit = last = before = 0
    for f in range(len(parameters)):
        for i in range(frame):
            x = int(samples[f * frame + i])
            residual = x - 2 * last + before
            before, last = last, x
            folded[i] = (residual << 1) ^ (residual >> 63)
        total = folded.sum()
        k = 0
        while frame << (k + 1) < total:
            k += 1
        parameters[f] = k
        for value in folded:
            bit += value >> k
            code = (1 << k) | (value & ((1 << k) - 1))
            for shift in range(k, -1, -1):
                if (code >> shift) & 1:
                    out[bit >> 3] |= 0x80 >> (bit & 7)
                bit += 1
    return out[: (bit + 7) // 8], parameters


def extrema_envelope(x, sign):
    knots = [0]
    for i in range(1, len(x) - 1):
        if sign * x[i] > sign * x[i - 1] and sign * x[i] >= sign * x[i + 1]:
            knots.append(i)
    knots.append(len(x) - 1)
    envelope = np.empty_like(x)
    for k in range(len(knots) - 1):
        a, b = knots[k], knots[k + 1]
        for i in range(a, b + 1):
            t = (i - a) / (b - a)
            envelope[i] = x[a] + (x[b] - x[a]) * t * t * (3 - 2 * t)
    return envelope, len(knots) - 2


def empirical_modes(signal, n_modes, n_sifts):
    """Intrinsic mode functions sifted out of a signal with smoothstep envelopes, and the rest."""
    modes = np.zeros((n_modes + 1, len(signal)))
    residue = signal.copy()
    for m in range(n_modes):
        h = residue.copy()
        for _ in range(n_sifts):
            upper, n_max = extrema_envelope(h, 1.0)
            lower, n_min = extrema_envelope(h, -1.0)
            if n_max < 2 or n_min < 2:
                break
            h -= 0.5 * (upper + lower)
        modes[m] = h
        residue -= h
    modes[-1] = residue
    return modes


def radial_symmetry_votes(image, radii, threshold, strictness):
    """A map of the centres of bright round spots, from votes cast along the gradients."""
    H, W = image.shape
    score = np.zeros((H, W), dtype=np.float32)
    for radius in radii:
        votes = np.zeros((H, W), dtype=np.int32)
        strength = np.zeros((H, W))
        for y in range(1, H - 1):
            for x in range(1, W - 1):
                gx = np.float64(image[y, x + 1]) - np.float64(image[y, x - 1])
                gy = np.float64(image[y + 1, x]) - np.float64(image[y - 1, x])
                norm = (gx * gx + gy * gy) ** 0.5
                if norm < threshold:
                    continue
                for sign in (1, -1):
                    py = y + sign * int(np.rint(radius * gy / norm))
                    px = x + sign * int(np.rint(radius * gx / norm))
                    if 0 <= py < H and 0 <= px < W:
                        votes[py, px] += sign
                        strength[py, px] += sign * norm
        for y in range(H):
            for x in range(W):
                if votes[y, x] > 0:
                    agreement = min(votes[y, x], 10) / 10
                    score[y, x] += abs(strength[y, x]) * agreement**strictness / len(radii)
    return score


def blade_element_momentum(r, chord, twist, polar, tip_speed_ratios, blades):
    """Power and thrust coefficients of a wind turbine, with Prandtl's loss at the tip."""
    angles, lift, drag = polar
    R = r[-1] + 0.5 * (r[1] - r[0])
    cp = np.zeros_like(tip_speed_ratios)
    ct = np.zeros_like(tip_speed_ratios)
    for n, tsr in enumerate(tip_speed_ratios):
        for i in range(len(r)):
            local = tsr * r[i] / R
            solidity = blades * chord[i] / (2 * np.pi * r[i])
            a, ap, cn, cy = 0.2, 0.0, 0.0, 0.0
            for _ in range(30):
                phi = math.atan2(1 - a, local * (1 + ap))
                alpha = math.degrees(phi) - twist[i]
                k = min(max(np.searchsorted(angles, alpha), 1), len(angles) - 1)
                t = (alpha - angles[k - 1]) / (angles[k] - angles[k - 1])
                cl = (1 - t) * lift[k - 1] + t * lift[k]
                cd = (1 - t) * drag[k - 1] + t * drag[k]
                s, c = math.sin(phi), math.cos(phi)
                cn, cy = cl * c + cd * s, cl * s - cd * c
                F = 2 / np.pi * math.acos(math.exp(-blades * (R - r[i]) / (2 * r[i] * abs(s))))
                a += 0.4 * (min(1 / (4 * F * s * s / (solidity * cn) + 1), 0.45) - a)
                ap += 0.4 * (1 / (4 * F * s * c / (solidity * cy) - 1) - ap)
            load = blades * chord[i] * ((1 - a) ** 2 + (local * (1 + ap)) ** 2) * (r[1] - r[0])
            ct[n] += load * cn / (np.pi * R**2)
            cp[n] += load * cy * local / (np.pi * R**2)
    return cp, ct


def race_to(target, first, second, period, shift):
    chance = np.zeros((target + 1, target + 1))
    chance[0, 0] = 1.0
    for won in range(target):
        for lost in range(target):
            if won == lost == target - 1:
                continue
            p = first if (won + lost + shift) // period % 2 == 0 else second
            chance[won + 1, lost] += p * chance[won, lost]
            chance[won, lost + 1] += (1 - p) * chance[won, lost]
    return chance[target].sum(), chance[target - 1, target - 1]


def win_by_two(target, first, second, period, shift):
    outright, level = race_to(target, first, second, period, shift)
    both = first * second
    return outright + level * both / (both + (1 - first) * (1 - second))


def tennis_title_odds(serve, receive, sets_to_win):
    """Each player's chance to pass each round of a draw, built up from the chances of points."""
    n = len(serve)
    beats = np.zeros((n, n))
    for a in range(n):
        for b in range(a + 1, n):
            on_serve, on_return = serve[a] - receive[b], 1 - serve[b] + receive[a]
            hold = win_by_two(4, on_serve, on_serve, 1, 0)
            brk = win_by_two(4, on_return, on_return, 1, 0)
            tiebreak = win_by_two(7, on_serve, on_return, 2, 1)
            outright, five_all = race_to(6, hold, brk, 1, 0)
            split = hold * (1 - brk) + (1 - hold) * brk
            one_set = outright + five_all * (hold * brk + split * tiebreak)
            outright, decider = race_to(sets_to_win, one_set, one_set, 1, 0)
            beats[a, b] = outright + decider * one_set
            beats[b, a] = 1 - beats[a, b]
    rounds = round(math.log2(n))
    alive = np.ones((rounds + 1, n))
    for k in range(rounds):
        for a in range(n):
            low = ((a >> k) ^ 1) << k
            alive[k + 1, a] = alive[k, a] * sum(
                [alive[k, b] * beats[a, b] for b in range(low, low + 2**k)]
            )
    return alive[1:]


def sector_extraction(flows, final_demand, emissions):
    """Output and emissions that a Leontief economy loses when each sector is taken out."""
    n = len(final_demand)
    output = flows.sum(axis=1) + final_demand
    A = flows / output
    lost = np.empty((n, 2))
    multipliers = np.zeros(n)
    for k in prange(n):
        cut = A.copy()
        cut[k, :] = 0.0
        cut[:, k] = 0.0
        leontief = np.linalg.inv(np.eye(n) - cut)
        change = output - leontief @ final_demand
        lost[k, 0] = 100 * change.sum() / output.sum()
        lost[k, 1] = (emissions / output).dot(change)
        multipliers += leontief.sum(axis=0)
    return lost, multipliers / n


def almgren_chriss_frontier(shares, sigma, eta, aversions, shocks):
    """Mean, deviation and tail of the simulated cost of selling a block at each risk aversion."""
    n_steps = shocks.shape[1]
    tau = 1.0 / n_steps
    times = np.linspace(0.0, 1.0, n_steps + 1)
    frontier = np.zeros((len(aversions), 4))
    for i in prange(len(aversions)):
        kappa = np.arccosh(1 + 0.5 * aversions[i] * (sigma * tau) ** 2 / eta) / tau
        holdings = shares * np.sinh(kappa * (1 - times)) / np.sinh(kappa)
        trades = -np.diff(holdings)
        cost = eta / tau * np.sum(trades**2) - sigma * np.sqrt(tau) * (shocks @ holdings[1:])
        worst = np.sort(cost)[-len(cost) // 20 :]
        half_life = times[np.searchsorted(np.cumsum(trades), 0.5 * shares) + 1]
        frontier[i, :] = np.array([cost.mean(), cost.std(), worst.mean(), half_life])
    return frontier


def retarder(angle, delay):
    c, s = np.cos(angle), np.sin(angle)
    rotation = np.array([[c, s], [-s, c]], dtype=np.complex128)
    phases = np.array([np.exp(-0.5j * delay), np.exp(0.5j * delay)])
    return rotation.T @ np.diag(phases) @ rotation


def twisted_nematic_stokes(wavelengths, tilt, twist, thickness, n_o, n_e):
    """Stokes parameters of light after a liquid crystal cell, from a stack of Jones matrices."""
    n_eff = n_o * n_e / np.sqrt((n_o * np.cos(tilt)) ** 2 + (n_e * np.sin(tilt)) ** 2)
    stokes = np.empty((len(wavelengths), 4))
    for w in prange(len(wavelengths)):
        delays = 2 * np.pi * (n_eff - n_o) * thickness / len(tilt) / wavelengths[w]
        J = np.identity(2, dtype=np.complex128)
        for layer in range(len(tilt)):
            J = retarder(twist[layer], delays[layer]) @ J
        field = J[:, 0]
        intensity = (field * field.conj()).real
        cross = 2 * field[0] * np.conj(field[1])
        stokes[w, 0] = intensity.sum()
        stokes[w, 1] = intensity[0] - intensity[1]
        stokes[w, 2] = cross.real
        stokes[w, 3] = -cross.imag
    return stokes


def page_curves(states, qubits):
    """Entanglement entropy and purity of pure states across each cut of a chain of qubits."""
    entropy = np.zeros((len(states), qubits - 1))
    purity = np.zeros((len(states), qubits - 1))
    for s in prange(len(states)):
        psi = states[s] / np.linalg.norm(states[s])
        for cut in range(1, qubits):
            _, schmidt, _ = np.linalg.svd(psi.reshape((2**cut, -1)), full_matrices=False)
            p = schmidt[schmidt > 1e-12] ** 2
            entropy[s, cut - 1] = -np.sum(p * np.log2(p))
            purity[s, cut - 1] = np.sum(p * p)
    return entropy, purity


def lqr_gain_schedule(lengths, Q, R, dt, horizon):
    """Feedback gains that balance a pole of each length on a cart, by the Riccati recursion."""
    gains = np.zeros((lengths.shape[0], 4))
    costs = np.zeros(lengths.shape[0])
    for i in prange(lengths.shape[0]):
        A = np.eye(4)
        A[0, 1] = A[2, 3] = dt
        A[1, 2] = -0.98 * dt
        A[3, 2] = 10.8 * dt / lengths[i]
        B = np.array([0.0, dt, 0.0, -dt / lengths[i]]).reshape(4, 1)
        P = Q.copy()
        K = np.zeros((1, 4))
        for _ in range(horizon):
            K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A)
            closed = A - B @ K
            P = Q + K.T @ R @ K + closed.T @ P @ closed
        gains[i] = K.ravel()
        costs[i] = np.trace(P)
    return gains, costs


def guided_pansharpen(pan, bands, radius, eps):
    """Blurred spectral bands sharpened by local linear fits to a panchromatic guide."""
    height, width = pan.shape
    out = np.empty_like(bands)
    for y in prange(height):
        top, bottom = max(0, y - radius), min(height, y + radius + 1)
        for x in range(width):
            left, right = max(0, x - radius), min(width, x + radius + 1)
            guide = pan[top:bottom, left:right]
            mean, variance = guide.mean(), guide.var()
            for b in range(bands.shape[2]):
                patch = bands[top:bottom, left:right, b]
                gain = ((guide - mean) * patch).mean() / (variance + eps)
                out[y, x, b] = patch.mean() + gain * (pan[y, x] - mean)
    return np.clip(out, 0.0, 1.0)


def cronbach_reliability(answers, scales):
    """Cronbach's alpha of each scale, and each item's alpha if dropped and correlation with it."""
    n_scales, k = scales.shape
    alpha = np.empty(n_scales)
    dropped = np.empty((n_scales, k))
    item_total = np.empty((n_scales, k))
    for s in prange(n_scales):
        items = answers[:, scales[s]]
        complete = items[(items == 0).sum(axis=1) == 0].astype(np.float64)
        cov = np.cov(complete.T)
        alpha[s] = k / (k - 1) * (1 - np.trace(cov) / cov.sum())
        total = complete.sum(axis=1)
        for j in range(k):
            rest = total - complete[:, j]
            own = np.delete(np.diag(cov), j).sum()
            dropped[s, j] = (
                (k - 1) / (k - 2) * (1 - own / (cov.sum() - 2 * cov[j].sum() + cov[j, j]))
            )
            item_total[s, j] = np.corrcoef(complete[:, j], rest)[0, 1]
    return alpha, dropped, item_total


def mixture_of_experts(tokens, router, w_in, w_out, top_k):
    """A layer that sends each token to its best few experts, and the loss for uneven use."""
    n_tokens, n_experts = tokens.shape[0], router.shape[0]
    out = tokens.copy()
    probs = np.empty((n_tokens, n_experts))
    used = np.zeros((n_tokens, n_experts))
    for t in prange(n_tokens):
        x = tokens[t] / np.sqrt(np.mean(np.square(tokens[t])) + 1e-6)
        logits = router @ x
        p = np.exp(logits - np.max(logits))
        probs[t] = p / p.sum()
        chosen = np.argsort(-logits)[:top_k]
        gates = p[chosen] / p[chosen].sum()
        for rank in range(top_k):
            e = chosen[rank]
            h = w_in[e] @ x
            h = 0.5 * h * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h**3)))
            out[t] += gates[rank] * (w_out[e] @ h)
            used[t, e] = 1.0
    balance = n_experts * np.sum(used.sum(axis=0) * probs.sum(axis=0)) / (top_k * n_tokens**2)
    return out, balance


_mines = rng.random((30, 16, 30)) < 0.13
_mines[:, 6:11, 13:18] = False
_blocks = np.repeat(np.arange(8000), 2)
_jumps = np.clip(_blocks + rng.integers(-6, 12, _blocks.size), 0, 7999)
_flow = np.r_[np.c_[np.arange(7999), np.arange(1, 8000)], np.c_[_blocks, _jumps][::5]]
_t = np.arange(120 * 1024) / 44100
_music = 9000 * np.sin(2765 * _t) * np.cos(9 * _t) + 3000 * np.sin(8300 * _t)
_y, _x = np.mgrid[:200, :240]
_spots = 40 + 160 / (1 + np.exp(np.hypot(_y % 25 - 12, _x % 30 - 15) - 6))
_span = np.linspace(8, 60, 30)
_attack = np.linspace(-20, 90, 111)
_depth = np.linspace(0, 1, 40)
_scene = 0.5 + 0.3 * np.sin(_x[:72, :80] / 5) * np.cos(_y[:72, :80] / 7)
_likert = np.clip(np.rint(rng.normal(rng.normal(3, 0.8, (600, 1)), 0.9, (600, 60))), 1, 5)

LOOPS = {
    minesweeper_solver: (_mines,),
    wilson_maze: (200, 240, 2024),
    li_chao_frog: (rng.integers(1, 10**6, 20000), rng.integers(1, 10**6, 20000)),
    discrete_logarithms: (5, rng.integers(1, 10**9 + 7, 12), 10**9 + 7),
    dominator_tree: (8000, rng.permutation(_flow)),
    liquidity_pool_swaps: (
        np.geomspace(0.25, 4, 601),
        rng.uniform(5e5, 1.5e6, 600),
        1.001,
        np.diff(rng.normal(0, 3000, 100001)),
        0.003,
    ),
    design_primers: (rng.integers(0, 4, 5000).astype(np.uint8), 18, 26, 58.0),
    rice_encode: (rng.normal(_music, 20).astype(np.int16), 1024),
    empirical_modes: (rng.normal(_music[:12000] / 9000, 0.2), 5, 6),
    radial_symmetry_votes: (
        rng.normal(_spots, 4).astype(np.uint8),
        np.array([4, 5, 6, 7, 8]),
        12.5,
        2.0,
    ),
    blade_element_momentum: (
        _span,
        np.linspace(4.5, 1.2, 30),
        160 / _span - 2.5,
        (
            _attack,
            np.interp(_attack, [-20, 12, 25, 45, 90], [-1.4, 1.5, 1.2, 1.0, 0.0]),
            0.008 + 1.3 * np.sin(np.radians(_attack)) ** 4,
        ),
        np.linspace(3, 9, 40),
        3,
    ),
    tennis_title_odds: (rng.normal(0.65, 0.025, 128), rng.normal(0, 0.02, 128), 3),
}
ARRAYS = {
    sector_extraction: (
        rng.gamma(0.5, 40, (56, 56)),
        rng.uniform(800, 2500, 56),
        rng.lognormal(3, 1, 56),
    ),
    almgren_chriss_frontier: (
        1e6,
        0.95,
        2.5e-6,
        np.geomspace(1e-7, 1e-3, 40),
        rng.normal(size=(2000, 39)),
    ),
    twisted_nematic_stokes: (
        np.linspace(0.38, 0.78, 100),
        0.05 + 0.6 * np.sin(np.pi * _depth),
        0.5 * np.pi * _depth,
        5.0,
        1.5,
        1.62,
    ),
    page_curves: (rng.normal(size=(40, 256)) + 1j * rng.normal(size=(40, 256)), 8),
    lqr_gain_schedule: (
        np.linspace(0.3, 1.5, 24),
        np.diag([1.0, 0.1, 10.0, 0.1]),
        np.array([[0.05]]),
        0.04,
        80,
    ),
    guided_pansharpen: (
        rng.normal(_scene, 0.05),
        rng.normal(_scene[:, :, None] * np.array([0.7, 0.9, 1.1, 1.3]), 0.01),
        2,
        1e-3,
    ),
    cronbach_reliability: (
        np.where(rng.random(_likert.shape) < 0.01, 0, _likert).astype(np.int8),
        np.array([rng.choice(60, 8, replace=False) for _ in range(60)]),
    ),
    mixture_of_experts: (
        rng.normal(size=(600, 32)),
        rng.normal(0, 0.3, (8, 32)),
        rng.normal(0, 0.18, (8, 64, 32)),
        rng.normal(0, 0.12, (8, 32, 64)),
        2,
    ),
}
