
// A thread takes the last levels of one split tile's tree, which fold the results of its pieces by halves.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY2(const __grid_constant__ Params p) {
    Index tile = Index(blockIdx.x) * THREADS + threadIdx.x;
    const Index output = p.joined.split(tile);
    if (tile >= p.tiles) return;
    const u32 pieces = u32(min(Index(p.length) - tile * TILE, Index(SPLITS)));
    Words* const partials = (Words*)p.partials + output;
    «Faults faults(p.log);»
    Result x[SPLITS];
#pragma unroll
    for (int n = 0; n < SPLITS; ++n) x[n] = bits_as<Result>(partials[(p.tiles + tile * SPLITS + min(u32(n), pieces - 1)) * p.outputs]);
#pragma unroll
    for (int half = SPLITS / 2; half > 0; half /= 2) {
#pragma unroll
        for (int n = 0; n < SPLITS / 2; ++n) {
            if (n >= half || n + half >= pieces) continue;
            x[n] = combine(x[n], x[n + half]«, faults, combining_key(__clz(half) - 18, output * p.length + tile * TILE + n)»);
        }
    }
    «faults.report(p.log);»
    if (p.tiles == 1) store<1>(p, output, x);
    else partials[tile * p.outputs] = bits_as<Words>(x[0]);
}
