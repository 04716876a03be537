// Calls `visit` with each pack of one tile: its inputs, its position, and whether it is inside the domain. Every thread
// makes every call. The block reads the tile twice: down the columns for the inputs that are turned, and along the rows
// for the others. A pack that is outside reads the nearest one that is inside.
template <typename Visit>
__device__ __forceinline__ void turn_tile(const Params& p, Index tile, Visit visit) {
$TILES
    constexpr int PACKS = TILE_Y * TILE_X / THREADS / WIDTH;
    const Index height = Index(p.height), width = Index(p.width), pitch = Index(p.between.value) * width;
    const Index left = p.tiles_x.split(tile) * TILE_X, top = p.tiles_y.split(tile) * TILE_Y, middle = p.between.split(tile);
    const Index corner = (tile * height + top) * pitch + middle * width + left, rows = height - top, columns = width - left;

    Inputs<WIDTH> turned[PACKS], in[PACKS];
#pragma unroll
    for (int n = 0; n < PACKS; ++n) {
        const Index cell = (threadIdx.x + n * THREADS) * WIDTH;
        turned[n] = load<WIDTH, true, true>(p, corner + min(cell % TILE_Y, rows - WIDTH) * pitch + min(cell / TILE_Y, columns - 1));
        in[n] = load<WIDTH, true, false>(p, corner + min(cell / TILE_X, rows - 1) * pitch + min(cell % TILE_X, columns - WIDTH));
    }
#pragma unroll
    for (int n = 0; n < PACKS; ++n) {
        settle<true>(turned[n]);
#pragma unroll
        for (int element = 0; element < WIDTH; ++element) {
            const u32 cell = (threadIdx.x + n * THREADS) * WIDTH, y = cell % TILE_Y + element, x = cell / TILE_Y;
$DEPOSITS
        }
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < PACKS; ++n) {
        const u32 cell = (threadIdx.x + n * THREADS) * WIDTH, y = cell / TILE_X, x = cell % TILE_X;
        settle<false>(in[n]);
#pragma unroll
        for (int element = 0; element < WIDTH; ++element) {
$PICKUPS
        }
        visit(in[n], corner + y * pitch + x, y < rows && x < columns);
    }
}

