extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) $ENTRY0(const __grid_constant__ Params p) {
    const Place place(p.extent, p.tiles_y, p.tiles_x);
    «Faults faults(p.log);»
$PREAMBLE
#pragma unroll 1
    for (int step = 0; step < int(p.steps); ++step) {
$STEP
    }
$STORES
    «faults.report(p.log);»
}
