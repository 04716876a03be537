// A warp takes one unit, which is one piece of one sequence. The first launch reads the input, and each later one reads
// the candidates that the launch before it kept.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    const u32 lane = threadIdx.x % 32, k = u32(p.k);
    const Index unit = Index(blockIdx.x) * (THREADS / 32) + threadIdx.x / 32;
    if (unit >= p.units) return;
    Index sequence = unit;
    const Index start = p.pieces.split(sequence) * Index(p.piece), end = min(start + Index(p.piece), Index(p.length));
    Index outer = sequence;
    const Index column = p.inner.split(outer), inner = Index(p.inner.value);
    «Faults faults(p.log);»

    Best best = {k};
#pragma unroll 1
    for (Index first = start + lane; first - lane < end; first += 32 * UNROLL) {
        const auto element_of = [&](int n) { return min(first + 32 * n, end - 1); };
        Entry entries[UNROLL];
        if (p.is_first) {
            const auto at = [&](int n) { return (outer * Index(p.length) + element_of(n)) * inner + column; };
            Inputs<1> in[UNROLL];
#pragma unroll
            for (int n = 0; n < UNROLL; ++n) in[n] = load<1>(p, at(n));
#pragma unroll
            for (int n = 0; n < UNROLL; ++n) {
                const Result result = evaluate(p, in[n], 0«, faults, at(n)»);
                [[maybe_unused]] const Index element = element_of(n);
                entries[n] = entry_for($FIELDS);
            }
        } else {
#pragma unroll
            for (int n = 0; n < UNROLL; ++n) {
                const ulonglong2 candidate = p.candidates[p.from + sequence * p.length + element_of(n)];
                entries[n] = {Rank(candidate.x), candidate.y};
            }
        }

        // Most batches hold nothing that can join the best, and are skipped. In the first launch indices only rise, so
        // once the list is full, an entry that ties with the threshold cannot win.
        const Rank bar = best.threshold.rank - (p.is_first && ~best.threshold.tag);
        bool any = false;
#pragma unroll
        for (int n = 0; n < UNROLL; ++n) any |= entries[n].rank <= bar;
        if (!__any_sync(~0u, any)) continue;
#pragma unroll
        for (int n = 0; n < UNROLL; ++n) best.offer(first + 32 * n < end ? entries[n] : NONE);
    }
    best.finish();
    «faults.report(p.log);»

    for (u32 place = lane; place < k; place += 32) {
        const Entry entry = best.at(place);
        if (p.pieces.value > 1) {
            p.candidates[p.to + unit * p.k + place] = {entry.rank, entry.tag};
        } else {
            const usize at = (outer * p.k + place) * p.pitch + column;
            p.out0[at] = value_of(entry);
            p.indices[at] = entry.tag / 2;
        }
    }
}
