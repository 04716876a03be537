static_assert(sizeof(Tiles) == SHARED_BYTES);

extern "C" __global__ void __launch_bounds__(THREADS, THREADS <= 256 ? 2 : 1) $ENTRY0(const __grid_constant__ Params p) {
    extern __shared__ Tiles shared[];
    __builtin_assume(threadIdx.x < THREADS);
    Tiles& tiles = shared[0];
    Index rest = blockIdx.x;
    const Index x = p.tiles_x.split(rest), y = p.tiles_y.split(rest), chunk = HAS_ITEMS ? p.tiles_z.split(rest) : rest;
    const Index corner[4] = {chunk * Index(p.planes), y * TILE_Y, x * TILE_X, HAS_ITEMS ? rest : 0};
    const Index height = Index(p.grid.shape[1]), width = Index(p.grid.shape[2]);
    const int planes = int(min(Index(p.planes), Index(p.grid.shape[0]) - corner[0]));
    // Finds one of the thread's cells in a plane, and tells whether it is in the array.
    const auto locate = [&](int z, int number, Cell& cell) {
        const bool is_in_tile = place_in_tile(number, cell.local[1], cell.local[2]);
        cell.local[0] = z;
        for (int axis = 0; axis < 3; ++axis) cell.global[axis] = corner[axis] + cell.local[axis];
        return is_in_tile && cell.global[1] < height && cell.global[2] < width;
    };
    «Faults faults(p.log);»

$PRIMES
#pragma unroll 1
    for (int z = 0; z < planes; ++z) {
$DEPOSITS
        __syncthreads();
        // The next plane is on its way while this one is computed.
$FETCHES
        Cell cell;
        locate(z, 0, cell);
        const Index plane = corner[3] * Index(p.grid.shape[0]) + cell.global[0];
        const Index first = (plane * height + cell.global[1]) * width + cell.global[2], step = DOWN ? width : THREADS;
        Inputs<1> in[CELLS];
#pragma unroll
        for (int number = 0; number < CELLS; ++number) {
            if (locate(z, number, cell)) in[number] = load<1>(p, first + number * step);
        }
#pragma unroll
        for (int number = 0; number < CELLS; ++number) {
            if (!locate(z, number, cell)) break;
            const Result result = evaluate(p, in[number], 0, tiles, cell«, faults, first + number * step»);
            store<1>(p, first + number * step, &result);
        }
    }
    «faults.report(p.log);»
}
