// Loads, stores and products of tiles. `calls.py` picks the templates' arguments.
//
// A fragment is a row-major array of R by C elements, laid out as `frontend/tiles/layout.py` says.
// Every index into one is a constant once the loops are unrolled, so it lives in registers.

#define LW_INLINE __device__ __forceinline__
#define LW_UNROLL _Pragma("unroll")
#define LW_NO_UNROLL _Pragma("unroll 1")

template <class T> struct lw_matrix { T *data; i64 rows, columns, row_stride, column_stride; };
template <class T, int N> struct alignas(sizeof(T) * N) lw_vector { T at[N]; };

static LW_INLINE int lw_clamp(i64 n, int most) { return n < 0 ? 0 : n < most ? (int)n : most; }
static LW_INLINE u32 lw_shared(const void *p) { return (u32)__cvta_generic_to_shared(p); }

// A barrier. False if a thread has failed and left, so that the group must not go on together.
// Only once it has been true is `__syncthreads` safe: see `barriers` in `dialects.py`.
template <int THREADS> LW_INLINE bool lw_all_arrive() {
    u32 count;
    asm volatile("barrier.red.popc.u32 %0, 0, 1;" : "=r"(count) :: "memory");
    return count == THREADS;
}

template <int THREADS> LW_INLINE int lw_row(int i) {
    return i / 2 * (THREADS / 2) + i % 2 * 8 + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
}
static LW_INLINE int lw_column(int j) { return j / 2 * 8 + j % 2 + threadIdx.x % 4 * 2; }

// Two elements as they lie in memory. Floats are rounded if the memory holds 16-bit ones.
template <class T, bool BFLOAT, class From> LW_INLINE lw_vector<T, 2> lw_pair(From a, From b) {
    if constexpr (sizeof(From) == sizeof(T)) {
        return {{a, b}};
    } else {
        u32 bits;
        if (BFLOAT) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(b), "f"(a));
        else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(b), "f"(a));
        return *(lw_vector<T, 2> *)&bits;
    }
}
template <bool BFLOAT, class From> LW_INLINE u32 lw_pair_word(From a, From b) {
    const lw_vector<u16, 2> pair = lw_pair<u16, BFLOAT>(a, b);
    return pair.at[0] | (u32)pair.at[1] << 16;
}

template <class T> LW_INLINE bool lw_rows_aligned(const T *data, i64 row_stride, int bytes) {
    return ((u64)data | (u64)row_stride * sizeof(T)) % bytes == 0;
}

template <int THREADS, int R, int C, class T>
LW_INLINE void lw_tile_load(T *fragment, lw_matrix<const T> from, T fill) {
    const int rows = lw_clamp(from.rows, R * THREADS), columns = lw_clamp(from.columns, 4 * C);
    __barrier_sync(0);
    LW_UNROLL for (int i = 0; i < R; i++) {
        LW_UNROLL for (int j = 0; j < C; j++) {
            const int row = R == 1 ? 0 : lw_row<THREADS>(i), column = C == 1 ? 0 : lw_column(j);
            const T *element = from.data + row * from.row_stride + column * from.column_stride;
            fragment[i * C + j] = row < rows && column < columns ? *element : fill;
        }
    }
    __barrier_sync(0);
}

// Transposes four words in each of the four threads that share a row.
static LW_INLINE void lw_transpose(u32 (&words)[4]) {
    LW_UNROLL for (int bit = 1; bit < 4; bit *= 2) {
        const bool upper = threadIdx.x & bit;
        LW_UNROLL for (int low = 0; low < 4; low++) {
            if (low & bit) continue;
            const u32 got = __shfl_xor_sync(~0U, upper ? words[low] : words[low + bit], bit);
            words[low] = upper ? got : words[low];
            words[low + bit] = upper ? words[low + bit] : got;
        }
    }
}

