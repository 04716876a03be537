// An item's key is its update's row, and its cargo is the update's number.
template <typename Locate, typename Visit>
__device__ __forceinline__ void for_each_item(const Params& p, Locate locate, Visit visit) {
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        Index sequence, number;
        locate(n, sequence, number);
        visit(n, Item{Key(p.in0.data[number]), number});
    }
}

__device__ __forceinline__ Result value_at(const Params& p, Index update, Index column) { return $VALUE; }

__device__ inline bool is_skipped(const Params& p, bool) { return p.log.follows_fault(); }

// The key of a fault in combining the value at this position.
__device__ inline u64 key_of(u64 position) { return position; }

