// Operations on feature maps [sample, pixel, channel] with constants or sums for each channel.

// One thread's channel and its share of the pixels. The grid is [sample, part, channels / blockDim.x],
// and the threads of a block are [channel, pixel]. Channels count packs.
struct Share {
    unsigned pixels, channels;

    INLINE unsigned channel() const { return blockIdx.z * blockDim.x + threadIdx.x; }

    // The thread's entry in row `row` of a table [sample, rows, channel].
    INLINE Pack entry(const Pack *table, unsigned rows, unsigned row) const {
        return table[(blockIdx.x * rows + row) * channels + min(channel(), channels - 1)];
    }

    // Calls work(index) for each of the thread's packs.
    template <class Work> INLINE void each(Work work) const {
        if (channel() >= channels) return;
#pragma unroll 4
        for (unsigned p = blockIdx.y * blockDim.y + threadIdx.y; p < pixels; p += gridDim.y * blockDim.y)
            work((blockIdx.x * pixels + p) * channels + channel());
    }

    // Adds up two sums over the block, into its place in [sample, part, 2, channel].
    INLINE void store(Pack first, Pack second, Pack *out) const {
        __shared__ Pack sums[2][256];
        unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
        sums[0][thread] = first, sums[1][thread] = second;
        __syncthreads();
        for (unsigned half = threadIdx.y; half < 2 && channel() < channels; half += blockDim.y) {
            Pack sum{};
            for (unsigned row = 0; row < blockDim.y; row++)
                UNROLLED(e, WIDTH) sum[e] += sums[half][row * blockDim.x + threadIdx.x][e];
            out[((blockIdx.x * gridDim.y + blockIdx.y) * 2 + half) * channels + channel()] = sum;
        }
    }
};

KERNEL modulated_silu(Share share, const Pack *__restrict__ x, const Pack *film, Pack *__restrict__ out) {
    Pack gain = share.entry(film, 2, 0), shift = share.entry(film, 2, 1);
    share.each([&](unsigned i) {
        Pack v = x[i];
        UNROLLED(e, WIDTH) v[e] = silu_value(v[e] * (1.0f + gain[e]) + shift[e]);
        out[i] = v;
    });
}

KERNEL modulated_silu_gradient(Share share, const Pack *__restrict__ x, const Pack *film,
                               const Pack *__restrict__ grad, Pack *__restrict__ by_x, Pack *by_film) {
    Pack gain = share.entry(film, 2, 0), shift = share.entry(film, 2, 1), by_gain{}, by_shift{};
    share.each([&](unsigned i) {
        Pack v = x[i], g = grad[i];
        UNROLLED(e, WIDTH) {
            float inner = g[e] * silu_slope(v[e] * (1.0f + gain[e]) + shift[e]);
            g[e] = inner * (1.0f + gain[e]);
            by_gain[e] += inner * v[e];
            by_shift[e] += inner;
        }
        by_x[i] = g;
    });
    share.store(by_gain, by_shift, by_film);
}

// Group normalisation, in the notation of ops/norm.rs. These are the rows of its table.
enum Row { GAIN, SHIFT, GAMMA, BETA, M, V, U, R, ROWS };
// Two rows of the table's gradient, which nothing else reads, carry constants between its passes.
constexpr Row OFFSET = M, TILT = V;

// z = a (x − m) + b, and what follows it.
struct Line {
    Pack m, a, b;
    bool silu;

    INLINE Line(Share share, const Pack *table, bool silu) : silu(silu) {
        auto row = [&](Row row) { return share.entry(table, ROWS, row); };
        Pack gain = row(GAIN), gamma = row(GAMMA), beta = row(BETA), u = row(U), r = row(R);
        m = row(M);
        UNROLLED(e, WIDTH) a[e] = gamma[e] * r[e] * (1.0f + gain[e]), b[e] = gamma[e] * u[e] + beta[e];
    }

    INLINE float z(int e, float x) { return a[e] * (x - m[e]) + b[e]; }
    INLINE float value(int e, float x) { return silu ? silu_value(z(e, x)) : z(e, x); }
    INLINE float slope(int e, float x) { return silu ? silu_slope(z(e, x)) : 1.0f; }
};

// The channels of one group of one sample. The grid is [sample, group], and channels count values.
struct Group {
    unsigned pixels, channels, parts;

    INLINE unsigned size() const { return channels / gridDim.y; }
    INLINE unsigned at(Row row, unsigned c) const { return (blockIdx.x * ROWS + row) * channels + c; }

    // Calls work(channel, first, second) with the totals of what Share::store wrote.
    template <class Work> INLINE void totals(const float *sums, Work work) const {
        for (unsigned i = threadIdx.x / 32; i < size(); i += blockDim.x / 32) {
            unsigned c = blockIdx.y * size() + i;
            float first = 0.0f, second = 0.0f;
#pragma unroll 8
            for (unsigned part = threadIdx.x % 32; part < parts; part += 32) {
                const float *pair = sums + (blockIdx.x * parts + part) * 2 * channels + c;
                first += pair[0], second += pair[channels];
            }
            first = warp_reduce(first, Add{}), second = warp_reduce(second, Add{});
            if (threadIdx.x % 32 == 0) work(c, first, second);
        }
        __syncthreads();
    }

