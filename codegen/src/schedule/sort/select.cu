// What is known of a sequence's k-th best rank. Each round of counting finds one more of its digits, from the top.
struct Threshold {
    Rank prefix;   // its digits so far
    Index wanted;  // how many of the items with those digits are among the best
    u32 rounds;
    bool is_final;  // All items with those digits are wanted, or there are no more digits.

    // Negative for an item that is surely among the best, zero for one that has the digits so far, and otherwise positive.
    __device__ __forceinline__ int compare(Key key) const {
        const Rank own = rounds ? rank_of(key) >> 8 * (DIGITS - rounds) : 0;
        return own < prefix ? -1 : own > prefix;
    }
};

// Every block works this out for itself, from the counts of the rounds before its own.
__device__ __forceinline__ Threshold find_threshold(const Params& p, Index sequence, u32 rounds) {
    __shared__ Threshold found;
    Threshold known = {0, Index(p.k), 0, false};
#pragma unroll 1
    while (known.rounds < rounds && !known.is_final) {
        const Index count = threadIdx.x < RADIX ? table(p, p.round_counts, usize(sequence) * DIGITS + known.rounds)[threadIdx.x] : 0;
        const Index before = sum_before(count), wanted = known.wanted - before;
        if (threadIdx.x < RADIX && before < known.wanted && wanted <= count) {
            found = {known.prefix * RADIX + threadIdx.x, wanted, known.rounds + 1, wanted == count || known.rounds + 1 == DIGITS};
        }
        __syncthreads();
        known = found;
    }
    return known;
}

__device__ __forceinline__ List kept(const Params& p) { return {p.scratch + p.kept, p.kept_capacity}; }

// For each value of the last round's digit, this has how many of a block's items are better, and then how many have it.
__device__ __forceinline__ Index* tally(const Params& p, Index block) { return table(p, p.tallies, 2 * usize(block)); }

// One round. A block counts the next digit of those items in its piece that have the threshold's digits so far.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY3(const __grid_constant__ Params p) {
    __shared__ u32 counts[RADIX], surely_best;
    Index piece = blockIdx.x;
    const Index sequence = p.sequences.split(piece), length = Index(p.elements), start = piece * Index(p.input_piece);
    const Threshold threshold = find_threshold(p, sequence, u32(p.digit));
    if (threshold.is_final) return;
    if (threadIdx.x < RADIX) counts[threadIdx.x] = 0;
    if (threadIdx.x == 0) surely_best = 0;
    __syncthreads();
    u32 better = 0;
#pragma unroll 1
    for (Index first = start; first < min(start + Index(p.input_piece), length); first += TILE) {
        const auto visit = [&](int n, Item item) {
            const Index element = first + slot_of(n, ITEMS);
            if (element >= length) return;
            if (KEEPS && p.digit == 0) kept(p).put(sequence * length + element, item);
            better += threshold.compare(item.key) < 0;
            if (threshold.compare(item.key) == 0) atomicAdd(counts + digit_of(item.key, DIGITS - 1 - u32(p.digit)), 1);
        };
        if (KEEPS && p.digit > 0) read_tile<false>(p, kept(p), sequence, first, length, visit);
        else read_tile<true>(p, {}, sequence, first, length, visit);
    }
    if (better) atomicAdd(&surely_best, better);
    __syncthreads();
    const u32 count = threadIdx.x < RADIX ? counts[threadIdx.x] : 0, before = sum_before(count);
    if (threadIdx.x >= RADIX) return;
    tally(p, blockIdx.x)[threadIdx.x] = surely_best + before, tally(p, blockIdx.x)[RADIX + threadIdx.x] = count;
    if (count) atomicAdd(table(p, p.round_counts, usize(sequence) * DIGITS + p.digit) + threadIdx.x, Index(count));
}

// Lists each sequence's best k items. Those that beat the threshold come first, and then the first of those that tie with
// it. Both kinds keep their order.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY4(const __grid_constant__ Params p) {
    __shared__ Index earlier[2];
    __shared__ u32 found[WARPS][2];
    Index piece = blockIdx.x;
    const Index sequence = p.sequences.split(piece), length = Index(p.elements), start = piece * Index(p.input_piece), k = Index(p.k);
    if (threadIdx.x < 2) earlier[threadIdx.x] = 0;
    const Threshold threshold = find_threshold(p, sequence, DIGITS);
    for (Index other = threadIdx.x; other < 2 * piece; other += THREADS) {
        const Index count = tally(p, other / 2 * Index(p.sequences.value) + sequence)[other % 2 * RADIX + threshold.prefix % RADIX];
        if (count) atomicAdd(earlier + other % 2, count);
    }
    __syncthreads();
    Index next[2] = {earlier[0], k - threshold.wanted + earlier[1]};
#pragma unroll 1
    for (Index first = start; first < min(start + Index(p.input_piece), length); first += TILE) {
        Item items[ITEMS];
        read_tile<!KEEPS>(p, kept(p), sequence, first, length, [&](int n, Item item) { items[n] = item; });
        const auto is_of = [&](int kind, int n) { return first + slot_of(n, ITEMS) < length && threshold.compare(items[n].key) == kind - 1; };
        u32 counts[2] = {};
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) counts[0] += __popc(__ballot_sync(~0u, is_of(0, n))), counts[1] += __popc(__ballot_sync(~0u, is_of(1, n)));
        if (threadIdx.x % 32 < 2) found[threadIdx.x / 32][threadIdx.x % 32] = threadIdx.x % 32 ? counts[1] : counts[0];
        __syncthreads();
#pragma unroll
        for (int kind = 0; kind < 2; ++kind) {
            Index place = next[kind];
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) next[kind] += found[warp][kind], place += warp < threadIdx.x / 32 ? found[warp][kind] : 0;
            if (!counts[kind]) continue;
#pragma unroll
            for (int n = 0; n < ITEMS; ++n) {
                const u32 joining = __ballot_sync(~0u, is_of(kind, n));
                const Index own = place + __popc(joining & lanes_below());
                if (is_of(kind, n) && own < k) list(p, 0).put(sequence * k + own, items[n]);
                place += __popc(joining);
            }
        }
        __syncthreads();
    }
}
