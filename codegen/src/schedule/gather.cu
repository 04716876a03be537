extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
$LISTS
    Index group = blockIdx.x;
    const Index part = p.parts.split(group), first = group * Index(p.rows);
    const Share share = {first, min(Index(p.rows), Index(p.count) - first), part, Index(p.parts.value)};
    if (threadIdx.x < share.rows) {
        const Index position = first + threadIdx.x;
        «Faults faults(p.log);»
        const Result result = evaluate(p, load<1>(p, position), 0«, faults, position»);
        «if (part == 0) faults.report(p.log);»
        if (part == 0) store<1>(p, position, &result);
$NOTES
    }
    __syncthreads();
$COPIES
}
