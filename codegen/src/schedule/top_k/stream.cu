constexpr int ENTRIES = UNROLL * WIDTH;

// The element that a lane holds as its entry number `n`, in the batch that starts at `first`.
__device__ inline Index element_of(Index first, int n) { return first + (n / WIDTH * 32 + threadIdx.x % 32) * WIDTH + n % WIDTH; }

__device__ inline Index position_of(const Params& p, Index sequence, Index element) {
    const Index column = p.inner.split(sequence);
    return (sequence * Index(p.length) + element) * Index(p.inner.value) + column;
}

// Computes a batch of one sequence's values. What is past the end reads the last pack instead.
__device__ __forceinline__ void compute(const Params& p, Result (&results)[ENTRIES], Index sequence, Index first, Index end«, Faults& faults») {
    Inputs<WIDTH> in[UNROLL];
    if constexpr (GROUP == 1) {
        const auto at = [&](int pack) { return position_of(p, sequence, min(element_of(first, pack * WIDTH), end - WIDTH)); };
#pragma unroll
        for (int pack = 0; pack < UNROLL; ++pack) in[pack] = load<WIDTH, true>(p, at(pack));
#pragma unroll
        for (int n = 0; n < ENTRIES; ++n) {
            if (n % WIDTH == 0) settle(in[n / WIDTH]);
            results[n] = evaluate(p, in[n / WIDTH], n % WIDTH«, faults, at(n / WIDTH) + n % WIDTH»);
        }
    } else {
        // The block's sequences lie side by side, so it reads across them, and turns the batch in shared memory.
        __shared__ Result turned[GROUP][32 * UNROLL + 4];
        const u32 own = threadIdx.x % GROUP, along = threadIdx.x / GROUP;
        const Index read = min(sequence / GROUP * GROUP + own, Index(p.sequences) - 1);
        const auto at = [&](int n) { return position_of(p, read, min(first + along + 32 * n, end - 1)); };
#pragma unroll
        for (int n = 0; n < UNROLL; ++n) in[n] = load<WIDTH>(p, at(n));
        __syncthreads();
#pragma unroll
        for (int n = 0; n < UNROLL; ++n) turned[own][along + 32 * n] = evaluate(p, in[n], 0«, faults, at(n)»);
        __syncthreads();
#pragma unroll
        for (int n = 0; n < UNROLL; ++n) results[n] = turned[threadIdx.x / 32][threadIdx.x % 32 + 32 * n];
    }
}

// A warp takes one piece of one sequence. A unit is that, or else the same piece of GROUP sequences, which one block
// takes. The first launch reads the input, and each later one reads the candidates that the launch before it kept.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, k = u32(p.k);
    Index group = GROUP > 1 ? blockIdx.x : Index(blockIdx.x) * (THREADS / 32) + warp;
    if (group >= p.units) return;
    const Index piece = p.pieces.split(group), start = piece * Index(p.piece), end = min(start + Index(p.piece), Index(p.length));
    const Index wanted = group * GROUP + warp % GROUP, sequence = GROUP > 1 ? min(wanted, Index(p.sequences) - 1) : wanted;
    «Faults faults(p.log);»

    Best best = {k};
#pragma unroll 1
    for (Index first = start; first < end; first += 32 * ENTRIES) {
        Entry entries[ENTRIES];
        if (p.is_first) {
            Result results[ENTRIES];
            compute(p, results, sequence, first, end«, faults»);
#pragma unroll
            for (int n = 0; n < ENTRIES; ++n) {
                const Result result = results[n];
                [[maybe_unused]] const Index element = element_of(first, n);
                entries[n] = entry_for($FIELDS);
            }
        } else {
#pragma unroll
            for (int n = 0; n < ENTRIES; ++n) {
                const ulonglong2 candidate = p.candidates[p.from + sequence * p.length + min(element_of(first, n), end - 1)];
                entries[n] = {Rank(candidate.x), candidate.y};
            }
        }

        // Most batches hold nothing that can join the best, and are skipped. In the first launch indices only rise, so
        // once the list is full, an entry that ties with the threshold cannot win.
        const Rank bar = best.threshold.rank - (p.is_first && ~best.threshold.tag);
        bool any = false;
#pragma unroll
        for (int n = 0; n < ENTRIES; ++n) any |= entries[n].rank <= bar;
        if (!__any_sync(~0u, any)) continue;
#pragma unroll
        for (int n = 0; n < ENTRIES; ++n) best.offer(element_of(first, n) < end ? entries[n] : NONE);
    }
    best.finish();
    «faults.report(p.log);»

    Index outer = sequence;
    const Index column = p.inner.split(outer);
    for (u32 place = lane; place < k && wanted == sequence; place += 32) {
        const Entry entry = best.at(place);
        if (p.pieces.value > 1) p.candidates[p.to + (sequence * p.pieces.value + piece) * p.k + place] = {entry.rank, entry.tag};
        else deliver(p, entry, outer, place, column);
    }
}
