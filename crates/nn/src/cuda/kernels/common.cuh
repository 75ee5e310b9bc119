// What every kernel shares. Arrays start on a multiple of 16 bytes and hold fewer than 2³¹ values.

#define INLINE __device__ __forceinline__
#define KERNEL extern "C" __global__ void
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// WIDTH neighbouring values, which one instruction loads or stores.
#ifdef WIDTH
struct alignas(4 * WIDTH) Pack {
    float values[WIDTH];

    INLINE float &operator[](int i) { return values[i]; }
};
#endif

INLINE unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

INLINE float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

INLINE float silu_value(float x) { return x * sigmoid(x); }

INLINE float silu_slope(float x) {
    float s = sigmoid(x);
    return s * (1.0f + x * (1.0f - s));
}

// Takes the fastest axis, of `size`, off a flat index.
INLINE unsigned take(unsigned &index, unsigned size) {
    unsigned taken = index % size;
    index /= size;
    return taken;
}

struct Add {
    static constexpr float NEUTRAL = 0.0f;
    INLINE float operator()(float a, float b) const { return a + b; }
};

struct Max {
    static constexpr float NEUTRAL = -3.4028234e38f;
    INLINE float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Combines the values of a warp in a fixed order, for every thread.
template <class Combine> INLINE float warp_reduce(float x, Combine combine) {
    UNROLLED(i, 5) x = combine(x, __shfl_xor_sync(~0u, x, 1 << i));
    return x;
}

// The same for a block of whole warps.
template <class Combine> INLINE float block_reduce(float x, Combine combine) {
    __shared__ float warps[32];
    x = warp_reduce(x, combine);
    __syncthreads();
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = x;
    __syncthreads();
    return warp_reduce(threadIdx.x % 32 < blockDim.x / 32 ? warps[threadIdx.x % 32] : Combine::NEUTRAL, combine);
}
