// A team of LANES lanes takes one short sequence, with an element for each lane. An entry's place among the results is
// the number of entries that come before it. Teams that are left over repeat the last sequence, and store nothing.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    const u32 lane = threadIdx.x % 32, member = lane % LANES, length = u32(p.length);
    const Index element = min(member, length - 1), inner = Index(p.inner.value);
    const auto wanted = [&](int n) { return (Index(blockIdx.x) * UNROLL + n) * (THREADS / LANES) + threadIdx.x / LANES; };
    const auto position_of = [&](int n, Index& outer, Index& column) {
        outer = min(wanted(n), Index(p.sequences) - 1), column = p.inner.split(outer);
        return (outer * length + element) * inner + column;
    };
    «Faults faults(p.log);»
    Index outer, column;
    Inputs<1> in[UNROLL];
#pragma unroll
    for (int n = 0; n < UNROLL; ++n) in[n] = load<1>(p, position_of(n, outer, column));
#pragma unroll
    for (int n = 0; n < UNROLL; ++n) {
        [[maybe_unused]] const Index position = position_of(n, outer, column);
        const Result result = evaluate(p, in[n], 0«, faults, position»);
        const Entry own = member < length ? entry_for($FIELDS) : NONE;
        u32 place = 0;
#pragma unroll
        for (u32 apart = 1; apart < LANES; ++apart) {
            // Unless the indices are given, they rise with the lanes.
            const Entry other = {from_lane(own.rank, lane ^ apart), HAS_INDICES ? from_lane(own.tag, lane ^ apart) : own.tag};
            place += (lane ^ apart) < lane ? !beats(own, other) : beats(other, own);
        }
        if (wanted(n) < p.sequences && place < p.k) deliver(p, own, outer, place, column);
    }
    «faults.report(p.log);»
}
