static_assert(SHARED_BYTES == 0 || sizeof(Tiles) == SHARED_BYTES);

// Finds one of the thread's cells, and tells whether it is in the array.
__device__ __forceinline__ bool locate(const Grid& grid, const Index* corner, int number, Cell& cell, Index& position) {
    const int thread = threadIdx.x;
    cell.local[0] = 0;
    cell.local[1] = RANK == 1 ? 0 : thread / TILE_X * CELLS + number;
    cell.local[2] = RANK == 1 ? thread + number * THREADS : thread % TILE_X;
    bool inside = true;
    position = 0;
    for (int axis = 0; axis < 3; ++axis) {
        cell.global[axis] = axis < 3 - RANK ? 0 : corner[axis] + cell.local[axis];
        inside &= axis < 3 - RANK || cell.global[axis] < Index(grid.shape[axis]);
        position = position * Index(grid.shape[axis]) + cell.global[axis];
    }
    return inside;
}

// An INNER tile lies in the array with all of its halo. It needs no tests of bounds, and with no branches between them,
// a thread's cells can share their reads of shared memory.
template <bool INNER>
__device__ __forceinline__ void compute(const Params& p, Tiles& tiles, const Index* corner) {
    Cell cell;
    Index position;
    Inputs<1> in[CELLS];
#pragma unroll
    for (int number = 0; number < CELLS; ++number) {
        if (locate(p.grid, corner, number, cell, position) || INNER) in[number] = load<1>(p, position);
    }
$FILLS
    __syncthreads();

    «Faults faults(p.log);»
#pragma unroll
    for (int number = 0; number < CELLS; ++number) {
        if (locate(p.grid, corner, number, cell, position) || INNER) {
            const Result result = evaluate(p, in[number], 0, tiles, cell«, faults, position»);
            store<1>(p, position, &result);
        }
    }
    «faults.report(p.log);»
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    extern __shared__ Tiles shared[];
    __builtin_assume(threadIdx.x < THREADS);
    Index z = blockIdx.x;
    const Index x = p.tiles_x.split(z), y = p.tiles_y.split(z);
    const Index corner[3] = {z, y * TILE_Y, x * TILE_X};
    const usize* shape = p.grid.shape;
    if (corner[1] + 1 > REACH_Y && corner[1] + TILE_Y + REACH_Y <= shape[1] &&
        corner[2] + 1 > REACH_X && corner[2] + TILE_X + REACH_X <= shape[2]) {
        compute<true>(p, shared[0], corner);
    } else {
        compute<false>(p, shared[0], corner);
    }
}
