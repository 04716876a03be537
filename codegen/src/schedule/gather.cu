extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
$LISTS
    const Share share = share_of(p);
    if (threadIdx.x < share.rows) {
        const Index position = share.first + threadIdx.x;
        «Faults faults(p.log);»
        const Result result = evaluate(p, load<1>(p, position), 0«, faults, position»);
        «if (share.part == 0) faults.report(p.log);»
        if (share.part == 0) store<1>(p, position, &result);
$NOTES
    }
    __syncthreads();
$COPIES
}
