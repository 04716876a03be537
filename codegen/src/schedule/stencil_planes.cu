static_assert(sizeof(Tiles) == SHARED_BYTES);

extern "C" __global__ void __launch_bounds__(THREADS, THREADS <= 256 ? 2 : 1) $ENTRY0(const __grid_constant__ Params p) {
    extern __shared__ Tiles shared[];
    __builtin_assume(threadIdx.x < THREADS);
    Tiles& tiles = shared[0];
    Index chunk = blockIdx.x;
    const Index x = p.tiles_x.split(chunk), y = p.tiles_y.split(chunk);
    const Index corner[3] = {chunk * Index(p.planes), y * TILE_Y, x * TILE_X};
    const Index height = Index(p.grid.shape[1]), width = Index(p.grid.shape[2]);
    const int planes = int(min(Index(p.planes), Index(p.grid.shape[0]) - corner[0]));
    const int own_y = threadIdx.x / TILE_X * CELLS, own_x = threadIdx.x % TILE_X;
    const auto inside = [&](int number) { return corner[1] + own_y + number < height && corner[2] + own_x < width; };
    «Faults faults(p.log);»

$PRIMES
#pragma unroll 1
    for (int z = 0; z < planes; ++z) {
$DEPOSITS
        __syncthreads();
        // The next plane is on its way while this one is computed.
$FETCHES
        const Index first = ((corner[0] + z) * height + corner[1] + own_y) * width + corner[2] + own_x;
        Inputs<1> in[CELLS];
#pragma unroll
        for (int number = 0; number < CELLS; ++number) {
            if (inside(number)) in[number] = load<1>(p, first + number * width);
        }
#pragma unroll
        for (int number = 0; number < CELLS; ++number) {
            if (!inside(number)) break;
            const Cell cell = {{corner[0] + z, corner[1] + own_y + number, corner[2] + own_x}, {z, own_y + number, own_x}};
            const Result result = evaluate(p, in[number], 0, tiles, cell«, faults, first + number * width»);
            store<1>(p, first + number * width, &result);
        }
    }
    «faults.report(p.log);»
}
