// The update with this number, before any sorting.
__device__ __forceinline__ Update unsorted(const Params& p, Index number) { return {Index(p.in0.data[number]), number}; }

__device__ __forceinline__ Result value_at(const Params& p, Index update, Index column) { return $VALUE; }

// Calls `visit` with each update that this thread has among some that start at `first`, before any sorting.
template <typename Visit>
__device__ __forceinline__ void find_updates(const Params& p, Index first, Visit visit) {
    Update held[ITEMS];
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) held[n] = unsorted(p, min(first + n * THREADS, Index(p.updates) - 1));
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        if (first + n * THREADS < p.updates) visit(held[n]);
    }
}

// The key of a fault in combining the value at this position.
__device__ inline u64 key_of(u64 position) { return position; }

