// A block combines the results of one output's tiles, in adjacent pairs. It does three levels of that tree between one
// barrier and the next.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    const Index tiles = Index(p.tiles), output = blockIdx.x;
    const auto partial = [&](Index tile) -> Words& { return ((Words*)p.partials)[tile * p.outputs + output]; };
    «Faults faults(p.log);»
    for (Index gap = 1; gap < tiles; gap *= 8) {
        «faults.pool(p.log);»
        for (Index first = threadIdx.x * gap * 8; first < tiles; first += blockDim.x * gap * 8) {
            Result x[8];
#pragma unroll
            for (int n = 0; n < 8; ++n) {
                if (first + n * gap < tiles) x[n] = bits_as<Result>(partial(first + n * gap));
            }
            // Inner loops have constant bounds, or they would not be unrolled, and `x` would live on the stack.
#pragma unroll
            for (int span = 1; span < 8; span *= 2) {
#pragma unroll
                for (int n = 0; n < 8; ++n) {
                    if (n % (2 * span) != 0 || first + (n + span) * gap >= tiles) continue;
                    «const u64 level = 77 - __clzll(span * gap), rank = output * p.length + (first + n * gap) * u64(TILE);»
                    x[n] = combine(x[n], x[(n + span) % 8]«, faults, combining_key(level, rank)»);
                }
            }
            if (gap * 8 >= tiles) store<1>(p, output, x);
            else partial(first) = bits_as<Words>(x[0]);
        }
        __syncthreads();
    }
    «faults.report(p.log);»
}