    template <class Work> INLINE void each(Work work) const {
        for (unsigned i = threadIdx.x; i < size(); i += blockDim.x) work(blockIdx.y * size() + i);
    }

    template <class Value> INLINE float mean(Value value) const {
        float sum = 0.0f;
        each([&](unsigned c) { sum += value(c); });
        return block_reduce(sum, Add{}) / size();
    }
};

// Measuring from the first pixel keeps a large mean from swamping the variance.
KERNEL moments(Share share, const Pack *__restrict__ x, Pack *sums) {
    Pack origin = share.entry(x, share.pixels, 0), sum{}, squares{};
    share.each([&](unsigned i) {
        Pack v = x[i];
        UNROLLED(e, WIDTH) v[e] -= origin[e], sum[e] += v[e], squares[e] += v[e] * v[e];
    });
    share.store(sum, squares, sums);
}

KERNEL statistics(Group group, const float *x, const float *film, const float *affine, const float *sums,
                  float *table, float epsilon) {
    auto t = [&](Row row, unsigned c) -> float & { return table[group.at(row, c)]; };
    group.totals(sums, [&](unsigned c, float sum, float squares) {
        float gain = film ? film[2 * blockIdx.x * group.channels + c] : 0.0f;
        float shift = film ? film[(2 * blockIdx.x + 1) * group.channels + c] : 0.0f;
        float gamma = affine[c], beta = affine[group.channels + c], mean = sum / group.pixels;
        t(M, c) = x[blockIdx.x * group.pixels * group.channels + c] + mean;
        t(V, c) = fmaxf(squares / group.pixels - mean * mean, 0.0f);
        t(GAIN, c) = gain, t(SHIFT, c) = shift, t(GAMMA, c) = gamma, t(BETA, c) = beta;
    });
    auto square = [](float x) { return x * x; };
    auto f = [&](unsigned c) { return (1.0f + t(GAIN, c)) * t(M, c) + t(SHIFT, c); };
    float mu = group.mean(f);
    float variance = group.mean([&](unsigned c) { return square(1.0f + t(GAIN, c)) * t(V, c) + square(f(c) - mu); });
    float r = rsqrtf(variance + epsilon);
    group.each([&](unsigned c) { t(U, c) = r * (f(c) - mu), t(R, c) = r; });
}

KERNEL normalize(Share share, const Pack *__restrict__ x, const Pack *table, Pack *__restrict__ out, int silu) {
    Line line(share, table, silu);
    share.each([&](unsigned i) {
        Pack v = x[i];
        UNROLLED(e, WIDTH) v[e] = line.value(e, v[e]);
        out[i] = v;
    });
}

// The sums of h and h (x − m).
KERNEL normalize_sums(Share share, const Pack *__restrict__ x, const Pack *table, const Pack *__restrict__ grad,
                      Pack *sums, int silu) {
    Line line(share, table, silu);
    Pack sum{}, moment{};
    share.each([&](unsigned i) {
        Pack v = x[i], h = grad[i];
        UNROLLED(e, WIDTH) h[e] *= line.slope(e, v[e]), sum[e] += h[e], moment[e] += h[e] * (v[e] - line.m[e]);
    });
    share.store(sum, moment, sums);
}

KERNEL table_gradient(Group group, const float *__restrict__ table, const float *sums, float *out) {
    auto t = [&](Row row, unsigned c) { return table[group.at(row, c)]; };
    auto by = [&](Row row, unsigned c) -> float & { return out[group.at(row, c)]; };
    auto p = [&](unsigned c) { return t(R, c) * (1.0f + t(GAIN, c)); };
    group.totals(sums, [&](unsigned c, float h, float hx) {
        by(BETA, c) = h, by(GAMMA, c) = p(c) * hx + t(U, c) * h, by(GAIN, c) = t(GAMMA, c) * hx;
    });
    float mean_h = group.mean([&](unsigned c) { return t(GAMMA, c) * by(BETA, c); }) / group.pixels;
    float mean_hu = group.mean([&](unsigned c) { return t(GAMMA, c) * by(GAMMA, c); }) / group.pixels;
    group.each([&](unsigned c) {
        float offset = mean_h + t(U, c) * mean_hu, tilt = p(c) * mean_hu;
        by(SHIFT, c) = t(R, c) * (t(GAMMA, c) * by(BETA, c) - group.pixels * offset);
        by(GAIN, c) = t(M, c) * by(SHIFT, c) + t(R, c) * (by(GAIN, c) - group.pixels * tilt * t(V, c));
        by(OFFSET, c) = p(c) * offset, by(TILT, c) = p(c) * tilt, by(U, c) = by(R, c) = 0.0f;
    });
}

KERNEL normalize_gradient(Share share, const Pack *__restrict__ x, const Pack *table, const Pack *__restrict__ grad,
                          const Pack *by_table, Pack *__restrict__ by_x, int silu) {
    Line line(share, table, silu);
    Pack offset = share.entry(by_table, ROWS, OFFSET), tilt = share.entry(by_table, ROWS, TILT);
    share.each([&](unsigned i) {
        Pack v = x[i], g = grad[i];
        UNROLLED(e, WIDTH) g[e] = line.a[e] * g[e] * line.slope(e, v[e]) - offset[e] - tilt[e] * (v[e] - line.m[e]);
        by_x[i] = g;
    });
}