template <int THREADS, int R, int C, bool BFLOAT, class From, class T>
LW_INLINE void lw_tile_store(const From *fragment, lw_matrix<T> to) {
    constexpr bool BY_EIGHTS = sizeof(T) == 2 && C % 8 == 0;  // else by pairs, if rows are whole
    const int rows = lw_clamp(to.rows, R * THREADS), columns = lw_clamp(to.columns, 4 * C);
    if (!lw_all_arrive<THREADS>()) return;
    const bool is_dense = R > 1 && C > 1 && to.column_stride == 1 && columns % 8 == 0;
    if (is_dense && lw_rows_aligned(to.data, to.row_stride, BY_EIGHTS ? 16 : 2 * sizeof(T))) {
        LW_UNROLL for (int i = 0; i < R; i++) {
            const From *own = fragment + i * C;
            const int row = lw_row<THREADS>(i);
            T *line = to.data + row * to.row_stride;
            LW_UNROLL for (int j = 0; j + 1 < C; j += BY_EIGHTS ? 8 : 2) {
                if constexpr (BY_EIGHTS) {
                    lw_vector<u32, 4> words;
                    LW_UNROLL for (int w = 0; w < 4; w++)
                        words.at[w] = lw_pair_word<BFLOAT>(own[j + 2 * w], own[j + 2 * w + 1]);
                    lw_transpose(words.at);
                    const int column = 4 * j + threadIdx.x % 4 * 8;
                    if (row < rows && column < columns)
                        *(lw_vector<u32, 4> *)(line + column) = words;
                } else if (row < rows && 4 * j < columns) {
                    const lw_vector<T, 2> pair = lw_pair<T, BFLOAT>(own[j], own[j + 1]);
                    *(lw_vector<T, 2> *)(line + lw_column(j)) = pair;
                }
            }
        }
    } else if ((R > 1 || threadIdx.x < 4) && (C > 1 || threadIdx.x % 4 == 0)) {
        LW_UNROLL for (int i = 0; i < R; i++) {
            LW_UNROLL for (int j = 0; j < C; j++) {
                const int row = lw_row<THREADS>(i), column = lw_column(j);
                const T value = lw_pair<T, BFLOAT>(fragment[i * C + j], From()).at[0];
                if (row < rows && column < columns)
                    to.data[row * to.row_stride + column * to.column_stride] = value;
            }
        }
    }
    __syncthreads();
}

// Copies `valid` of `BYTES` bytes to shared memory in the background, and zeroes the rest.
// With none valid, the address may be anything.
template <int BYTES> LW_INLINE void lw_copy_async(u32 to, const void *from, int valid) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(to), "l"(from), "r"(valid));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                     :: "r"(to), "l"(from), "r"(valid), "n"(BYTES));
}

// An operand in memory, as LINES rows of the left one or columns of the right one. It is copied to
// shared memory in slabs, DEPTH deep, whose rows run the way that the source is contiguous: along
// the depth if K_MAJOR. The rows are PITCH bytes apart. With a PITCH of 0 they are cut into panels
// 128 bytes wide and swizzled, which is how `wgmma` wants them.
template <class T, int THREADS, int LINES, int DEPTH, bool K_MAJOR_, int PITCH, int BYTES_,
          bool GLOBAL>
struct lw_slabs {
    static constexpr bool K_MAJOR = K_MAJOR_, IN_REGISTERS = false;
    static constexpr int BYTES = BYTES_, SIZE = sizeof(T);
    static constexpr int HEIGHT = K_MAJOR ? LINES : DEPTH, WIDTH = K_MAJOR ? DEPTH : LINES;
    static constexpr int CHUNKS = (WIDTH * SIZE + 15) / 16;  // of 16 bytes, in a row

    lw_matrix<const T> source;  // its rows are the lines

    static LW_INLINE int place(int row, int byte) {
        if (PITCH) return row * PITCH + byte;
        return byte / 128 * HEIGHT * 128 + row * 128 + (byte % 128 ^ row % 8 * 16);
    }
    static LW_INLINE int element(int line, int k) {
        return K_MAJOR ? place(line, k * SIZE) : place(k, line * SIZE);
    }

