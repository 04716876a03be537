// Each row of the tile belongs to ACROSS lanes of one warp. Lanes n and n ^ 1 share their rows, and lanes n and n ^ 2
// share their columns. A wide read of shared memory takes half as many cycles when lanes pair up like that.
constexpr int ACROSS = 16, DOWN = THREADS / ACROSS, HEIGHT = DOWN * ROWS, BREADTH = ACROSS * COLUMNS;

// The pairs that one thread folds. They lie DOWN rows and ACROSS columns apart in the tile.
struct Pairs {
    Index item, top, left, height, width;
    int first_row, first_column;
    Folded folded[ROWS][COLUMNS];

    __device__ Index row(int i) const { return top + first_row + i * DOWN; }
    __device__ Index column(int j) const { return left + first_column + j * ACROSS; }
    __device__ Index position(Index row, Index column) const { return (item * height + row) * width + column; }
};

// DEPTH elements of each of the tile's rows, from both matrices.
struct Stage {
    alignas(16) X xs[HEIGHT * PITCH];
    alignas(16) Y ys[BREADTH * PITCH];
};
static_assert(2 * sizeof(Stage) == SHARED_BYTES);

__device__ __forceinline__ Folded fold(Folded folded, X x, Y y«, Faults& faults, u64 position») {
    «Fault fault = faults.begin(position);»
    folded = $FOLD;
    «fault.blame(1);»
    «faults.keep(fault, position);»
    return folded;
}

// Folds in V elements of a stage, from element k on.
template <int V>
__device__ __forceinline__ void advance(Pairs& own, const Stage& stage, int k«, Faults& faults») {
    Pack<Y, V> y[COLUMNS];
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j) y[j] = *(const Pack<Y, V>*)(stage.ys + (own.first_column + j * ACROSS) * PITCH + k);
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
        const Pack<X, V> x = *(const Pack<X, V>*)(stage.xs + (own.first_row + i * DOWN) * PITCH + k);
#pragma unroll
        for (int n = 0; n < V * COLUMNS; ++n) {
            const int element = n / COLUMNS, j = n % COLUMNS;
            «const u64 position = own.position(min(own.row(i), own.height - 1), min(own.column(j), own.width - 1));»
            own.folded[i][j] = fold(own.folded[i][j], x.at[element], y[j].at[element]«, faults, position»);
        }
    }
}

// Folds the whole of the tile that starts at a row and a column of one item. One stage is filled while the other is read.
__device__ __forceinline__ Pairs fold_tile(const Params& p, Index item, Index top, Index left«, Faults& faults») {
    extern __shared__ Stage stages[];
    const int thread = threadIdx.x;
    Pairs own = {item, top, left, Index($X.shape[0]), Index($Y.shape[0]), thread / 32 * 2 + thread / 2 % 2, thread % 32 / 4 * 2 + thread % 2};
#pragma unroll
    for (int n = 0; n < ROWS * COLUMNS; ++n) own.folded[n / COLUMNS][n % COLUMNS] = $INITIAL;

    View<X, 2> xs = $X;
    View<Y, 2> ys = $Y;
#pragma unroll
    for (int axis = BATCH_RANK - 1; axis >= 0; --axis) {
        const isize along = p.batch[axis].length.split(item);
        xs.data += along * p.batch[axis].x_stride, ys.data += along * p.batch[axis].y_stride;
    }
    const usize length = xs.shape[1];
    Slab<X, HEIGHT, X_IS_TURNED> next_x;
    Slab<Y, BREADTH, Y_IS_TURNED> next_y;
    const auto fetch = [&](Stage& stage, usize start) {
        if (start < length) next_x.begin(stage.xs, xs, top, start), next_y.begin(stage.ys, ys, left, start);
    };
    fetch(stages[0], 0);
    int current = 0;
#pragma unroll 1
    for (usize start = 0; start < length; start += DEPTH, current ^= 1) {
        Stage& stage = stages[current];
        next_x.finish(stage.xs), next_y.finish(stage.ys);
        __syncthreads();
        fetch(stages[current ^ 1], start + DEPTH);
        if (start + DEPTH <= length) {
#pragma unroll UNROLL
            for (int k = 0; k < DEPTH; k += PACK) advance<PACK>(own, stage, k«, faults»);
        } else {
#pragma unroll 1
            for (int k = 0; k < int(length - start); ++k) advance<1>(own, stage, k«, faults»);
        }
    }
    return own;
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    Index rest = blockIdx.x;
    const Index down = p.row_tiles.split(rest), across = BATCH_RANK ? p.column_tiles.split(rest) : rest;
    «Faults faults(p.log);»
    const Pairs own = fold_tile(p, BATCH_RANK ? rest : 0, down * HEIGHT, across * BREADTH«, faults»);
#pragma unroll
    for (int n = 0; n < ROWS * COLUMNS; ++n) {
        const int i = n / COLUMNS, j = n % COLUMNS;
        if (own.row(i) < own.height && own.column(j) < own.width) {
            const Index position = own.position(own.row(i), own.column(j));
            const Result result = evaluate(p, load<1>(p, position), 0, own.folded[i][j]«, faults, position»);
            store<1>(p, position, &result);
        }
    }
    «faults.report(p.log);»
}
