constexpr int HEIGHT = THREADS / 32 * ROWS, BREADTH = 32 * COLUMNS;

__device__ __forceinline__ Folded fold(Folded folded, X x, Y y«, Faults& faults, u64 position») {
    «Fault fault = faults.begin(position);»
    folded = $FOLD;
    «fault.blame(1);»
    «faults.keep(fault, position);»
    return folded;
}

// A thread's share of DEPTH elements from each of COUNT rows. Past the last row, that row stands in.
template <typename T, int COUNT>
struct Slab {
    static constexpr int ITEMS = (COUNT * DEPTH + THREADS - 1) / THREADS;
    T held[ITEMS];

    __device__ static int row(int item) { return (threadIdx.x + item * THREADS) / DEPTH; }
    __device__ static int column() { return threadIdx.x % DEPTH; }

    __device__ __forceinline__ void fetch(const View<T, 2>& rows, Index first, usize start) {
        const isize along = isize(min(start + column(), rows.shape[1] - 1)) * rows.stride[1];
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            const Index index = min(first + row(item), Index(rows.shape[0]) - 1);
            if (row(item) < COUNT) held[item] = rows.data[isize(index) * rows.stride[0] + along];
        }
    }

    __device__ __forceinline__ void deposit(T* tile, int row_stride, int column_stride) const {
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            if (row(item) < COUNT) tile[row(item) * row_stride + column() * column_stride] = held[item];
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    // A warp reads one x at a time, and neighbouring ys. The padding keeps the deposits of ys off each other's banks.
    constexpr int PITCH = BREADTH + 2;
    __shared__ __align__(16) X xs[2][HEIGHT * DEPTH];
    __shared__ __align__(16) Y ys[2][DEPTH * PITCH];

    const Index height = Index($X.shape[0]), width = Index($Y.shape[0]);
    const usize length = $X.shape[1];
    Index left = blockIdx.x;
    const Index top = p.row_tiles.split(left) * HEIGHT;
    left *= BREADTH;
    const int own_row = threadIdx.x / 32 * ROWS, own_column = threadIdx.x % 32;
    «Faults faults(p.log);»

    Folded folded[ROWS][COLUMNS];
#pragma unroll
    for (int n = 0; n < ROWS * COLUMNS; ++n) folded[n / COLUMNS][n % COLUMNS] = $INITIAL;

    const auto advance = [&](int stage, int k) {
        Y y[COLUMNS];
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j) y[j] = ys[stage][k * PITCH + own_column + 32 * j];
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            const X x = xs[stage][(own_row + i) * DEPTH + k];
#pragma unroll
            for (int j = 0; j < COLUMNS; ++j) {
                «const u64 position = min(top + own_row + i, height - 1) * width + min(left + own_column + 32 * j, width - 1);»
                folded[i][j] = fold(folded[i][j], x, y[j]«, faults, position»);
            }
        }
    };

    Slab<X, HEIGHT> next_x;
    Slab<Y, BREADTH> next_y;
    if (length > 0) next_x.fetch($X, top, 0), next_y.fetch($Y, left, 0);
    int stage = 0;
#pragma unroll 1
    for (usize start = 0; start < length; start += DEPTH, stage ^= 1) {
        next_x.deposit(xs[stage], DEPTH, 1);
        next_y.deposit(ys[stage], 1, PITCH);
        __syncthreads();
        if (start + DEPTH < length) next_x.fetch($X, top, start + DEPTH), next_y.fetch($Y, left, start + DEPTH);
        if (start + DEPTH <= length) {
#pragma unroll UNROLL
            for (int k = 0; k < DEPTH; ++k) advance(stage, k);
        } else {
#pragma unroll 1
            for (int k = 0; k < int(length - start); ++k) advance(stage, k);
        }
    }

#pragma unroll
    for (int n = 0; n < ROWS * COLUMNS; ++n) {
        const Index row = top + own_row + n / COLUMNS, column = left + own_column + 32 * (n % COLUMNS);
        if (row < height && column < width) {
            const Index position = row * width + column;
            const Result result = evaluate(p, load<1>(p, position), 0, folded[n / COLUMNS][n % COLUMNS]«, faults, position»);
            store<1>(p, position, &result);
        }
    }
    «faults.report(p.log);»
}
