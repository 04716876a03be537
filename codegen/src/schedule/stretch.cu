extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    const Index position = blockIdx.x * Index(THREADS) + threadIdx.x;
    if (position >= p.count) return;
$SKIP
    «Faults faults(p.log);»
$CURSORS
    const Result result = evaluate(p, load<1>(p, position), 0«, faults, position»);
$FINISH
}