    // Starts to copy the slab that begins at depth `first`. Whatever lies outside is zero.
    LW_INLINE void fetch(u8 *slab, i64 first, i64 depth) const {
        const i64 remaining = min(depth, source.columns) - first;
        const int lines = lw_clamp(source.rows, LINES), ks = lw_clamp(remaining, DEPTH);
        const int height = K_MAJOR ? lines : ks, width = K_MAJOR ? ks : lines;
        const i64 down = K_MAJOR ? source.row_stride : source.column_stride;
        const i64 across = K_MAJOR ? source.column_stride : source.row_stride;
        const T *corner = source.data + first * source.column_stride;
        if (!(GLOBAL && across == 1 && lw_rows_aligned(source.data, down, 16)))
            fetch_elements(slab, corner, height, width, down, across);
        // Not `ks == DEPTH`, which the assembler can get wrong: see `Scalars.compare_clamped`.
        else if (source.rows >= LINES && remaining >= DEPTH && WIDTH * SIZE % 16 == 0)
            fetch_chunks<false>(slab, corner, height, width, down);
        else
            fetch_chunks<true>(slab, corner, height, width, down);
    }

    template <bool RAGGED>
    LW_INLINE void fetch_chunks(u8 *slab, const T *corner, int height, int width, i64 down) const {
        constexpr int WIDE = CHUNKS % 8 ? CHUNKS & -CHUNKS : CHUNKS % 16 || THREADS % 128 ? 8 : 16;
        constexpr int TALL = THREADS / WIDE;  // a turn covers TALL rows of WIDE chunks
        const int top = threadIdx.x / WIDE, left = threadIdx.x % WIDE * 16;
        const u8 *from = (const u8 *)(corner + top * down) + left;
        const u32 to = lw_shared(slab) + place(top, left);
        LW_UNROLL for (int row = 0; row < HEIGHT; row += TALL) {
            if (row + TALL > HEIGHT && top + row >= HEIGHT) break;
            LW_UNROLL for (int byte = 0; byte < 16 * CHUNKS; byte += 16 * WIDE) {
                const int rest = top + row < height ? width * SIZE - left - byte : 0;
                const bool keeps_swizzle = PITCH || WIDE % 8 == 0;
                const u32 target = keeps_swizzle ? to + place(row, byte)
                                                 : lw_shared(slab) + place(top + row, left + byte);
                lw_copy_async<16>(target, from + byte, RAGGED ? min(max(rest, 0), 16) : 16);
            }
            from += TALL * down * SIZE;
        }
    }

    LW_INLINE void fetch_elements(
        u8 *slab, const T *corner, int height, int width, i64 down, i64 across
    ) const {
        _Pragma("unroll 4") for (u32 at = threadIdx.x; at < HEIGHT * WIDTH; at += THREADS) {
            const int row = at / WIDTH, column = at % WIDTH;
            const bool inside = row < height && column < width;
            const T *from = corner + row * down + column * across;
            u8 *to = slab + place(row, column * SIZE);
            if constexpr (GLOBAL && SIZE >= 4)
                lw_copy_async<SIZE>(lw_shared(to), from, inside * SIZE);
            else
                *(T *)to = inside ? *from : T();
        }
    }

    // The operand of `mma`, which reads memory in words: four bytes, or one double. Of eight lines
    // from `line` on, a thread gets word `lane % 4` of line `lane / 4`, from depth `k` on.
    static constexpr int PER_WORD = SIZE < 4 ? 4 / SIZE : 1;
    template <class Word> static LW_INLINE Word word(const u8 *slab, int line, int k) {
        slab += element(threadIdx.x % 32 / 4, threadIdx.x % 4 * PER_WORD) + element(line, k);
        if constexpr (SIZE > 1) {
            return *(const Word *)slab;
        } else {
            return slab[0] | slab[element(0, 1)] << 8 | slab[element(0, 2)] << 16
                 | slab[element(0, 3)] << 24;
        }
    }

