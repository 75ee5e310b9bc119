// Periodic convolution in one pass: the halo, the rounding and the bias need no kernels of their own.
//
// A block takes one patch and 16 · TILES output channels, and each warp 32 pixels. If the patch has
// fewer than 256, the spare warps share the sum. The input channels come in slices of 8 words,
// `slices` at a time. Each slice and tap is one product.

constexpr int THREADS = 256, PITCH = 16 * TILES + 4, SLICE = 8 * TERMS;

KERNEL __launch_bounds__(THREADS, 2)
    correlate(const float *input, const float *weight, const float *bias, float *out, Geometry g, int slices) {
    extern __shared__ float4 shared[];
    const int halo = g.halo(), taps = g.taps();
    unsigned *image = (unsigned *)shared;                        // [slice, halo, 8]
    unsigned *weights = image + slices * halo * 8;               // [slice, tap, 8, PITCH]
    int *sources = (int *)(weights + slices * taps * 8 * PITCH); // [halo]
    int *offsets = sources + halo;                               // [slice, tap]

    const int blocks = (g.outputs + 16 * TILES - 1) / (16 * TILES), first_output = blockIdx.x % blocks * 16 * TILES;
    const Patch patch(g, blockIdx.x / blocks);
    const Divisor by_halo(halo), by_taps(taps);
    for (int h = threadIdx.x; h < halo; h += THREADS) sources[h] = patch.input(h);
    for (int i = threadIdx.x; i < slices * taps; i += THREADS)
        offsets[i] = (by_taps(i) * halo + g.reach(i - by_taps(i) * taps)) * 8;

    const int warp = threadIdx.x / 32, group = g.pixels() / 32, shares = THREADS / 32 / group;
    auto pixel = [&](int m, int row) { return warp % group * 32 + 16 * m + 8 * row + threadIdx.x % 32 / 4; };
    const unsigned *corners[2][2];
    UNROLLED(m, 2) UNROLLED(row, 2) corners[m][row] = image + g.corner(pixel(m, row)) * 8;

    Sums sums[2][TILES] = {};
    for (int first = 0; first < g.inputs; first += slices * SLICE) {
        const int count = min(slices, (g.inputs - first + SLICE - 1) / SLICE);
        __syncthreads();
        stage<8, THREADS>(
            threadIdx.x, count * halo * (SLICE / 4), g.inputs,
            [&](auto whole, unsigned i) {
                int line = i / (SLICE / 4), slice = by_halo(line);
                int channel = first + slice * SLICE + i % (SLICE / 4) * 4;
                return load_four<whole.value>(input, sources[line - slice * halo], g.inputs, channel);
            },
            [&](int i, float4 v) {
                if (TERMS == 2)
                    ((uint2 *)image)[i] = {word(v.x, v.y), word(v.z, v.w)};
                else
                    ((uint4 *)image)[i] = Quad{{v}}.words();
            });
        stage<8 / TERMS, THREADS>(
            threadIdx.x, count * taps * 8 * 4 * TILES, g.outputs,
            [&](auto whole, unsigned i) {
                int line = i / (4 * TILES), slice = by_taps(line / 8), tap = line / 8 - slice * taps;
                Quad quad;
                UNROLLED(term, TERMS) {
                    int channel = first + slice * SLICE + line % 8 * TERMS + term;
                    int row = channel < g.inputs ? tap * g.inputs + channel : -1;
                    quad.terms[term] = load_four<whole.value>(weight, row, g.outputs, first_output + i % (4 * TILES) * 4);
                }
                return quad;
            },
            [&](unsigned i, Quad quad) { ((uint4 *)weights)[i + i / (4 * TILES)] = quad.words(); });
        __syncthreads();
#pragma unroll 2
        for (int i = warp / group; i < count * taps; i += shares) {
            auto left = [&, offset = offsets[i]](int m, int k) {
                uint2 top = *(const uint2 *)(corners[m][0] + offset + k);
                uint2 bottom = *(const uint2 *)(corners[m][1] + offset + k);
                return uint4{top.x, bottom.x, top.y, bottom.y};
            };
            multiply<PITCH>(sums, left, weights + i * 8 * PITCH);
        }
    }

    if (shares > 1) UNROLLED(m, 2) gather(sums[m], group, THREADS / 32, shared);
    if (warp >= group) return;
    UNROLLED(n, TILES) {
        int channel = first_output + 16 * n + threadIdx.x % 4 * 4;
        float4 shift = load_four<false>(bias, bias ? 0 : -1, g.outputs, channel);
        UNROLLED(m, 2) UNROLLED(row, 2) {
            int target = patch.output(pixel(m, row));
            sums[m][n].rows[row] += shift;
            if (target >= 0) store_four(out, target, g.outputs, channel, sums[m][n].rows[row]);
        }
    }
}
