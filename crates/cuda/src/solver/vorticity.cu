// RK4 for ∂ω/∂t = Lω − u·∇ω + f, in two kernels a stage.
//
// With w = u + iv and κ = kx + i ky, ŵ = κ ω̂ / |κ|². The advection follows from s = w²:
//     −(u·∇ω)^(k) = g ŝ(k) + conj(g ŝ(−k)),    g = −i conj(κ)² / 4.
// `rows` turns w into s. `columns` turns s into the next stage's ω̂, and that into its w.
//
// The host defines REAL, NY, NX, ROWS, ROW_THREADS, PAIRS and COLUMN_THREADS.

constexpr int MAX_Y = (NY - 1) / 3, MAX_X = (NX - 1) / 3;
constexpr int COLUMNS = MAX_X + 1, COLUMN_LEN = 2 * MAX_Y + 1, MODES = COLUMNS * COLUMN_LEN;

// Each field divides its own steps, so the host can queue substeps without knowing their lengths.
struct Clock {
    double remaining;    // of the step under way
    double h;            // the substep under way, or 0 if the field is idle
    unsigned steps;      // to be taken
    unsigned started;    // steps whose last substep has begun
    unsigned step;       // the one to which the substep belongs
    unsigned substeps;   // taken within it
    unsigned frequency;  // the bits of max(|u| kx + |v| ky), as a float
    unsigned failed;
};

struct Problem {
    Complex *state, *probe, *sum;  // [field][mx][my]
    Complex *mixed;                // [field][mx][2][y]: the line of +mx, and the conjugate of that of −mx
    Complex *roots;                // those of NY, then those of NX
    const Complex *symbol;         // [mx][my]
    const int *slots;              // [mx][my]: the mode's place among the forced ones, or −1
    const Complex *forcing;        // [step][field][slot]
    Clock *clocks;
    double ky_unit, kx_unit, dt, stiffness, stable_radius;
    unsigned max_substeps, fields, forced, integrating_factor;
};

extern __shared__ Complex shared[];

INLINE bool has_work(const Clock &clock) { return clock.started < clock.steps && !clock.failed; }

extern "C" __global__ void fill_roots(Problem p) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= NY + NX) return;
    double half_turns = i < NY ? 2.0 * i / NY : 2.0 * (i - NY) / NX;
    p.roots[i] = {real(cospi(half_turns)), real(-sinpi(half_turns))};
}

// Chooses each field's substep from the frequency that the first stage measured.
extern "C" __global__ void tick(Problem p) {
    unsigned field = blockIdx.x * blockDim.x + threadIdx.x;
    if (field >= p.fields) return;
    Clock clock = p.clocks[field];
    clock.h = 0;
    if (has_work(clock)) {
        if (clock.substeps == 0) clock.remaining = p.dt;
        double frequency = __uint_as_float(clock.frequency) + p.stiffness;
        double substeps = floor(clock.remaining * frequency / p.stable_radius) + 1;
        if (substeps <= p.max_substeps - clock.substeps) {
            clock.h = clock.remaining / substeps;
            clock.remaining -= clock.h;
            clock.step = clock.started;
            clock.substeps++;
            if (substeps <= 1) clock.started++, clock.substeps = 0;
        } else {
            clock.failed = 1;
        }
    }
    clock.frequency = 0;
    p.clocks[field] = clock;
}

// A block squares ROWS rows of one field.
extern "C" __global__ void __launch_bounds__(ROW_THREADS) rows(Problem p, int stage) {
    constexpr int BLOCKS = (NY + ROWS - 1) / ROWS;
    unsigned field = blockIdx.x / BLOCKS, top = blockIdx.x % BLOCKS * ROWS;
    Clock &clock = p.clocks[field];
    if (stage == 0 ? !has_work(clock) : clock.h == 0) return;

    Complex *mixed = p.mixed + size_t(field) * 2 * COLUMNS * NY + top;
    auto outside = [&](unsigned row) { return NY % ROWS != 0 && top + row >= NY; };
    auto load = [&](unsigned row, unsigned x) {
        if (outside(row) || (x > MAX_X && x < NX - MAX_X)) return Complex{};
        Complex z = mixed[(x <= MAX_X ? 2 * x : 2 * (NX - x) + 1) * NY + row];
        return x <= MAX_X ? z : conj(z);
    };
    auto store = [&](unsigned row, unsigned x, Complex z) {
        if (outside(row)) return;
        if (x <= MAX_X) mixed[2 * x * NY + row] = z;
        if (x == 0) mixed[NY + row] = conj(z);
        if (x >= NX - MAX_X) mixed[(2 * (NX - x) + 1) * NY + row] = conj(z);
    };

    Tiles<Tile<NX, ROWS, ROW_THREADS, true>> tiles(shared);
    real kx = MAX_X * p.kx_unit, ky = MAX_Y * p.ky_unit;
    // Non-negative floats sort like their bits, with NaN last.
    unsigned fastest = 0;
    auto square = [&](unsigned row, unsigned x, Complex w) {
        fastest = max(fastest, __float_as_uint(fabs(w.re) * kx + fabs(w.im) * ky));
        tiles.result(row, x) = w * w;
    };
    transform<INVERSE>(load, square, tiles.first, tiles.second, p.roots + NY);
    __syncthreads();
    transform<FORWARD>(tiles.result, store, tiles.spare, tiles.result, p.roots + NY);

    if (stage == 0) {
        for (int offset = 16; offset > 0; offset /= 2)
            fastest = max(fastest, __shfl_xor_sync(~0u, fastest, offset));
        if (threadIdx.x % 32 == 0) atomicMax(&clock.frequency, fastest);
    }
}

