extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) $ENTRY0(const __grid_constant__ Params p) {
    const Place place(p.extent, p.tiles_y, p.tiles_x);
    «Faults faults(p.log);»
$PREAMBLE
    const Coordinate end = place.end_of_middle(0) + $LAG;
#pragma unroll 1
    for (Coordinate z = place.corner[0]; z < end; ++z) {
        // The next plane is on its way while this one is computed.
$SHIFTS
$STEPS
    }
    «faults.report(p.log);»
}
