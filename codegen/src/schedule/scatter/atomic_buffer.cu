
// The updates wait in a buffer if they are too narrow for atomic instructions, or if a fault must spare the target.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    const Index cell = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (cell < p.cells) Bins(p.buffer, Index(p.cells)).clear(cell);
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY2(const __grid_constant__ Params p) {
    const Index place = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (__syncthreads_or(threadIdx.x == 0 && must_spare_target(p.log)) || place >= p.cells) return;
    Faults faults(p.log);
    const Result result = combine($TARGET, Bins(p.buffer, Index(p.cells)).read(place), faults, 0);
    store<1>(p, place, &result);
}
