"""Programs of both kinds from board games, genomes, credit, cardiology, astronomy and trade."""

import math

import numpy as np

prange = range  # each contestant binds its own
rng = np.random.default_rng(1409)

COMPASS = np.array([[-1, -1], [-1, 0], [-1, 1], [0, -1], [0, 1], [1, -1], [1, 0], [1, 1]])
LATENT_HEAT = 3.34e8  # J per cubic metre of water
MU_0 = 4e-7 * np.pi
RESIDUE_MASS = np.array([
    71.03711, 103.00919, 115.02694, 129.04259, 147.06841, 57.02146, 137.05891, 113.08406,
    128.09496, 113.08406, 131.04049, 114.04293, 97.05276, 128.05858, 156.10111, 87.03203,
    101.04768, 99.06841, 186.07931, 163.06333,
])  # fmt: skip
LYSINE, PROLINE, ARGININE = 8, 12, 14
WATER = 18.01056


def flip_discs(board, row, col, player):
    flipped = 0
    for d in range(8):
        dr, dc = COMPASS[d]
        r, c = row + dr, col + dc
        run = 0
        while 0 <= r < 8 and 0 <= c < 8 and board[r, c] == -player:
            r += dr
            c += dc
            run += 1
        if run and 0 <= r < 8 and 0 <= c < 8 and board[r, c] == player:
            for step in range(1, run + 1):
                board[row + step * dr, col + step * dc] = player
            flipped += run
    return flipped


def othello_playouts(preferences):
    """Play games in which each side takes the first legal square of a shuffled list."""
    margins = np.zeros(len(preferences), dtype=np.int64)
    total_flips = 0
    for game, order in enumerate(preferences):
        board = np.zeros((8, 8), dtype=np.int8)
        board[3, 3] = board[4, 4] = -1
        board[3, 4] = board[4, 3] = 1
        player, passes = 1, 0
        while passes < 2:
            for square in order:
                row, col = divmod(square, 8)
                if board[row, col] != 0:
                    continue
                flips = flip_discs(board, row, col, player)
                if flips > 0:
                    board[row, col] = player
                    total_flips += flips
                    passes = 0
                    break
            else:
                passes += 1
            player = -player
        margins[game] = board.sum()
    return margins, total_flips


def assemble_contigs(reads, k, min_coverage):
    """Sorted lengths of the unbranched paths in the de Bruijn graph of the reads."""
    mask = (1 << (2 * k)) - 1
    coverage = {}
    for read in reads:
        code = 0
        for i in range(read.size):
            code = ((code << 2) | int(read[i])) & mask
            if i >= k - 1:
                if code in coverage:
                    coverage[code] += 1
                else:
                    coverage[code] = 1
    solid = set([kmer for kmer, count in coverage.items() if count >= min_coverage])

    def successors(node):
        return [((node << 2) | b) & mask for b in range(4) if ((node << 2) | b) & mask in solid]

    lengths = []
    for node in solid:
        before = [(node >> 2) | (b << (2 * k - 2)) for b in range(4)]
        before = [p for p in before if p in solid]
        if len(before) == 1 and len(successors(before[0])) == 1:
            continue
        length = k
        ahead = successors(node)
        while len(ahead) == 1:
            entries = 0
            for b in range(4):
                entries += ((ahead[0] >> 2) | (b << (2 * k - 2))) in solid
            if entries > 1:
                break
            length += 1
            ahead = successors(ahead[0])
        lengths.append(length)
    lengths.sort(reverse=True)
    return np.array(lengths), len(solid)


def cds_value(hazards, tenors, pillar, spread, rate, recovery=0.4):
    premium = protection = 0.0
    alive = 1.0
    segment = 0
    for quarter in range(1, round(tenors[pillar] * 4) + 1):
        t = quarter / 4
        if t > tenors[segment]:
            segment += 1
        survivors = alive * math.exp(-0.25 * hazards[segment])
        discount = math.exp(-rate * t)
        premium += 0.125 * (alive + survivors) * discount
        protection += (1 - recovery) * (alive - survivors) * discount
        alive = survivors
    return protection - spread * premium


