static_assert(SHARED_BYTES == 0 || sizeof(Tiles) == SHARED_BYTES);

// Finds the first cell of one of the thread's packs, and tells whether the pack is to be computed.
template <bool INNER>
__device__ __forceinline__ bool locate(const Grid& grid, const Index* corner, int number, Cell& cell, Index& position) {
    cell.local[0] = 0;
    bool inside = true;
    const bool is_in_tile = place_in_tile(number, cell.local[1], cell.local[2]);
    position = cell.item = corner[3];
    for (int axis = 0; axis < 3; ++axis) {
        cell.global[axis] = axis < 3 - AXES ? 0 : corner[axis] + cell.local[axis];
        inside &= axis < 3 - AXES || cell.global[axis] < Index(grid.shape[axis]);
        position = position * Index(grid.shape[axis]) + cell.global[axis];
    }
    return is_in_tile && (INNER || inside);
}

// An INNER tile lies in the array with all of its halo. It needs no tests of bounds, and with no branches between them,
// a thread's cells can share their reads of shared memory. If lanes move each other's packs, as SPREADS says, then a
// lane whose pack is outside the array reads the tile's first one instead.
template <bool INNER>
__device__ __forceinline__ void compute(const Params& p, Tiles& tiles, const Index* corner) {
    Cell cell;
    Index position;
    Inputs<WIDTH> in[CELLS];
#pragma unroll
    for (int number = 0; number < CELLS; ++number) {
        const bool inside = locate<INNER>(p.grid, corner, number, cell, position);
        if (SPREADS && !inside) position = (corner[0] * Index(p.grid.shape[1]) + corner[1]) * Index(p.grid.shape[2]) + corner[2];
        if (SPREADS || inside) in[number] = load<WIDTH, true>(p, position);
    }
$FILLS
    __syncthreads();
    if constexpr (!INNER && SHARED_BYTES > 0) {
$GHOSTS
        __syncthreads();
    }

    «Faults faults(p.log);»
#pragma unroll
    for (int number = 0; number < CELLS; ++number) {
        const bool inside = locate<INNER>(p.grid, corner, number, cell, position);
        if (!SPREADS && !inside) continue;
        settle(in[number]);
        Result results[WIDTH] = {};
#pragma unroll
        for (int element = 0; element < WIDTH; ++element, ++cell.local[2], ++cell.global[2]) {
            if (inside) results[element] = evaluate(p, in[number], element, tiles, cell«, faults, position + element»);
        }
        store<WIDTH, true>(p, position, results, inside);
    }
    «faults.report(p.log);»
}

// Left to itself, ptxas spills a few registers of a tile that spans whole rows or whole columns, to fit one more block.
// `__launch_bounds__` takes 0 to mean that no number of blocks is stated.
constexpr int LEAST_BLOCKS = DOWN == 0 || (DOWN > 1 && DOWN == TILE_Y) ? 512 / THREADS : 0;

extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) $ENTRY0(const __grid_constant__ Params p) {
    extern __shared__ Tiles shared[];
    __builtin_assume(threadIdx.x < THREADS);
    Index rest = blockIdx.x;
    const Index x = p.tiles_x.split(rest), y = p.tiles_y.split(rest), z = HAS_ITEMS ? p.tiles_z.split(rest) : rest;
    const Index corner[4] = {z, y * TILE_Y, x * TILE_X, HAS_ITEMS ? rest : 0};
    const usize* shape = p.grid.shape;
    if (corner[1] + 1 > REACH_Y && corner[1] + TILE_Y + REACH_Y <= shape[1] &&
        corner[2] + 1 > REACH_X && corner[2] + TILE_X + REACH_X <= shape[2]) {
        compute<true>(p, shared[0], corner);
    } else {
        compute<false>(p, shared[0], corner);
    }
}