    // Four such words, for sixteen lines and two depths. The lines change first if LINES_FIRST.
    template <bool LINES_FIRST, class Word>
    static LW_INLINE void words(Word (&out)[4], const u8 *slab, int line, int k) {
        if constexpr (SIZE == 2 || (K_MAJOR && SIZE < 8)) {
            const int part = threadIdx.x % 32 / 8, row = threadIdx.x % 8;
            const int far_line = (LINES_FIRST ? part % 2 : part / 2) * 8;
            const int far_k = (LINES_FIRST ? part / 2 : part % 2) * 4 * PER_WORD;
            const int own = element(far_line, far_k) + place(row, 0);
            const u32 address = lw_shared(slab) + own + element(line, k);
            if (K_MAJOR)
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3]) : "r"(address));
            else
                asm volatile(
                    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3]) : "r"(address));
        } else {
            LW_UNROLL for (int part = 0; part < 4; part++) {
                const int far_line = (LINES_FIRST ? part % 2 : part / 2) * 8;
                const int far_k = (LINES_FIRST ? part / 2 : part % 2) * 4 * PER_WORD;
                out[part] = word<Word>(slab, line + far_line, k + far_k);
            }
        }
    }

    // The operand of `wgmma`: an address, the bytes between panels and between every eight rows,
    // and the kind of swizzle.
    static LW_INLINE u64 descriptor(const u8 *slab, int line, int k) {
        const u32 panels = K_MAJOR ? 1 : HEIGHT * 128 / 16;
        const u32 low = (lw_shared(slab) + element(line, 0)) / 16 % 0x4000 + element(0, k) / 16;
        return (u64)(1024 / 16 | 1 << 30) << 32 | (low + (panels << 16));
    }
};

// A left operand of 16-bit floats that is a tile. Its fragment is already in the order that the
// matrix units want.
template <int R, int C, bool BFLOAT> struct lw_registers {
    static constexpr bool IN_REGISTERS = true;
    static constexpr int BYTES = 0;
    u32 at[R / 2][C / 4][4];  // by band of rows, then by 16 of depth

    template <class From> LW_INLINE lw_registers(const From *fragment) {
        LW_UNROLL for (int i = 0; i < R; i++)
            LW_UNROLL for (int j = 0; j < C; j += 2)
                at[i / 2][j / 4][j % 4 + i % 2] =
                    lw_pair_word<BFLOAT>(fragment[i * C + j], fragment[i * C + j + 1]);
    }
    LW_INLINE void fetch(u8 *, i64, i64) const {}
};

// The three methods. `add` adds the product of two slabs to the sums, and `finish` follows the last
// `add`. A `Unit` wraps an instruction: see `instructions.py`.

// float32, on the ordinary cores.
template <int THREADS, int R, int C, int DEPTH> struct lw_by_fma {
    static constexpr bool IS_ASYNC = false;

    // Four depths of N neighbouring lines.
    template <class Slabs, int N>
    static LW_INLINE void read(float (&out)[N][4], const u8 *slab, int line, int k) {
        LW_UNROLL for (int at = 0; at < (Slabs::K_MAJOR ? N : 4); at++) {
            if constexpr (Slabs::K_MAJOR) {
                const u8 *from = slab + Slabs::element(line + at, k);
                const auto got = *(const lw_vector<float, 4> *)from;
                LW_UNROLL for (int d = 0; d < 4; d++) out[at][d] = got.at[d];
            } else {
                const u8 *from = slab + Slabs::element(line, k + at);
                const auto got = *(const lw_vector<float, N> *)from;
                LW_UNROLL for (int n = 0; n < N; n++) out[n][at] = got.at[n];
            }
        }
    }

    template <class A, class B>
    static LW_INLINE void add(float *sums, A &, const u8 *a, const u8 *b) {
        constexpr int N = C % 16 ? C & -C : 16;  // the columns that are in registers at once
        a += A::element(lw_row<THREADS>(0), 0);
        b += B::element(lw_column(0), 0);
        _Pragma("unroll 2") for (int k = 0; k < DEPTH; k += 4) {
            float left[R][1][4], right[N / 2][2][4];
            LW_UNROLL for (int i = 0; i < R; i++)
                read<A>(left[i], a, i / 2 * (THREADS / 2) + i % 2 * 8, k);
            LW_UNROLL for (int start = 0; start < C; start += N) {
                LW_UNROLL for (int j = 0; j < N; j += 2)
                    read<B>(right[j / 2], b, 4 * (start + j), k);
                LW_UNROLL for (int d = 0; d < 4; d++)
                    LW_UNROLL for (int j = 0; j < N; j++)
                        LW_UNROLL for (int step = 0; step < R; step++) {
                            const int i = j % 2 ? R - 1 - step : step;  // to reuse an operand
                            float &sum = sums[i * C + start + j];
                            sum = fmaf(left[i][0][d], right[j / 2][j % 2][d], sum);
                        }
            }
        }
    }

    // Multiplies by a one that the assembler cannot see. Otherwise it keeps the sums in the pairs
    // of registers that a store wants, whose banks clash with the operands'.
    template <class A> static LW_INLINE void finish(float *sums, A &) {
        LW_UNROLL for (int at = 0; at < R * C; at++) sums[at] *= (float)blockDim.y;
    }
};