def strip_hazard_curves(spreads, tenors, rate):
    """Piecewise constant default intensities that reprice quoted credit default swaps."""
    n_names, n_tenors = spreads.shape
    curves = np.zeros_like(spreads)
    for name in range(n_names):
        h = curves[name]
        for j in range(n_tenors):
            x0, x1 = 0.0, spreads[name, j] / 0.6
            h[j] = x0
            f0 = cds_value(h, tenors, j, spreads[name, j], rate)
            for _ in range(30):
                h[j] = x1
                f1 = cds_value(h, tenors, j, spreads[name, j], rate)
                if abs(f1) < 1e-13:
                    break
                x0, x1, f0 = x1, x1 - f1 * (x1 - x0) / (f1 - f0), f1
    return curves


def detect_heartbeats(ecg, fs):
    """Find QRS complexes by adaptive thresholds on the energy of the slope."""
    n = len(ecg)
    slope = np.zeros(n)
    for i in range(2, n - 2):
        slope[i] = (2 * ecg[i + 2] + ecg[i + 1] - ecg[i - 1] - 2 * ecg[i - 2]) / 8
    width = int(0.12 * fs)
    energy = np.convolve(slope**2, np.ones(width) / width)[:n]

    signal_level = 0.5 * np.max(energy[: 2 * fs])
    noise_level = 0.5 * np.mean(energy[: 2 * fs])
    beats = []
    for i in range(1, n - 1):
        if not energy[i - 1] < energy[i] >= energy[i + 1]:
            continue
        if len(beats) > 0 and i - beats[-1] < 0.25 * fs:
            continue
        if energy[i] > noise_level + 0.3 * (signal_level - noise_level):
            beats.append(i)
            signal_level += 0.125 * (energy[i] - signal_level)
        else:
            noise_level += 0.125 * (energy[i] - noise_level)
    rr = np.diff(np.array(beats)) / fs
    return np.array(beats), 60 / rr.mean(), np.sqrt(np.mean(np.diff(rr) ** 2))


def colour_by_saturation(indptr, indices):
    """Colour a graph with the DSATUR rule."""
    n = indptr.shape[0] - 1
    degree = indptr[1:] - indptr[:-1]
    colour = np.full(n, -1, np.int32)
    forbidden = np.zeros((n, degree.max() + 1), np.bool_)
    saturation = np.zeros(n, np.int64)
    for _ in range(n):
        best = -1
        for v in range(n):
            if colour[v] >= 0:
                continue
            if best < 0 or (saturation[v], degree[v]) > (saturation[best], degree[best]):
                best = v
        c = 0
        while forbidden[best, c]:
            c += 1
        colour[best] = c
        for w in indices[indptr[best] : indptr[best + 1]]:
            if not forbidden[w, c]:
                forbidden[w, c] = True
                saturation[w] += 1
    return colour, np.bincount(colour)


def natural_breaks(values, n_classes):
    """The class limits of Jenks for a choropleth map."""
    data = np.sort(values)
    n = data.size
    cost = np.full((n + 1, n_classes + 1), np.inf)
    first = np.zeros((n + 1, n_classes + 1), dtype=np.int32)
    cost[0, 0] = 0.0
    for end in range(1, n + 1):
        s1 = 0.0
        s2 = 0.0
        for start in range(end - 1, -1, -1):
            s1 += data[start]
            s2 += data[start] * data[start]
            spread = s2 - s1 * s1 / (end - start)
            for j in range(1, n_classes + 1):
                if cost[start, j - 1] + spread < cost[end, j]:
                    cost[end, j] = cost[start, j - 1] + spread
                    first[end, j] = start
    breaks = [data[-1]]
    end = n
    for j in range(n_classes, 0, -1):
        end = first[end, j]
        breaks.append(data[end])
    return np.array(breaks[::-1]), 1 - cost[n, n_classes] / (n * data.var())


