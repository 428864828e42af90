// Some of the kernels as a user of ISPC writes them, with no checks and 32-bit indices. Each has
// its own layout of the work, but the same data and precision. ISPC's float literals are float32.
#define IN(type) const uniform type *uniform
#define OUT(type) uniform type *uniform
#define INT const uniform int
#define FLOAT const uniform float
#define DOUBLE const uniform double

// Where a task's share of `n` starts. Shares are whole multiples of `unit`.
static inline uniform int edge(uniform int n, uniform int task_, uniform int tasks, INT unit) {
  uniform int64 units = (n + unit - 1) / unit;
  return min(n, (uniform int)(units * task_ / tasks) * unit);
}
#define FIRST(n, unit) edge(n, taskIndex, taskCount, unit)
#define END(n, unit) edge(n, taskIndex + 1, taskCount, unit)
#define FOR_LANES(i, n) foreach (i = FIRST(n, 64) ... END(n, 64))
#define FOR_ROWS(i, n) for (uniform int i = FIRST(n, 1), end = END(n, 1); i < end; i++)

// The batch `tuned`

task void kmeans_assign(IN(float) points, IN(float) centres, OUT(int) labels, INT n, INT clusters) {
  FOR_LANES(i, n) {
    float point[DIMS], best = FAR;
    int label = 0;
    for (uniform int k = 0; k < DIMS; k++) point[k] = points[k * n + i];
    for (uniform int c = 0; c < clusters; c++) {
      float dist = 0;
      for (uniform int k = 0; k < DIMS; k++) {
        float d = point[k] - centres[c * DIMS + k];
        dist += d * d;
      }
      label = select(dist < best, c, label);
      best = min(best, dist);
    }
    labels[i] = label;
  }
}

task void mandelbrot(OUT(int) counts, FLOAT dx, FLOAT dy, INT rows, INT cols) {
  FOR_ROWS(row, rows) foreach (col = 0 ... cols) {
    float cx = LEFT + col * dx, cy = TOP + row * dy, x = 0, y = 0;
    int count = 0;
    for (; count < MAX_ITER; count++) {
      if (x * x + y * y > 4) break;
      unmasked {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
      }
    }
    counts[row * cols + col] = count;
  }
}

task void nbody(IN(float) x, IN(float) y, IN(float) z, IN(float) mass, OUT(float) acc, INT n) {
  FOR_LANES(i, n) {
    float xi = x[i], yi = y[i], zi = z[i], ax = 0, ay = 0, az = 0;
    for (uniform int j = 0; j < n; j++) {
      float dx = x[j] - xi, dy = y[j] - yi, dz = z[j] - zi;
      float inv = 1 / sqrt(dx * dx + dy * dy + dz * dz + SOFTENING);
      float pull = mass[j] * inv * inv * inv;
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
    acc[i] = ax, acc[n + i] = ay, acc[2 * n + i] = az;
  }
}

task void stencil2d(IN(float) src, OUT(float) dst, INT rows, INT cols) {
  FOR_ROWS(row, rows - 2) foreach (j = 1 ... cols - 1) {
    int at = (row + 1) * cols + j;
    float around = src[at - cols] + src[at + cols] + src[at - 1] + src[at + 1];
    dst[at] = CENTRE * src[at] + SIDE * around;
  }
}

task void triad(OUT(float) a, IN(float) b, IN(float) c, FLOAT s, INT n) {
  FOR_LANES(i, n) a[i] = b[i] + s * c[i];
}

// The batch `further`

task void binary_search(IN(int) table, IN(int) keys, OUT(int) positions, INT n, INT size) {
  FOR_LANES(i, n) {
    int key = keys[i], low = 0, high = size;
    while (low < high) {
      int mid = (low + high) >> 1;
      bool below = table[mid] < key;
      low = select(below, mid + 1, low);
      high = select(below, high, mid);
    }
    positions[i] = low;
  }
}

task void conv2d(IN(float) image, IN(float) weights, OUT(float) out, INT rows, INT cols) {
  FOR_ROWS(row, rows) foreach (col = 0 ... cols) {
    uniform bool inside = all(col >= RADIUS & col < cols - RADIUS);
    float total = 0;
    for (uniform int u = 0; u < WIDTH; u++) {
      IN(float) line = image + clamp(row + u - RADIUS, 0, rows - 1) * cols;
      if (inside)
        for (uniform int v = 0; v < WIDTH; v++)
          total += weights[u * WIDTH + v] * line[col + v - RADIUS];
      else
        for (uniform int v = 0; v < WIDTH; v++)
          total += weights[u * WIDTH + v] * line[clamp(col + v - RADIUS, 0, cols - 1)];
    }
    out[row * cols + col] = total;
  }
}

task void haversine(IN(double) lat1, IN(double) lon1, IN(double) lat2, IN(double) lon2,
                    OUT(double) km, INT n) {
  DOUBLE radians = 3.141592653589793d0 / 180;
  FOR_LANES(i, n) {
    double p = lat1[i] * radians, q = lat2[i] * radians;
    double across = sin(0.5d0 * (q - p)), along = sin(0.5d0 * radians * (lon2[i] - lon1[i]));
    double h = across * across + cos(p) * cos(q) * along * along;
    km[i] = 2 * 6371.0088d0 * asin(sqrt(min(h, 1.0d0)));
  }
}

static inline float next_unit(uint32 &state) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return (int)(state >> 8) * UNIT;
}