// `mma`, with which a warp adds to 16 rows by 8 columns.
template <int THREADS, int R, int C, int DEPTH, class Unit> struct lw_by_mma {
    static constexpr bool IS_ASYNC = false;

    template <class A, class B, class Sum>
    static LW_INLINE void add(Sum *sums, A &held, const u8 *a, const u8 *b) {
        LW_UNROLL for (int k = 0; k < DEPTH; k += 8 * B::PER_WORD) {
            typename Unit::Word left[R / 2][4], right[4];
            LW_UNROLL for (int band = 0; band < R / 2; band++) {
                if constexpr (A::IN_REGISTERS) {
                    LW_UNROLL for (int w = 0; w < 4; w++) left[band][w] = held.at[band][k / 16][w];
                } else {
                    const u8 *own = a + A::element(threadIdx.x / 32 * 16, 0);
                    A::template words<true>(left[band], own, band * (THREADS / 2), k);
                    Unit::round(left[band]);
                }
            }
            LW_UNROLL for (int j = 0; j < C; j += 4) {
                B::template words<false>(right, b, 4 * j, k);
                Unit::round(right);
                LW_UNROLL for (int half = 0; half < 4 && j + half < C; half += 2)
                    LW_UNROLL for (int band = 0; band < R / 2; band++)
                        Unit::add(sums + 2 * band * C + j + half, C, left[band], right + half);
            }
        }
    }

    template <class Sum, class A> static LW_INLINE void finish(Sum *, A &) {}
};

