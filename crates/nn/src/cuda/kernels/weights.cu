// Work on arrays as small as a layer's weights, in single precision.

// The weights of a convolution's adjoint: the window mirrored and the channels exchanged.
KERNEL mirror(const float *weight, float *out, unsigned inputs, unsigned outputs, unsigned count) {
    unsigned i = thread_index(), size = inputs * outputs, within = i % size;
    if (i < count) out[i] = weight[count - size - (i - within) + within % inputs * outputs + within / inputs];
}

// The strides of a matrix.
struct Strides {
    unsigned row, column;
};

// left · right + bias. The rows of `left` from `rows` on are taken as ones, which sums `right`.
// The grid is [row, columns / 32], and the threads of a block are [column, share of the depth].
KERNEL dense(const float *left, Strides l, const float *right, Strides r, const float *bias, float *out,
             unsigned rows, unsigned depth, unsigned columns) {
    __shared__ float sums[32][32];
    unsigned row = blockIdx.x, column = blockIdx.y * 32 + threadIdx.x;
    float sum = bias && threadIdx.y == 0 && column < columns ? bias[column] : 0.0f;
    if (column < columns) {
#pragma unroll 8
        for (unsigned k = threadIdx.y; k < depth; k += blockDim.y)
            sum += (row < rows ? left[row * l.row + k * l.column] : 1.0f) * right[k * r.row + column * r.column];
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || column >= columns) return;
    for (unsigned share = 1; share < blockDim.y; share++) sum += sums[share][threadIdx.x];
    out[row * columns + column] = sum;
}
