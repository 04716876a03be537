extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    constexpr Index SPAN = THREADS * WIDTH;
    const Index count = Index(p.count), start = blockIdx.x * (SPAN * UNROLL);
    «Faults faults(p.log);»
    if (start + SPAN * UNROLL <= count) {
        const Index first = start + threadIdx.x * WIDTH;
        Inputs<WIDTH> in[UNROLL];
        Result results[UNROLL][WIDTH];
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) in[pack] = load<WIDTH>(p, first + pack * SPAN);
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) {
#pragma unroll
            for (int element = 0; element < WIDTH; ++element) {
                results[pack][element] = evaluate(p, in[pack], element«, faults, first + pack * SPAN + element»);
            }
        }
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) store<WIDTH>(p, first + pack * SPAN, results[pack]);
    } else {
#pragma unroll 1
        for (Index position = start + threadIdx.x; position < count; position += THREADS) {
            const Result result = evaluate(p, load<1>(p, position), 0«, faults, position»);
            store<1>(p, position, &result);
        }
    }
    «faults.report(p.log);»
}
