// Fourier transforms of any length, of several lines at once, by one block in shared memory.
//
// This is Stockham's self-sorting algorithm. Its first pass reads through `load(line, i)` and its
// last writes through `store(line, i, z)`, so a kernel fuses its own work into both ends.

typedef REAL real;

struct alignas(2 * sizeof(real)) Complex {
    real re, im;
};

#define INLINE __device__ __forceinline__

INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE Complex operator*(Complex a, real s) { return {a.re * s, a.im * s}; }
INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
INLINE Complex conj(Complex a) { return {a.re, -a.im}; }

enum Direction { FORWARD, INVERSE };

template <Direction D> INLINE Complex oriented(Complex root) { return D == FORWARD ? root : conj(root); }

// The radix of the next pass when a factor n remains: powers of two in even shares of at most 16,
// then the odd primes.
__device__ constexpr int radix(int n) {
    int bits = 0;
    while (n % (2 << bits) == 0) bits++;
    if (bits > 0) {
        int shares = (bits + 3) / 4;
        return 1 << (bits + shares - 1) / shares;
    }
    for (int p = 3; p * p <= n; p += 2)
        if (n % p == 0) return p;
    return n;
}

__device__ constexpr int passes(int n) { return radix(n) == n ? 1 : 1 + passes(n / radix(n)); }

// z times exp(∓2πi m/16), for a constant m in 0..8.
template <Direction D> INLINE Complex turned(Complex z, int m) {
    constexpr real c = 0.92387953251128676, s = 0.38268343236508977, h = 0.70710678118654752;
    if (m >= 4) z = D == FORWARD ? Complex{z.im, -z.re} : Complex{-z.im, z.re};
    if (m % 4 == 0) return z;
    return z * oriented<D>(m % 4 == 1 ? Complex{c, -s} : m % 4 == 2 ? Complex{h, -h} : Complex{s, -c});
}

// The transform of R values in registers, for R a power of two up to 16.
template <int R, Direction D> INLINE void butterfly(Complex (&v)[R]) {
    if constexpr (R > 1) {
        Complex even[R / 2], odd[R / 2];
#pragma unroll
        for (int r = 0; r < R / 2; r++) even[r] = v[2 * r], odd[r] = v[2 * r + 1];
        butterfly<R / 2, D>(even);
        butterfly<R / 2, D>(odd);
#pragma unroll
        for (int r = 0; r < R / 2; r++) {
            Complex t = turned<D>(odd[r], r * 16 / R);
            v[r] = even[r] + t, v[r + R / 2] = even[r] - t;
        }
    }
}

// LINES lines of N values in shared memory. If ACROSS, neighbouring threads take neighbouring
// lines, and otherwise neighbouring values; choose the one that is contiguous in global memory.
template <int N_, int LINES_, int THREADS_, bool ACROSS> struct Tile {
    static constexpr int N = N_, LINES = LINES_, THREADS = THREADS_;
    // A gap after every few values spreads the first pass's writes over the memory banks.
    static constexpr int GAP = ACROSS && radix(N) == 8 ? 8 : 16;
    static constexpr int PITCH = N + N / GAP;

    Complex *values;

    INLINE Complex &operator()(unsigned line, unsigned i) const {
        return values[ACROSS ? (i + i / GAP) * LINES + line : line * PITCH + i + i / GAP];
    }

    // Shares out work(line, j) for every line and j < COUNT.
    template <int COUNT, class Work> static INLINE void each(Work work) {
        for (unsigned t = threadIdx.x; t < LINES * COUNT; t += THREADS)
            ACROSS ? work(t % LINES, t / LINES) : work(t / COUNT, t % COUNT);
    }
};

// Merges transforms of length DONE into ones of length DONE · R. roots[m] = exp(−2πi m/N).
template <class T, Direction D, int DONE, int R, class Load, class Store>
INLINE void pass(Load load, Store store, const Complex *roots) {
    constexpr int SPAN = T::N / R, STEP = SPAN / DONE;
    if constexpr (R % 2 == 0) {
        T::template each<SPAN>([&](unsigned line, unsigned j) {
            unsigned k = j % DONE;
            Complex v[R];
#pragma unroll
            for (int r = 0; r < R; r++) v[r] = load(line, j + r * SPAN);
            if constexpr (DONE > 1) {
                Complex power[R];
                power[1] = oriented<D>(roots[k * STEP]);
#pragma unroll
                for (int r = 2; r < R; r++) power[r] = power[r / 2] * power[r - r / 2];
#pragma unroll
                for (int r = 1; r < R; r++) v[r] = v[r] * power[r];
            }
            butterfly<R, D>(v);
#pragma unroll
            for (int r = 0; r < R; r++) store(line, (j - k) * R + k + r * DONE, v[r]);
        });
    } else {
        // An odd prime may be too large for registers, so each output is a plain sum.
        T::template each<T::N>([&](unsigned line, unsigned i) {
            unsigned j = i / (DONE * R) * DONE + i % DONE, turn = i % (DONE * R) * STEP;
            Complex sum = load(line, j);
            for (unsigned r = 1; r < R; r++)
                sum = sum + load(line, j + r * SPAN) * oriented<D>(roots[r * turn % T::N]);
            store(line, i, sum);
        });
    }
}

// The unnormalised transform of every line. The passes write to `first` and `second` in turn, so
// `load` may read `second`, and `store` may write the tile whose turn it is.
template <Direction D, int DONE = 1, class T, class Load, class Store>
INLINE void transform(Load load, Store store, T first, T second, const Complex *roots) {
    constexpr int R = radix(T::N / DONE);
    if constexpr (DONE * R == T::N) {
        pass<T, D, DONE, R>(load, store, roots);
    } else {
        pass<T, D, DONE, R>(load, [&](unsigned line, unsigned i, Complex z) { first(line, i) = z; }, roots);
        __syncthreads();
        transform<D, DONE * R>(first, store, second, first, roots);
    }
}

// The two tiles of a block. After transform(.., first, second, ..), `result` is the one that
// `store` may write, and a transform that loads from it takes (spare, result).
template <class T> struct Tiles {
    T first, second, result, spare;

    INLINE Tiles(Complex *shared) : first{shared}, second{shared + T::LINES * T::PITCH} {
        constexpr bool odd = passes(T::N) % 2 == 1;
        result = odd ? first : second, spare = odd ? second : first;
    }
};
