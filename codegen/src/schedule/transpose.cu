extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    «Faults faults(p.log);»
    turn_tile(p, blockIdx.x, [&](const Inputs<WIDTH>& in, Index position, bool is_inside) {
        Result results[WIDTH] = {};
#pragma unroll
        for (int element = 0; element < WIDTH; ++element) {
            if (is_inside) results[element] = evaluate(p, in, element«, faults, position + element»);
        }
        store<WIDTH, true>(p, position, results, is_inside);
    });
    «faults.report(p.log);»
}
