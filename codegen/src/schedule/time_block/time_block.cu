extern "C" __global__ void __launch_bounds__(THREADS, RANK == 2 && WARPS <= 8 && ROWS <= 8 ? 16 / WARPS : 1) $ENTRY0(const __grid_constant__ Params p) {
    Index tile_y = blockIdx.x;
    const Index tile_x = p.tiles_x.split(tile_y);
    const Place place(p.extent, tile_y, tile_x);
$LOADS
#pragma unroll 1
    for (int step = 0; step < int(p.steps); ++step) {
$STEP
    }
$STORES
}
