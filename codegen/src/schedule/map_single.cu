// Lanes that are past the end read the last position, and compute nothing.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    const Index count = Index(p.count), position = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (position - threadIdx.x % 32 >= count) return;
    «Faults faults(p.log);»
    Inputs<1> in = load<1, true>(p, min(position, count - 1));
    settle(in);
    // The result may replace an input, which those lanes must have read first.
    __syncwarp();
    Result result = {};
    if (position < count) result = evaluate(p, in, 0«, faults, position»);
    store<1, true>(p, position, &result, position < count);
    «faults.report(p.log);»
}
