// A block loads its tile twice: down the columns for the inputs that are turned, and along the rows for the others.
// Each `load` names every input, but the compiler drops the reads whose values are not used.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
$TILES
    constexpr int CELLS = TILE_Y * TILE_X / THREADS;
    const Index height = Index(p.height), width = Index(p.width), pitch = Index(p.between.value) * width;
    Index outer = blockIdx.x;
    const Index left = p.tiles_x.split(outer) * TILE_X, top = p.tiles_y.split(outer) * TILE_Y, middle = p.between.split(outer);
    const Index corner = (outer * height + top) * pitch + middle * width + left;
    const auto inside = [&](u32 y, u32 x) { return top + y < height && left + x < width; };

    Inputs<1> turned[CELLS], in[CELLS];
#pragma unroll
    for (int n = 0; n < CELLS; ++n) {
        const u32 cell = threadIdx.x + n * THREADS;
        const Index y = min(Index(cell % TILE_Y), height - 1 - top), x = min(Index(cell / TILE_Y), width - 1 - left);
        turned[n] = load<1>(p, corner + y * pitch + x);
        if (inside(cell / TILE_X, cell % TILE_X)) in[n] = load<1>(p, corner + cell / TILE_X * pitch + cell % TILE_X);
    }
#pragma unroll
    for (int n = 0; n < CELLS; ++n) {
        const u32 cell = threadIdx.x + n * THREADS, y = cell % TILE_Y, x = cell / TILE_Y;
$DEPOSITS
    }
    __syncthreads();
    «Faults faults(p.log);»
#pragma unroll
    for (int n = 0; n < CELLS; ++n) {
        const u32 cell = threadIdx.x + n * THREADS, y = cell / TILE_X, x = cell % TILE_X;
        if (!inside(y, x)) continue;
$PICKUPS
        const Index position = corner + y * pitch + x;
        const Result result = evaluate(p, in[n], 0«, faults, position»);
        store<1>(p, position, &result);
    }
    «faults.report(p.log);»
}
