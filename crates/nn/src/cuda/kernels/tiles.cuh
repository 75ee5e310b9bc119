// Matrix products by warps, of operands staged in shared memory.
//
// An operand is made of 32-bit words. With BF16 a word holds two terms of the sum; with TF32 or F32
// it holds one. A warp multiplies tiles of 16 × 8 words by tiles of 8 words × 16. Of each 16 × 16
// result, lane 4g + t holds columns 4t to 4t + 3 of two rows, which its caller chooses by g.

#ifdef BF16
constexpr int TERMS = 2;
#else
constexpr int TERMS = 1;
#endif

// Rounds the terms of one word. Only BF16 has room for the second.
INLINE unsigned word(float first, float second) {
    unsigned bits = __float_as_uint(first);
#if defined(BF16)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first));
#elif defined(TF32)
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(first));
#endif
    return bits;
}

// The terms of four neighbouring words.
struct Quad {
    float4 terms[TERMS];

    INLINE uint4 words() const {
        float4 a = terms[0], b = terms[TERMS - 1];
        return {word(a.x, b.x), word(a.y, b.y), word(a.z, b.z), word(a.w, b.w)};
    }
};

// One lane's part of a 16 × 16 result.
struct Sums {
    float4 rows[2];
};

INLINE void operator+=(float4 &a, float4 b) { a.x += b.x, a.y += b.y, a.z += b.z, a.w += b.w; }

#ifdef F32
INLINE void add_product(float4 &sum, unsigned left, uint4 right) {
    float a = __uint_as_float(left);
    sum.x += a * __uint_as_float(right.x), sum.y += a * __uint_as_float(right.y);
    sum.z += a * __uint_as_float(right.z), sum.w += a * __uint_as_float(right.w);
}
#else
INLINE void mma(float &d0, float &d1, float &d2, float &d3, uint4 a, unsigned b0, unsigned b1) {
    asm(
#ifdef BF16
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
#else
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
#endif
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}
#endif

// Adds the first `rows` × `columns` tiles of a product of depth 8 words to `sums`.
//
// left(m, k) gives word k of the lane's two rows of tile m, and then word k + 1 of both. `right` is
// [8, PITCH]; a PITCH of 4 more than a multiple of 16 avoids bank conflicts.
template <int PITCH, int M, int N, class Left>
INLINE void multiply(Sums (&sums)[M][N], Left left, const unsigned *right, int rows = M, int columns = N) {
    const int t = threadIdx.x % 4;
    auto add_words = [&](int k) {
        uint4 a[M];
        UNROLLED(m, M) if (m < rows) a[m] = left(m, k);
        UNROLLED(n, N) if (n < columns) {
#ifdef F32
            const unsigned *b = right + k * PITCH + 16 * n + 4 * t;
            uint4 first = *(const uint4 *)b, second = *(const uint4 *)(b + PITCH);
            UNROLLED(m, M) if (m < rows) {
                float4 &top = sums[m][n].rows[0], &bottom = sums[m][n].rows[1];
                add_product(top, a[m].x, first), add_product(bottom, a[m].y, first);
                add_product(top, a[m].z, second), add_product(bottom, a[m].w, second);
            }
#else
            // One instruction takes the even columns and another the odd ones.
            const unsigned *b = right + k * PITCH + 16 * n + threadIdx.x % 32 / 4 * 2;
            uint2 first = *(const uint2 *)b, second = *(const uint2 *)(b + PITCH);
            UNROLLED(m, M) if (m < rows) {
                float4 &top = sums[m][n].rows[0], &bottom = sums[m][n].rows[1];
                mma(top.x, top.z, bottom.x, bottom.z, a[m], first.x, second.x);
                mma(top.y, top.w, bottom.y, bottom.w, a[m], first.y, second.y);
            }
#endif
        }
    };
#ifdef F32
#pragma unroll 1
    for (int k = 0; k < 8; k += 2) add_words(k);
#else
    add_words(2 * t);
#endif
}

// Adds to the sums of each of the first `group` warps those of every group-th warp after it, up to
// warp `warps`. `scratch` holds 64 · N values for each warp.
template <int N> INLINE void gather(Sums (&sums)[N], int group, int warps, float4 *scratch) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    __syncthreads();
    UNROLLED(i, 2 * N) scratch[(2 * N * warp + i) * 32 + lane] = sums[i / 2].rows[i % 2];
    __syncthreads();
#pragma unroll 1
    for (int other = warp + group; warp < group && other < warps; other += group)
        UNROLLED(i, 2 * N) sums[i / 2].rows[i % 2] += scratch[(2 * N * other + i) * 32 + lane];
}

