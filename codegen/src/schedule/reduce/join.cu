
// A thread takes the last levels of one split tile's tree, which fold the results of its pieces by halves.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY2(const __grid_constant__ Params p) {
    constexpr int PIECES = SPLITS * STACKED;
    Index tile = Index(blockIdx.x) * THREADS + threadIdx.x;
    const Index output = p.joined.split(tile);
    if (tile >= p.tiles) return;
    const u32 pieces = u32(min(Index(p.length) - tile * TILE, Index(PIECES)));
    // A block has left the results of each table's stacked rows side by side.
    Index table = output;
    const Index column = p.row_length.split(table), row_length = Index(p.row_length.value);
    const Words* const results = (Words*)p.partials + p.first_piece + table * STACKED * row_length + column;
    const auto result = [&](u32 piece) { return results[(tile * SPLITS + piece / STACKED) * p.outputs * STACKED + piece % STACKED * row_length]; };
    «Faults faults(p.log);»
    Result x[PIECES];
#pragma unroll
    for (int n = 0; n < PIECES; ++n) x[n] = bits_as<Result>(result(min(u32(n), pieces - 1)));
#pragma unroll
    for (int half = PIECES / 2; half > 0; half /= 2) {
#pragma unroll
        for (int n = 0; n < PIECES / 2; ++n) {
            if (n >= half || n + half >= pieces) continue;
            x[n] = combine(x[n], x[n + half]«, faults, combining_key(__clz(half) - 18, output * p.length + tile * TILE + n)»);
        }
    }
    «faults.report(p.log);»
    if (p.tiles == 1) store<1>(p, output, x);
    else ((Words*)p.partials)[tile * p.outputs + output] = bits_as<Words>(x[0]);
}
