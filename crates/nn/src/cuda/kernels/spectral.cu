// Operations on spectra [.., ny, nx/2 + 1]. Unless noted, each thread takes one mode of the output.

// Adds a · b, with the imaginary part of b times `sign`.
INLINE void add_product(float2 &sum, float2 a, float2 b, float sign) {
    sum.x += a.x * b.x - sign * a.y * b.y;
    sum.y += a.y * b.x + sign * a.x * b.y;
}

// One loop of a contraction, with its stride in whole spectra through each array.
struct Axis {
    unsigned size, left, right, out;

    // The indices that add to spectrum `row` of the output: one, or all if the output does not move.
    INLINE unsigned first(unsigned row) const { return out ? row / out % size : 0; }
    INLINE unsigned terms() const { return out ? 1 : size; }
};

// Σ left · right, with the imaginary part of right times `sign`. A block takes up to 4 · blockDim.x
// modes of one spectrum, so that finding the spectra is a small part of a thread's work.
KERNEL contract(const float2 *left, const float2 *right, float2 *out, Axis p, Axis q, float sign,
                unsigned modes, unsigned blocks) {
    unsigned row = blockIdx.x, first = take(row, blocks) * 4 * blockDim.x + threadIdx.x;
    left += (p.first(row) * p.left + q.first(row) * q.left) * modes;
    right += (p.first(row) * p.right + q.first(row) * q.right) * modes;
    float2 sums[4] = {};
#pragma unroll 1
    for (unsigned i = 0; i < p.terms(); i++) {
#pragma unroll 1
        for (unsigned j = 0; j < q.terms(); j++) {
            const float2 *a = left + (i * p.left + j * q.left) * modes, *b = right + (i * p.right + j * q.right) * modes;
            UNROLLED(e, 4) {
                unsigned mode = min(first + e * blockDim.x, modes - 1);
                add_product(sums[e], a[mode], b[mode], sign);
            }
        }
    }
    UNROLLED(e, 4) if (first + e * blockDim.x < modes) out[row * modes + first + e * blockDim.x] = sums[e];
}

INLINE bool is_own_mirror(unsigned column, unsigned nx) { return column == 0 || 2 * column == nx; }

// Multiplies the columns that are their own mirror images by `single`, and the others by `paired`.
KERNEL weigh(float2 *spectra, unsigned nx, float single, float paired, unsigned count) {
    unsigned i = thread_index();
    if (i >= count) return;
    float weight = is_own_mirror(i % (nx / 2 + 1), nx) ? single : paired;
    float2 z = spectra[i];
    spectra[i] = {weight * z.x, weight * z.y};
}

// Weighs a copy in the same way, and takes the Hermitian part of the single columns.
KERNEL hermitian(const float2 *spectra, float2 *out, unsigned ny, unsigned nx, float single, float paired,
                 unsigned count) {
    unsigned i = thread_index(), columns = nx / 2 + 1, line = i / columns, column = i % columns;
    if (i >= count) return;
    float2 z = spectra[i];
    if (is_own_mirror(column, nx)) {
        unsigned row = line % ny;
        float2 mirror = spectra[(line - row + (ny - row) % ny) * columns + column];
        out[i] = {0.5f * single * (z.x + mirror.x), 0.5f * single * (z.y - mirror.y)};
    } else {
        out[i] = {paired * z.x, paired * z.y};
    }
}

struct Extent {
    unsigned y, x;
};

// Copies the modes within `reach` between spectra of two shapes, and zeroes the others.
KERNEL resize(const float2 *spectra, float2 *out, Extent from, Extent to, Extent reach, unsigned count) {
    unsigned i = thread_index(), line = i / to.x, column = i % to.x, row = line % to.y;
    if (i >= count) return;
    bool negative = to.y - row <= reach.y, kept = column <= reach.x && (negative || row <= reach.y);
    unsigned source = line / to.y * from.y + (negative ? from.y - (to.y - row) : row);
    out[i] = kept ? spectra[source * from.x + column] : float2{};
}

// The sizes of a mixing of channels. Its weights are [side, stored.y, stored.x, input, output].
struct Modes {
    unsigned batch, inputs, outputs, sides;
    Extent spectrum, stored, kept;

    // Where a kept mode lies in spectrum `index`.
    INLINE unsigned at(unsigned index, unsigned side, unsigned row, unsigned column) const {
        return (index * spectrum.y + side * (spectrum.y - kept.y) + row) * spectrum.x + column;
    }
};

// Writes the kept modes only. Threads are ordered so that neighbours read the same matrix.
KERNEL mix(const float2 *spectra, const float2 *weight, float2 *out, Modes m, int adjoint, unsigned count) {
    unsigned side = thread_index(), from = adjoint ? m.outputs : m.inputs, to = adjoint ? m.inputs : m.outputs;
    if (side >= count) return;
    unsigned o = take(side, to), sample = take(side, m.batch), column = take(side, m.kept.x), row = take(side, m.kept.y);
    weight += ((side * m.stored.y + row) * m.stored.x + column) * from * to;
    float2 sum{};
#pragma unroll 8
    for (unsigned c = 0; c < from; c++) {
        float2 w = weight[adjoint ? o * from + c : c * to + o];
        add_product(sum, spectra[m.at(sample * from + c, side, row, column)], w, adjoint ? -1.0f : 1.0f);
    }
    out[m.at(sample * to + o, side, row, column)] = sum;
}

KERNEL mix_gradient(const float2 *spectra, const float2 *grad, float2 *out, Modes m, unsigned count) {
    unsigned index = thread_index(), side = index;
    if (index >= count) return;
    unsigned o = take(side, m.outputs), c = take(side, m.inputs);
    unsigned column = take(side, m.stored.x), row = take(side, m.stored.y);
    float2 sum{};
    for (unsigned sample = 0; row < m.kept.y && column < m.kept.x && sample < m.batch; sample++) {
        float2 x = spectra[m.at(sample * m.inputs + c, side, row, column)];
        add_product(sum, grad[m.at(sample * m.outputs + o, side, row, column)], x, -1.0f);
    }
    out[index] = sum;
}