// `wgmma`, with which four warps add to 64 whole rows in the background.
template <int THREADS, int R, int C, int DEPTH, class Unit> struct lw_by_wgmma {
    static constexpr bool IS_ASYNC = true;

    // Keeps the compiler from moving any use of these registers past this point.
    template <class A> static LW_INLINE void pin(float *sums, A &held) {
        LW_UNROLL for (int at = 0; at < R * C; at++) asm volatile("" : "+f"(sums[at]) :: "memory");
        if constexpr (A::IN_REGISTERS) {
            LW_UNROLL for (auto &band : held.at)
                LW_UNROLL for (auto &words : band)
                    LW_UNROLL for (u32 &word : words) asm volatile("" : "+r"(word) :: "memory");
        }
    }

    template <class A, class B>
    static LW_INLINE void add(float *sums, A &held, const u8 *a, const u8 *b) {
        const int top = THREADS == 128 ? 0 : __shfl_sync(~0U, threadIdx.x / 128, 0) * 64;
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        LW_UNROLL for (int k = 0; k < DEPTH; k += 16) {
            LW_UNROLL for (int band = 0; band < R / 2; band++) {
                float *own = sums + 2 * band * C;
                const u64 right = B::descriptor(b, 0, k);
                if constexpr (A::IN_REGISTERS) Unit::add(own, held.at[band][k / 16], right);
                else Unit::add(own, A::descriptor(a, band * (THREADS / 2) + top, k), right);
            }
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }

    template <class A> static LW_INLINE void finish(float *sums, A &held) {
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        pin(sums, held);
    }
};

// Where the slabs start in their buffer. `wgmma` needs a multiple of the swizzle's period.
template <class Method> LW_INLINE u8 *lw_first_slab(u8 *scratch) {
    return Method::IS_ASYNC ? scratch + -lw_shared(scratch) % 1024 : scratch;
}

template <class A, class B> LW_INLINE void lw_fetch(A &a, B &b, u8 *stage, i64 first, i64 depth) {
    if (first < depth) {
        a.fetch(stage, first, depth);
        b.fetch(stage + A::BYTES, first, depth);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all of this thread's fetches but the LATER ones. A barrier must follow.
template <class Method, int LATER> LW_INLINE void lw_await_fetch() {
    asm volatile("cp.async.wait_group %0;" :: "n"(LATER) : "memory");
    if (Method::IS_ASYNC) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A product of one slab comes in two halves, so that other work can run between them.
template <class Method, class Sum, class A, class B>
LW_INLINE void lw_tile_prefetch(Sum *, A a, B b, i64 depth, u8 *scratch) {
    __barrier_sync(0);
    lw_fetch(a, b, lw_first_slab<Method>(scratch), 0, depth);
}

template <class Method, int THREADS, int LATER, class Sum, class A, class B>
LW_INLINE void lw_tile_prefetched_product(Sum *sums, A a, B, i64, u8 *scratch) {
    const u8 *stage = lw_first_slab<Method>(scratch);
    lw_await_fetch<Method, LATER>();
    if (!lw_all_arrive<THREADS>()) return;
    if constexpr (Method::IS_ASYNC) Method::pin(sums, a);
    Method::template add<A, B>(sums, a, stage, stage + A::BYTES);
    Method::finish(sums, a);
}

// A product of any depth. Shared memory holds STAGES slabs of each operand, so copies run ahead.
template <class Method, int THREADS, int DEPTH, int STAGES, class Sum, class A, class B>
LW_INLINE void lw_tile_product(Sum *sums, A a, B b, i64 depth, u8 *scratch) {
    if constexpr (STAGES == 1) {
        lw_tile_prefetch<Method>(sums, a, b, depth, scratch);
        lw_tile_prefetched_product<Method, THREADS, 0>(sums, a, b, depth, scratch);
    } else {
        // With stages to spare, one step's `wgmma` runs on into the next, and keeps its stage.
        constexpr int OVERLAP = Method::IS_ASYNC && STAGES > 3, AHEAD = STAGES - 1 - OVERLAP;
        constexpr int STAGE = A::BYTES + B::BYTES, LAST = (STAGES - 1) * STAGE;
        scratch = lw_first_slab<Method>(scratch);
        if (!lw_all_arrive<THREADS>()) return;
        LW_NO_UNROLL for (int step = 0; step < AHEAD; step++)
            lw_fetch(a, b, scratch + step * STAGE, step * DEPTH, depth);
        if constexpr (Method::IS_ASYNC) Method::pin(sums, a);
        int used = 0, empty = AHEAD * STAGE;
        LW_NO_UNROLL for (i64 first = 0; first < depth; first += DEPTH) {
            lw_await_fetch<Method, AHEAD - 1>();
            __syncthreads();
            if (!Method::IS_ASYNC) lw_fetch(a, b, scratch + empty, first + AHEAD * DEPTH, depth);
            Method::template add<A, B>(sums, a, scratch + used, scratch + used + A::BYTES);
            if (Method::IS_ASYNC) lw_fetch(a, b, scratch + empty, first + AHEAD * DEPTH, depth);
            if constexpr (Method::IS_ASYNC)
                asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(OVERLAP) : "memory");
            used = used == LAST ? 0 : used + STAGE;
            empty = empty == LAST ? 0 : empty + STAGE;
        }
        Method::finish(sums, a);
    }
}
