__device__ __forceinline__ Index position_of(const Params& p, Index sequence, Index element) {
    if (!IS_INTERLEAVED) return sequence * Index(p.elements) + element;
    const Index column = p.inner.split(sequence);
    return (sequence * Index(p.elements) + element) * Index(p.inner.value) + column;
}

// Computes a thread's items, and calls `visit` with each one's number and the item. `locate` sets the sequence and the
// element for such a number.
template <typename Locate, typename Visit>
__device__ __forceinline__ void for_each_item(const Params& p, Locate locate, Visit visit) {
    «Faults faults(p.log);»
#pragma unroll(LOADS > 1 ? ITEMS : 1)
    for (int first = 0; first < ITEMS; first += LOADS) {
        Inputs<1> in[LOADS];
        Index sequence, element;
#pragma unroll
        for (int n = 0; n < LOADS; ++n) locate(first + n, sequence, element), in[n] = load<1>(p, position_of(p, sequence, element));
#pragma unroll
        for (int n = 0; n < LOADS; ++n) {
            locate(first + n, sequence, element);
            const Result result = evaluate(p, in[n], 0«, faults, position_of(p, sequence, element)»);
            visit(first + n, Item{bits_as<Key>($KEY), $CARGO});
        }
    }
    «faults.report(p.log);»
}

// Values that did not move with their keys are computed again. Any fault in them has been reported already.
__device__ __forceinline__ Result result_at(const Params& p, Index sequence, Index element) {
    «Faults faults(p.log);»
    const Index position = position_of(p, sequence, element);
    return evaluate(p, load<1>(p, position), 0«, faults, position»);
}

// Writes the outputs for the item that has this place in its sorted sequence.
__device__ __forceinline__ void deliver(const Params& p, Item item, Index sequence, Index place) {
$DELIVERY
}

__device__ __forceinline__ bool is_skipped(const Params&, bool) { return false; }

