// Each warp takes a run of positions. The last warp takes its elements one at a time, unless its packs are all whole and
// leave SPARED positions after them.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    constexpr Index SPAN = 32 * WIDTH, RUN = SPAN * UNROLL;
    const Index count = Index(p.count), start = (Index(blockIdx.x) * (THREADS / 32) + threadIdx.x / 32) * RUN;
    «Faults faults(p.log);»
    if (start + RUN + SPARED <= count) {
        const Index first = start + threadIdx.x % 32 * WIDTH;
        Inputs<WIDTH> in[UNROLL];
        Result results[UNROLL][WIDTH];
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) in[pack] = load<WIDTH, true>(p, first + pack * SPAN);
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) {
            settle(in[pack]);
#pragma unroll
            for (int element = 0; element < WIDTH; ++element) {
                results[pack][element] = evaluate(p, in[pack], element«, faults, first + pack * SPAN + element»);
            }
        }
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) store<WIDTH, true>(p, first + pack * SPAN, results[pack]);
    } else {
#pragma unroll 1
        for (Index position = start + threadIdx.x % 32; position < count; position += 32) {
            const Result result = evaluate(p, load<1>(p, position), 0«, faults, position»);
            store<1>(p, position, &result);
        }
    }
    «faults.report(p.log);»
}