task void monte_carlo(IN(uint32) states, OUT(int) hits, INT n) {
  FOR_LANES(i, n) {
    uint32 state = states[i];
    int inside = 0;
    for (uniform int k = 0; k < DRAWS; k++) {
      float x = next_unit(state), y = next_unit(state);
      inside += select(x * x + y * y < 1, 1, 0);
    }
    hits[i] = inside;
  }
}

// The batches of ten

task void hash_buckets(IN(uint32) keys, INT seed, INT buckets, OUT(int) out, INT n) {
  DOUBLE inverse = 1.0d0 / buckets;  // `%` would divide one lane at a time
  FOR_LANES(i, n) {
    uint32 h = keys[i] ^ seed;
    h = (h ^ (h >> 16)) * 0x85EBCA6Bu;
    h = (h ^ (h >> 13)) * 0xC2B2AE35u;
    h ^= h >> 16;
    out[i] = h - buckets * (int)(((int)(h ^ 0x80000000u) + 2147483648.5d0) * inverse);
  }
}

task void rgb_to_grey(IN(uint8) image, OUT(uint8) grey, INT rows, INT cols) {
  FOR_LANES(i, rows * cols - 1) {  // one load of four bytes, which the last pixel has no room for
    uint32 pixel = *((uniform uint32 *)(image + 3 * i));
    int r = pixel & 255, g = (pixel >> 8) & 255, b = (pixel >> 16) & 255;
    grey[i] = (77 * r + 150 * g + 29 * b + 128) >> 8;
  }
  if (taskIndex == 0) {
    IN(uint8) last = image + 3 * (rows * cols - 1);
    uniform int r = last[0], g = last[1], b = last[2];
    grey[rows * cols - 1] = (77 * r + 150 * g + 29 * b + 128) >> 8;
  }
}

task void softplus_wave(IN(double) x, OUT(double) out, INT n) {
  FOR_LANES(i, n) out[i] = log(1 + exp(x[i])) * sin(x[i]);
}

task void lidar_points(IN(float) distance, IN(float) azimuth, IN(float) elevation, OUT(float) x,
                       OUT(float) y, OUT(float) z, INT n) {
  FOR_LANES(i, n) {
    float sin_a, cos_a, sin_e, cos_e, r = distance[i];
    sincos(azimuth[i], &sin_a, &cos_a);
    sincos(elevation[i], &sin_e, &cos_e);
    x[i] = r * cos_e * cos_a, y[i] = r * cos_e * sin_a, z[i] = r * sin_e;
  }
}

task void row_moments(IN(float) x, OUT(float) mean, OUT(float) variance, INT rows, INT cols) {
  FOR_ROWS(i, rows) {
    float total = 0, squares = 0;
    foreach (j = 0 ... cols) total += x[i * cols + j];
    FLOAT m = reduce_add(total) / cols;
    foreach (j = 0 ... cols) squares += (x[i * cols + j] - m) * (x[i * cols + j] - m);
    mean[i] = m, variance[i] = reduce_add(squares) / cols;
  }
}

task void daxpy(DOUBLE a, IN(double) x, IN(double) y, OUT(double) out, INT n) {
  FOR_LANES(i, n) out[i] = a * x[i] + y[i];
}

task void mix_audio(IN(int16) voice, IN(int16) music, INT gain, OUT(int16) out, INT n) {
  INT most = 32767;  // as a literal it would be an int16 on a 16-bit target
  FOR_LANES(i, n) out[i] = clamp(voice[i] + ((int)music[i] * gain >> 8), ~most, most);
}

task void brighten(IN(uint8) pixels, INT amount, OUT(uint8) out, INT n) {
  FOR_LANES(i, n) out[i] = saturating_add(pixels[i], (uniform uint8)amount);
}