def thaw_permafrost(air, water, dz, dt):
    """Daily depth of thaw in a soil column, by the enthalpy method."""
    C_FROZEN, C_THAWED = 1.9e6, 2.6e6
    K_FROZEN, K_THAWED = 2.1, 1.2
    nz = water.shape[0]
    latent = LATENT_HEAT * water
    H = np.full(nz, -3.0 * C_FROZEN)
    T = np.empty(nz)
    liquid = np.empty(nz)
    flux = np.zeros(nz + 1)
    thaw = np.empty(air.shape[0])
    for day in range(air.shape[0]):
        for _ in range(int(86400 / dt)):
            for i in range(nz):
                if H[i] < 0.0:
                    T[i], liquid[i] = H[i] / C_FROZEN, 0.0
                elif H[i] > latent[i]:
                    T[i], liquid[i] = (H[i] - latent[i]) / C_THAWED, 1.0
                else:
                    T[i], liquid[i] = 0.0, H[i] / latent[i]
            k = K_FROZEN + (K_THAWED - K_FROZEN) * liquid
            flux[0] = k[0] * (air[day] - T[0]) / dz
            for i in range(1, nz):
                flux[i] = 2 * k[i - 1] * k[i] / (k[i - 1] + k[i]) * (T[i - 1] - T[i]) / dz
            flux[-1] = -0.06
            H += dt / dz * (flux[:-1] - flux[1:])
        thaw[day] = dz * liquid.sum()
    return thaw, T


def kuwahara(image, radius):
    """Replace each pixel by the mean of the most uniform of its four quadrants."""
    height, width = image.shape
    out = image.copy()
    count = (radius + 1) ** 2
    for y in range(radius, height - radius):
        for x in range(radius, width - radius):
            lowest = 1 << 60
            for top, left in ((y - radius, x - radius), (y - radius, x), (y, x - radius), (y, x)):
                total = squares = 0
                for v in range(top, top + radius + 1):
                    for u in range(left, left + radius + 1):
                        p = np.int64(image[v, u])
                        total += p
                        squares += p * p
                scatter = count * squares - total * total
                if scatter < lowest:
                    lowest = scatter
                    out[y, x] = total // count
    return out


def follow_the_leader(features, clicked, n_buckets, alpha, beta, l1, l2):
    """Online FTRL-proximal training of a click model on hashed categories."""
    z = np.zeros(n_buckets)
    n = np.zeros(n_buckets)
    fields = features.shape[1]
    slots = np.empty(fields, dtype=np.int64)
    w = np.empty(fields)
    loss = 0.0
    for row, y in zip(features, clicked):  # noqa: B905
        wx = 0.0
        for f, category in enumerate(row):
            i = (category * 2654435761 + f * 40503) % n_buckets
            slots[f] = i
            if abs(z[i]) <= l1:
                w[f] = 0.0
            else:
                w[f] = (np.sign(z[i]) * l1 - z[i]) / ((beta + math.sqrt(n[i])) / alpha + l2)
            wx += w[f]
        p = 1.0 / (1.0 + math.exp(-max(min(wx, 35.0), -35.0)))
        loss -= math.log(p if y else 1.0 - p)
        g = p - y
        for f in range(fields):
            i = slots[f]
            sigma = (math.sqrt(n[i] + g * g) - math.sqrt(n[i])) / alpha
            z[i] += g - sigma * w[f]
            n[i] += g * g
    return z, loss / len(clicked)


