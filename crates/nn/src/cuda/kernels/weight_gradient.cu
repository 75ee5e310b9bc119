// The gradient of a convolution's weights and bias: Σ input[pixel + tap, c] · grad[pixel, o].
//
// The grid is [part, block of channels, nine taps]. A block takes up to 48 × 48 channels of its share
// of the patches, and each warp one tap. With fewer than nine taps, the spare warps share the pixels.
// The terms of a word are the same pixel of consecutive patches. `out` is [part, weights and bias].

constexpr int WARPS = 9, THREADS = 32 * WARPS, TILES = 3, PITCH = 16 * TILES + 4;
// In staging, a thread keeps to one quad of channels.
constexpr int QUADS = 4 * TILES, LINES = THREADS / QUADS;

// Block `index` of an even division of `channels` into blocks of whole tiles.
struct Span {
    int first, tiles;

    static INLINE int blocks(int channels) { return (channels + 16 * TILES - 1) / (16 * TILES); }

    INLINE Span(int channels, int index) {
        int all = (channels + 15) / 16, start = index * all / blocks(channels);
        first = 16 * start, tiles = (index + 1) * all / blocks(channels) - start;
    }
};

KERNEL __launch_bounds__(THREADS, 1) weight_gradient(const float *input, const float *grad, float *out, Geometry g) {
    extern __shared__ float4 shared[];
    const int halo = g.halo(), pixels = g.pixels();
    unsigned *image = (unsigned *)shared;           // [halo, PITCH]
    unsigned *grads = image + halo * PITCH;         // [pixel, PITCH]
    int *sources = (int *)(grads + pixels * PITCH); // [halo and pixel, term]

    const Span inputs(g.inputs, blockIdx.y / Span::blocks(g.outputs));
    const Span outputs(g.outputs, blockIdx.y % Span::blocks(g.outputs));
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, quad = threadIdx.x % QUADS;
    const int taps = min(g.taps() - WARPS * (int)blockIdx.z, WARPS), shares = WARPS / taps;
    const int tap = WARPS * blockIdx.z + warp % taps;

    Sums sums[TILES][TILES] = {};
    float4 by_bias{};
    for (int first = blockIdx.x * TERMS; first < g.patches(); first += gridDim.x * TERMS) {
        const Patch patch(g, first + threadIdx.x % TERMS);
        for (int i = threadIdx.x; i < (halo + pixels) * TERMS; i += THREADS)
            sources[i] = i / TERMS < halo ? patch.input(i / TERMS) : patch.output(i / TERMS - halo);
        __syncthreads();
        // Stages lines `start` to `end` of `image` and `grads` together, and returns their sum.
        auto stage_lines = [&](const float *matrix, int channels, Span span, int start, int end) {
            float4 sum{};
            stage<8, LINES>(
                start + threadIdx.x / QUADS, quad < 4 * span.tiles ? end : 0, channels,
                [&](auto whole, int line) {
                    Quad values;
                    UNROLLED(term, TERMS)
                    values.terms[term] =
                        load_four<whole.value>(matrix, sources[line * TERMS + term], channels, span.first + 4 * quad);
                    return values;
                },
                [&](int line, Quad values) {
                    UNROLLED(term, TERMS) sum += values.terms[term];
                    *(uint4 *)(image + line * PITCH + 4 * quad) = values.words();
                });
            return sum;
        };
        stage_lines(input, g.inputs, inputs, 0, halo);
        by_bias += stage_lines(grad, g.outputs, outputs, halo, halo + pixels);
        __syncthreads();
        const unsigned *shifted = image + g.reach(tap) * PITCH + lane / 4 * 2;
#pragma unroll 1
        for (int p = warp / taps * 8; warp < shares * taps && p < pixels; p += shares * 8) {
            auto left = [&](int m, int k) {
                const unsigned *words = shifted + g.corner(p + k) * PITCH + 16 * m;
                uint2 first = *(const uint2 *)words, second = *(const uint2 *)(words + g.x.stride * PITCH);
                return uint4{first.x, first.y, second.x, second.y};
            };
            multiply<PITCH>(sums, left, grads + p * PITCH, inputs.tiles, outputs.tiles);
        }
    }

    const int rows = g.taps() * g.inputs;
    out += blockIdx.x * (rows + 1) * g.outputs;
    if (shares > 1) UNROLLED(m, TILES) gather(sums[m], taps, shares * taps, shared);
    UNROLLED(m, TILES) UNROLLED(n, TILES) UNROLLED(row, 2) {
        int c = inputs.first + 16 * m + lane / 4 * 2 + row, o = outputs.first + 16 * n + lane % 4 * 4;
        if (warp < taps && m < inputs.tiles && n < outputs.tiles && c < g.inputs)
            store_four(out, tap * g.inputs + c, g.outputs, o, sums[m][n].rows[row]);
    }

    if (inputs.first > 0 || blockIdx.z > 0) return;
    __syncthreads();
    shared[threadIdx.x] = by_bias;
    __syncthreads();
    if (threadIdx.x >= 4 * outputs.tiles) return;
    for (int line = 1; line < LINES; line++) by_bias += shared[line * QUADS + quad];
    store_four(out, rows, g.outputs, outputs.first + 4 * quad, by_bias);
}