task void move_particles(IN(float) position, IN(float) velocity, FLOAT dt, OUT(float) new_position,
                         OUT(float) new_velocity, INT n) {
  for (uniform int i = FIRST(n, 64), end = END(n, 64); i < end; i += programCount) {
    uniform bool whole = i + programCount <= end;
    int at = 3 * min(i + programIndex, end - 1);
    float vx, vy, vz;
    if (whole)
      aos_to_soa3((OUT(float))velocity + 3 * i, &vx, &vy, &vz);
    else
      vx = velocity[at], vy = velocity[at + 1], vz = velocity[at + 2];
    vz -= 9.81 * dt;
    float drag = 1 - 0.02 * dt * sqrt(vx * vx + vy * vy + vz * vz);
    if (whole)
      soa_to_aos3(vx * drag, vy * drag, vz * drag, new_velocity + 3 * i);
    else
      new_velocity[at] = vx * drag, new_velocity[at + 1] = vy * drag,
      new_velocity[at + 2] = vz * drag;
    foreach (k = 3 * i ... 3 * min(i + programCount, end))
      new_position[k] = position[k] + dt * new_velocity[k];
  }
}

task void predict_forest(IN(float) x, IN(int) feature, IN(float) threshold, IN(int) left,
                         IN(float) value, OUT(float) out, INT n, INT width, INT trees, INT nodes) {
  FOR_LANES(i, n) {
    float total = 0;
    for (uniform int root = 0; root < trees * nodes; root += nodes) {
      int node = root;
      for (int child = left[root]; child >= 0; child = left[node])
        node = root + child + select(x[i * width + feature[node]] <= threshold[node], 0, 1);
      total += value[node];
    }
    out[i] = total;
  }
}

task void silu_gate(IN(float) gate, IN(float) up, OUT(float) out, INT n) {
  FOR_LANES(i, n) out[i] = gate[i] / (1 + exp(-gate[i])) * up[i];
}

task void sobel(IN(uint8) image, OUT(uint8) edges, INT rows, INT cols) {
  FOR_ROWS(y, rows) {
    OUT(uint8) out = edges + y * cols;
    if (y == 0 || y == rows - 1) {
      foreach (x = 0 ... cols) out[x] = 0;
      continue;
    }
    IN(uint8) b = image + y * cols;
    IN(uint8) a = b - cols;
    IN(uint8) c = b + cols;
    out[0] = out[cols - 1] = 0;
    foreach (x = 1 ... cols - 1) {
      int16 falling = (int16)c[x + 1] - (int16)a[x - 1], rising = (int16)a[x + 1] - (int16)c[x - 1];
      int16 across = (int16)b[x + 1] - (int16)b[x - 1], down = (int16)c[x] - (int16)a[x];
      int16 gx = falling + rising + across + across, gy = falling - rising + down + down;
      int16 size = max(gx, (int16)-gx) + max(gy, (int16)-gy);
      out[x] = min(size, (uniform int16)255);
    }
  }
}

task void demodulate(IN(float) iq, OUT(float) out, INT n) {
  for (uniform int i = FIRST(n, 64), end = END(n, 64); i < end; i += programCount) {
    int at = min(i + programIndex, end - 1);
    float re0, im0, re1, im1;
    if (i + programCount <= end) {
      aos_to_soa2((OUT(float))iq + 2 * i, &re0, &im0);
      aos_to_soa2((OUT(float))iq + 2 * i + 2, &re1, &im1);
    } else {
      re0 = iq[2 * at], im0 = iq[2 * at + 1], re1 = iq[2 * at + 2], im1 = iq[2 * at + 3];
    }
    float angle = atan2(im1 * re0 - re1 * im0, re1 * re0 + im1 * im0);
    if (i + programIndex < end) out[i + programIndex] = angle;
  }
}

task void subtract_dark(IN(uint16) frame, IN(uint16) dark, OUT(uint16) out, INT n) {
  FOR_LANES(i, n) out[i] = saturating_sub(frame[i], dark[i]);
}

// Second versions, with the arithmetic that numba-dpex's typing asks for: a Python float makes a
// float64, and each sum is taken in the kernel's order.

task void row_moments_alike(IN(float) x, OUT(float) mean, OUT(float) variance, INT rows, INT cols) {
  foreach (i = FIRST(rows, programCount) ... END(rows, programCount)) {
    double total = 0, squares = 0;
    for (uniform int j = 0; j < cols; j++) total += x[i * cols + j];
    double m = total / cols;
    for (uniform int j = 0; j < cols; j++) {
      double deviation = x[i * cols + j] - m;
      squares += deviation * deviation;
    }
    mean[i] = m, variance[i] = squares / cols;
  }
}

task void silu_gate_alike(IN(float) gate, IN(float) up, OUT(float) out, INT n) {
  FOR_LANES(i, n) out[i] = gate[i] / (1.0d0 + exp(-gate[i])) * up[i];
}
