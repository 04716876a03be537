// The first launch computes the updates. It keeps their rows in the list that is sorted first, and their values after the
// counts of the digits. Each value is aligned for the widest access that its size allows.
__device__ inline Index& row_of(const Params& p, Index number) { return p.scratch[2 * p.updates + number]; }
struct alignas((sizeof(Result) | 16) & ~((sizeof(Result) | 16) - 1)) Value { Result value; };
__device__ inline Value* values_of(const Params& p) { return (Value*)(p.scratch + p.values); }

__device__ __forceinline__ Update unsorted(const Params& p, Index number) { return {row_of(p, number), number}; }

__device__ __forceinline__ Result value_at(const Params& p, Index update, Index) { return copy_of(values_of(p)[update]).value; }

// Computes each update that this thread has among some that start at `first`, and calls `visit` with it.
template <typename Visit>
__device__ __forceinline__ void find_updates(const Params& p, Index first, Visit visit) {
    constexpr int LOADS = AHEAD < ITEMS ? AHEAD : ITEMS;
    Faults faults(p.log);
#pragma unroll 1
    for (int done = 0; done < ITEMS; done += LOADS, first += LOADS * THREADS) {
        Inputs<1> in[LOADS];
#pragma unroll
        for (int n = 0; n < LOADS; ++n) in[n] = load<1>(p, min(first + n * THREADS, Index(p.updates) - 1));
#pragma unroll
        for (int n = 0; n < LOADS; ++n) {
            const Index number = first + n * THREADS;
            if (number >= p.updates) continue;
            usize row;
            values_of(p)[number] = {evaluate(p, in[n], 0, row, faults, number)};
            row_of(p, number) = Index(row);
            visit(Update{Index(row), number});
        }
    }
    faults.report(p.log);
}

// The key of a fault in combining the value at this position. It ranks after every fault in computing the updates.
__device__ inline u64 key_of(u64 position) { return combining_key(1, position); }