// exp(z) − 1, which keeps the digits of a small z.
INLINE Complex exp_minus_one(Complex z) {
    real growth = expm1(z.re), sine = sin(z.im / 2), cosine = cos(z.im / 2);
    real chord = 2 * sine * (1 + growth);
    return {growth - chord * sine, chord * cosine};
}

// One mode's share of an RK4 stage, given its N + f. Returns the amplitude that the next stage starts from.
// An integrating factor leaves L out of the slopes. Instead, all that has been gathered is carried
// over half a step, by exp(Lh/2), after the first slope and after the third.
INLINE Complex update(const Problem &p, size_t at, Complex symbol, Complex slope, int stage, real h) {
    Complex u = p.state[at];
    if (!p.integrating_factor) slope = slope + symbol * (stage == 0 ? u : p.probe[at]);
    if (stage == 3) return p.state[at] = u + (p.sum[at] + slope) * (h / 6);
    Complex sum = stage == 0 ? slope : p.sum[at] + slope * real(2);
    Complex probe = u + slope * (stage == 2 ? h : h / 2);
    if (p.integrating_factor && stage != 1) {
        Complex factor = exp_minus_one(symbol * (h / 2));
        p.state[at] = u + factor * u, sum = sum + factor * sum, probe = probe + factor * probe;
    }
    p.sum[at] = sum;
    if (!p.integrating_factor) p.probe[at] = probe;
    return probe;
}

// A block takes the lines ±mx for PAIRS values of mx. Stage −1 only spreads the w of the state.
extern "C" __global__ void __launch_bounds__(COLUMN_THREADS) columns(Problem p, int stage) {
    constexpr int BLOCKS = (COLUMNS + PAIRS - 1) / PAIRS;
    unsigned field = blockIdx.x / BLOCKS, left = blockIdx.x % BLOCKS * PAIRS;
    double h = p.clocks[field].h;
    if (stage >= 0 && h == 0) return;

    Complex *mixed = p.mixed + (size_t(field) * COLUMNS + left) * 2 * NY;
    auto inside = [&](unsigned line) { return left + line / 2 < COLUMNS; };
    Tiles<Tile<NY, 2 * PAIRS, COLUMN_THREADS, false>> tiles(shared);
    auto lines = tiles.result;
    if (stage >= 0) {
        auto load = [&](unsigned line, unsigned y) { return inside(line) ? mixed[line * NY + y] : Complex{}; };
        auto keep = [&](unsigned line, unsigned i, Complex z) { lines(line, i) = z; };
        transform<FORWARD>(load, keep, tiles.first, tiles.second, p.roots);
        __syncthreads();
    }

    const Complex *forcing = p.forcing + (size_t(p.clocks[field].step) * p.fields + field) * p.forced;
    for (unsigned t = threadIdx.x; t < PAIRS * COLUMN_LEN; t += COLUMN_THREADS) {
        unsigned pair = t / COLUMN_LEN, mode = left * COLUMN_LEN + t;
        if (mode >= MODES) break;
        int row = t % COLUMN_LEN, my = row <= MAX_Y ? row : row - COLUMN_LEN, i = my < 0 ? my + NY : my;
        real kx = (left + pair) * real(p.kx_unit), ky = my * real(p.ky_unit);
        Complex &plus = lines(2 * pair, i), &minus = lines(2 * pair + 1, i);

        size_t at = size_t(field) * MODES + mode;
        Complex omega;
        if (stage >= 0) {
            Complex g = Complex{2 * kx * ky, kx * kx - ky * ky} * real(-0.25 / NY / NX);
            Complex source = g * plus + conj(g) * minus;
            int slot = p.slots[mode];
            if (slot >= 0) source = source + forcing[slot];
            omega = update(p, at, p.symbol[mode], source, stage, h);
        } else {
            omega = p.state[at];
        }
        Complex gain = Complex{kx, ky} * (mode == 0 ? 0 : 1 / (kx * kx + ky * ky));
        plus = gain * omega, minus = Complex{-gain.re, gain.im} * omega;
    }
    __syncthreads();

    auto dealiased = [&](unsigned line, unsigned i) {
        return inside(line) && (i <= MAX_Y || i >= NY - MAX_Y) ? lines(line, i) : Complex{};
    };
    auto store = [&](unsigned line, unsigned y, Complex z) {
        if (inside(line)) mixed[line * NY + y] = z;
    };
    transform<INVERSE>(dealiased, store, tiles.spare, tiles.result, p.roots);
}