def grundy_numbers(rules, largest):
    """Nim values of the heaps in an octal game, such as Kayles."""
    g = np.zeros(largest + 1, dtype=np.int64)
    for heap in range(1, largest + 1):
        seen = np.zeros(256, dtype=np.uint8)
        for take, digit in enumerate(rules, 1):
            rest = heap - take
            if digit & 1 and rest == 0:
                seen[0] = 1
            if digit & 2 and rest > 0:
                seen[g[rest]] = 1
            if digit & 4:
                for left in range(1, rest // 2 + 1):
                    seen[g[left] ^ g[rest - left]] = 1
        g[heap] = np.argmin(seen)
    return g, np.flatnonzero(g == 0)


def digest_proteins(residues, offsets, observed, missed, ppm):
    """Count the tryptic peptides of each protein that match an observed mass."""
    n_proteins = len(offsets) - 1
    hits = np.zeros(n_proteins, np.int64)
    covered = np.zeros(n_proteins)
    for p in range(n_proteins):
        seq = residues[offsets[p] : offsets[p + 1]]
        sites = [0]
        for i in range(len(seq) - 1):
            if seq[i] in (LYSINE, ARGININE) and seq[i + 1] != PROLINE:
                sites.append(i + 1)
        sites.append(len(seq))
        seen = np.zeros(len(seq), np.bool_)
        for a in range(len(sites) - 1):
            for b in range(a + 1, min(a + missed + 2, len(sites))):
                start, stop = sites[a], sites[b]
                if stop - start < 6 or stop - start > 35:
                    continue
                mass = WATER
                for aa in seq[start:stop]:
                    mass += RESIDUE_MASS[aa]
                j = np.searchsorted(observed, mass * (1 - ppm * 1e-6))
                if j < len(observed) and observed[j] <= mass * (1 + ppm * 1e-6):
                    hits[p] += 1
                    seen[start:stop] = True
        covered[p] = seen.sum() / len(seq)
    return hits, covered


def hogbom_clean(dirty, beam, gain, threshold, max_iter):
    """Deconvolve a radio image by subtracting the beam from its brightest point."""
    residual = dirty.copy()
    model = np.zeros(dirty.shape)
    ny, nx = residual.shape
    half = beam.shape[0] // 2
    done = 0
    while done < max_iter:
        peak, py, px = 0.0, 0, 0
        for j in range(ny):
            for i in range(nx):
                if abs(residual[j, i]) > abs(peak):
                    peak, py, px = residual[j, i], j, i
        if abs(peak) < threshold:
            break
        y0, y1 = max(py - half, 0), min(py + half + 1, ny)
        x0, x1 = max(px - half, 0), min(px + half + 1, nx)
        patch = beam[y0 - py + half : y1 - py + half, x0 - px + half : x1 - px + half]
        residual[y0:y1, x0:x1] -= gain * peak * patch
        model[py, px] += gain * peak
        done += 1
    return model, residual, done


def magnetotelluric_soundings(resistivity, thickness, frequencies):
    """Apparent resistivity and phase above layered models of the earth."""
    n_models, n_layers = resistivity.shape
    omega = 2 * np.pi * frequencies
    apparent = np.empty((n_models, omega.size))
    phase = np.empty((n_models, omega.size))
    for m in prange(n_models):
        Z = (1 + 1j) * np.sqrt(omega * MU_0 * resistivity[m, -1] / 2)
        for layer in range(n_layers - 2, -1, -1):
            intrinsic = (1 + 1j) * np.sqrt(omega * MU_0 * resistivity[m, layer] / 2)
            decay = np.exp(-2 * thickness[layer] * intrinsic / resistivity[m, layer])
            echo = (intrinsic - Z) / (intrinsic + Z) * decay
            Z = intrinsic * (1 - echo) / (1 + echo)
        apparent[m] = np.abs(Z) ** 2 / (omega * MU_0)
        phase[m] = np.degrees(np.angle(Z))
    return apparent, phase


def shrink_covariances(returns, window, step):
    """Ledoit-Wolf intensity and minimum variance weights in rolling windows."""
    n_days, n_assets = returns.shape
    n_windows = (n_days - window) // step + 1
    intensity = np.zeros(n_windows)
    weights = np.zeros((n_windows, n_assets))
    for w in prange(n_windows):
        block = returns[w * step : w * step + window]
        X = block - block.sum(axis=0) / window
        S = X.T @ X / window
        target = np.trace(S) / n_assets * np.eye(n_assets)
        X2 = X**2
        noise = np.sum(X2.T @ X2 / window - S**2) / window
        delta = min(1.0, noise / np.sum((S - target) ** 2))
        raw = np.linalg.solve(delta * target + (1 - delta) * S, np.ones(n_assets))
        intensity[w] = delta
        weights[w, :] = raw / raw.sum()
    return intensity, weights


def haralick_features(tiles, levels):
    """Contrast, homogeneity, energy and correlation of grey-level co-occurrences."""
    features = np.empty((tiles.shape[0], 4))
    i = np.arange(levels).reshape(-1, 1)
    j = np.arange(levels).reshape(1, -1)
    for t in prange(tiles.shape[0]):
        q = tiles[t].astype(np.int64) * levels // 256
        pairs = (q[:, :-1] * levels + q[:, 1:]).ravel()
        counts = np.bincount(pairs, minlength=levels * levels).reshape(levels, levels)
        P = (counts + counts.T) / (2 * pairs.size)
        mu = np.sum(P * i)
        var = np.sum(P * (i - mu) ** 2)
        features[t, 0] = np.sum(P * (i - j) ** 2)
        features[t, 1] = np.sum(P / (1 + np.abs(i - j)))
        features[t, 2] = np.sqrt(np.sum(P * P))
        features[t, 3] = np.sum(P * (i - mu) * (j - mu)) / var
    return features


def insulation_scores(contacts, windows):
    """How few Hi-C contacts cross each bin of a chromosome, at several scales."""
    n = contacts.shape[0]
    score = np.full((len(windows), n), np.nan)
    for b in prange(n):
        for k, w in enumerate(windows):
            if b < w or b + w >= n:
                continue
            diamond = contacts[b - w : b, b + 1 : b + w + 1]
            if np.isnan(diamond).sum() <= diamond.size // 2:
                score[k, b] = np.nanmean(diamond)
    for k in prange(len(windows)):
        score[k] = np.log2(score[k] / np.nanmedian(score[k]))
    return score


def pool_trials(effects, variances):
    """Random-effects meta-analyses by DerSimonian and Laird, with missing studies."""
    n = len(effects)
    pooled, error, heterogeneity = np.empty(n), np.empty(n), np.empty(n)
    significant = 0
    for g in prange(n):
        reported = np.isfinite(effects[g])
        y = effects[g][reported]
        v = variances[g][reported]
        w = 1 / v
        q = np.sum(w * (y - np.average(y, weights=w)) ** 2)
        excess = max(0.0, q - (y.size - 1))
        tau2 = excess / (w.sum() - (w**2).sum() / w.sum())
        w_star = 1 / (v + tau2)
        pooled[g] = np.dot(w_star, y) / w_star.sum()
        error[g] = w_star.sum() ** -0.5
        heterogeneity[g] = excess / q
        if math.erfc(abs(pooled[g] / error[g]) / math.sqrt(2)) < 0.05:
            significant += 1
    return pooled, error, heterogeneity, significant


def layer_norm(x):
    centred = x - (x.sum(axis=1) / x.shape[1])[:, None]
    return centred / np.sqrt((centred * centred).sum(axis=1) / x.shape[1] + 1e-5)[:, None]


def causal_attention(tokens, embedding, wq, wk, wv, n_heads):
    """One layer of masked self-attention, averaged over each sentence."""
    batch, length = tokens.shape
    dim = embedding.shape[1]
    size = dim // n_heads
    mask = np.triu(np.full((length, length), -1e9), 1)
    out = np.zeros((batch, dim))
    for b in prange(batch):
        x = embedding[tokens[b]]
        normed = layer_norm(x)
        for h in range(n_heads):
            q, k, v = normed @ wq[h], normed @ wk[h], normed @ wv[h]
            scores = q @ k.T / np.sqrt(size) + mask
            e = np.exp(scores - scores.max())
            x[:, h * size : (h + 1) * size] += (e / e.sum(axis=1).reshape(length, 1)) @ v
        out[b] = x.sum(axis=0) / length
    return out


def tariff_scenarios(shares, income, cost_changes, theta, rounds):
    """Changes of real wages in a gravity model of trade, by exact hat algebra."""
    n_scenarios, n, _ = cost_changes.shape
    welfare = np.empty((n_scenarios, n))
    for s in prange(n_scenarios):
        friction = shares * cost_changes[s] ** -theta
        wage = np.ones(n)
        price = np.ones(n)
        for _it in range(rounds):
            appeal = wage**-theta
            price = appeal @ friction
            sales = appeal * (friction @ (wage * income / price))
            wage = wage * (sales / (wage * income)) ** (1 / (1 + theta))
            wage = wage * (income.sum() / np.dot(wage, income))
        welfare[s] = wage * price ** (1 / theta)
    return welfare


def dedisperse_burst(spectra, freqs, trial_dms, dt):
    """Best signal-to-noise ratio of a radio burst, and its time, at each dispersion measure."""
    n_chan, n_time = spectra.shape
    snr = np.zeros(trial_dms.size)
    arrival = np.zeros(trial_dms.size, dtype=np.int64)
    for d in prange(trial_dms.size):
        delays = 4148.808 * trial_dms[d] * (freqs**-2.0 - freqs.max() ** -2.0)
        shifts = np.rint(delays / dt).astype(np.int64)
        series = np.zeros(n_time)
        for c in range(n_chan):
            series += np.roll(spectra[c], -shifts[c])
        series = (series - np.median(series)) / series.std()
        running = np.cumsum(series)
        for width in (1, 2, 4, 8):
            boxcar = (running[width:] - running[:-width]) / np.sqrt(width)
            if boxcar.max() > snr[d]:
                snr[d] = boxcar.max()
                arrival[d] = boxcar.argmax()
    return snr, arrival


_genome = rng.integers(0, 4, 9000).astype(np.uint8)
for _at in (1500, 4200, 7100):
    _genome[_at : _at + 90] = _genome[300:390]
_reads = _genome[rng.integers(0, 8900, (900, 1)) + np.arange(100)]
_reads[rng.random(_reads.shape) < 0.004] ^= 1

_ecg = np.zeros(150_000)
_ecg[np.cumsum(rng.integers(180, 240, 600))] = rng.uniform(0.8, 1.2, 600)
_ecg = np.convolve(_ecg, np.exp(-(np.linspace(-3, 3, 15) ** 2)), "same")
_ecg += 0.2 * np.sin(np.arange(_ecg.size) / 130) + rng.normal(0, 0.02, _ecg.size)

_edges = np.triu(rng.random((1200, 1200)) < 0.02, 1)
_edges = _edges | _edges.T

_offsets = np.r_[0, np.cumsum(rng.integers(120, 700, 700))]
_clicks = rng.zipf(1.4, (16_000, 12)) % 5000

_radius = np.hypot(*np.mgrid[-15:16, -15:16])
_beam = np.sinc(_radius / 3) * np.exp(-_radius / 8)
_sky = rng.normal(0, 0.01, (126, 126))
for _y, _x in rng.integers(0, 96, (25, 2)):
    _sky[_y : _y + 31, _x : _x + 31] += rng.uniform(0.5, 4) * _beam

_bins = np.arange(700)
_contacts = rng.gamma(6, 1, (700, 700)) / (1 + np.abs(_bins[:, None] - _bins))
_contacts = (_contacts + _contacts.T) * (1 + (_bins[:, None] // 45 == _bins // 45))
_unmapped = rng.random(700) < 0.04
_contacts[_unmapped] = _contacts[:, _unmapped] = np.nan

_trade = rng.lognormal(0, 1, (30, 30))
_trade = _trade + _trade.T + np.diag(rng.uniform(80, 400, 30))

_channels = np.linspace(1500, 1200, 48)
_spectra = rng.normal(0, 1, (48, 1024)).astype(np.float32)
for _c, _t in enumerate(200 + 4148.808 * 150 * (_channels**-2 - 1500.0**-2) / 1e-3):
    _spectra[_c, round(_t) : round(_t) + 4] += 1.5

LOOPS = {
    othello_playouts: (rng.permuted(np.tile(np.arange(64), (150, 1)), axis=1),),
    assemble_contigs: (_reads, 17, 2),
    strip_hazard_curves: (
        rng.uniform(0.003, 0.03, (400, 1)) * np.linspace(1, 1.5, 6),
        np.array([1.0, 2, 3, 5, 7, 10]),
        0.035,
    ),
    detect_heartbeats: (_ecg, 250),
    colour_by_saturation: (
        np.r_[0, np.cumsum(_edges.sum(axis=1))],
        np.nonzero(_edges)[1].astype(np.int32),
    ),
    natural_breaks: (rng.lognormal(3, 0.7, 800), 6),
    thaw_permafrost: (
        -4 - 16 * np.cos(2 * np.pi * np.arange(730) / 365) + rng.normal(0, 3, 730),
        np.linspace(0.45, 0.2, 40),
        0.125,
        5400.0,
    ),
    kuwahara: (
        (
            np.kron(rng.integers(30, 200, (9, 9)), np.ones((18, 18)))
            + rng.integers(0, 40, (162, 162))
        ).astype(np.uint8),
        3,
    ),
    follow_the_leader: (
        _clicks,
        (rng.random(16_000) < 0.1 + 0.3 * (_clicks[:, 0] == 1)).astype(np.int64),
        1 << 14,
        0.1,
        1.0,
        0.7,
        1.0,
    ),
    grundy_numbers: ((1, 6, 7), 2500),
    digest_proteins: (
        rng.integers(0, 20, _offsets[-1]).astype(np.uint8),
        _offsets,
        np.sort(rng.uniform(700, 3500, 6000)),
        2,
        15.0,
    ),
    hogbom_clean: (_sky[15:-15, 15:-15].copy(), _beam, 0.15, 0.08, 400),
}
ARRAYS = {
    magnetotelluric_soundings: (
        10 ** rng.uniform(0, 3.5, (300, 8)),
        np.geomspace(50, 4000, 7),
        np.logspace(-3, 3, 40),
    ),
    shrink_covariances: (
        rng.normal(0, 0.01, (1500, 1)) * rng.uniform(0.5, 1.5, 24)
        + rng.normal(0, 0.015, (1500, 24)),
        120,
        5,
    ),
    haralick_features: (
        (np.cumsum(rng.integers(-20, 21, (500, 32, 32)), axis=2) % 256).astype(np.uint8),
        16,
    ),
    insulation_scores: (_contacts, np.array([5, 10, 25, 50])),
    pool_trials: (
        np.where(rng.random((4000, 24)) < 0.2, np.nan, rng.normal(0.1, 0.3, (4000, 24))),
        rng.uniform(0.01, 0.12, (4000, 24)),
    ),
    causal_attention: (
        rng.integers(0, 500, (64, 32)),
        rng.normal(0, 1, (500, 48)),
        rng.normal(0, 0.15, (4, 48, 12)),
        rng.normal(0, 0.15, (4, 48, 12)),
        rng.normal(0, 0.15, (4, 48, 12)),
        4,
    ),
    tariff_scenarios: (
        _trade / _trade.sum(axis=0),
        _trade.sum(axis=0),
        1 + rng.uniform(0, 0.3, (40, 30, 30)) * (1 - np.eye(30)),
        4.0,
        40,
    ),
    dedisperse_burst: (_spectra, _channels, np.linspace(0, 300, 64), 1e-3),
}