// Channels `first` to `first + 3` of row `row` of a matrix, and zeros outside it or for a negative
// row. If WHOLE, `channels` is a multiple of 4.
template <bool WHOLE> INLINE float4 load_four(const float *matrix, int row, int channels, int first) {
    const float *p = matrix + (row * channels + first);
    int left = row < 0 ? 0 : channels - first;
    if (WHOLE) return left > 0 ? __ldg((const float4 *)p) : float4{};
    return {left > 0 ? p[0] : 0.0f, left > 1 ? p[1] : 0.0f, left > 2 ? p[2] : 0.0f, left > 3 ? p[3] : 0.0f};
}

INLINE void store_four(float *matrix, int row, int channels, int first, float4 v) {
    float *p = matrix + (row * channels + first);
    int left = channels - first;
    if (left > 0 && channels % 4 == 0) {
        *(float4 *)p = v;
    } else if (left > 0) {
        p[0] = v.x;
        if (left > 1) p[1] = v.y;
        if (left > 2) p[2] = v.z;
        if (left > 3) p[3] = v.w;
    }
}

template <bool B> struct Flag {
    static constexpr bool value = B;
};

// Calls store(i, load(whole, i)) for i = first, first + STEP, .. below `count`, with BATCH loads in
// flight at once. `whole` tells at compile time whether `channels` is a multiple of 4.
template <int BATCH, int STEP, class Load, class Store>
INLINE void stage(int first, int count, int channels, Load load, Store store) {
    if (channels % 4 == 0) {
#pragma unroll 1
        for (int i = first; i < count; i += BATCH * STEP) {
            decltype(load(Flag<true>{}, 0)) values[BATCH];
            UNROLLED(j, BATCH) values[j] = load(Flag<true>{}, min(i + j * STEP, count - 1));
            UNROLLED(j, BATCH) if (i + j * STEP < count) store(i + j * STEP, values[j]);
        }
    } else {
#pragma unroll 1
        for (int i = first; i < count; i += STEP) store(i, load(Flag<false>{}, i));
    }
}

// Quick division of numbers below 2²⁰.
struct Divisor {
    float inverse;

    INLINE Divisor(int value) : inverse(__frcp_rn(value)) {}
    INLINE int operator()(int x) const { return (x + 0.5f) * inverse; }
};

// One axis of a convolution. Each stored pixel of the input stands for `spread` places, 1 or 2, and
// the window moves over them by `stride`. The output is cut into patches.
struct Axis {
    int places, spread, window, stride, patch;

    INLINE int stored() const { return (places + spread - 1) >> (spread - 1); }
    INLINE int outputs() const { return (places + stride - 1) >> (stride - 1); }
    INLINE int patches() const { return (outputs() + patch - 1) / patch; }
    INLINE int halo() const { return (patch - 1) * stride + window; }

    // The stored pixel at index h of the halo of the patch that starts at `start`. If `sparse`, only
    // the first place of a pixel holds it, and the other gives −1.
    INLINE int source(int start, int h, bool sparse) const {
        int place = start * stride + h - window / 2;
        if (place < 0 || place >= places) place = (place % places + places) % places;
        return sparse && (place & (spread - 1)) ? -1 : place >> (spread - 1);
    }
};

// A convolution. x.patch is a power of two and at least 8.
struct Geometry {
    int batch, inputs, outputs, sparse;
    Axis y, x;

    INLINE int taps() const { return y.window * x.window; }
    INLINE int patches() const { return batch * y.patches() * x.patches(); }
    INLINE int pixels() const { return y.patch * x.patch; }

    // The halo of a patch is all the places that it reads. Its pixel p reads corner(p) + reach(tap).
    INLINE int halo() const { return y.halo() * x.halo(); }
    INLINE int corner(int p) const { return row(p) * y.stride * x.halo() + column(p) * x.stride; }
    INLINE int reach(int tap) const { return tap / x.window * x.halo() + tap % x.window; }
    INLINE int row(int p) const { return p >> (__ffs(x.patch) - 1); }
    INLINE int column(int p) const { return p & (x.patch - 1); }
};

// One patch. Its pixels are found as rows of the matrices [pixel, channel], or −1 if they do not exist.
struct Patch {
    const Geometry &g;
    int x, y, sample;

    INLINE Patch(const Geometry &g, unsigned index)
        : g(g), x(take(index, g.x.patches()) * g.x.patch), y(take(index, g.y.patches()) * g.y.patch), sample(index) {}

    INLINE int output(int p) const {
        int row = y + g.row(p), column = x + g.column(p), ny = g.y.outputs(), nx = g.x.outputs();
        return sample < g.batch && row < ny && column < nx ? (sample * ny + row) * nx + column : -1;
    }

    INLINE int input(unsigned h) const {
        int column = g.x.source(x, take(h, g.x.halo()), g.sparse), row = g.y.source(y, h, g.sparse);
        return sample < g.batch && min(row, column) >= 0 ? (sample * g.y.stored() + row) * g.x.stored() + column : -1;
    }
};
