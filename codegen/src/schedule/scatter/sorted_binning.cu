// Each value is aligned for the widest access that its size allows.
struct alignas((sizeof(Result) | 16) & ~((sizeof(Result) | 16) - 1)) Value { Result value; };
__device__ inline Value* values_of(const Params& p) { return (Value*)(p.scratch + p.values); }

// The launch that counts the digits computes the updates, and keeps their values. An item's key is its update's row, and
// its cargo is the update's number.
template <typename Locate, typename Visit>
__device__ __forceinline__ void for_each_item(const Params& p, Locate locate, Visit visit) {
    Faults faults(p.log);
#pragma unroll 1
    for (int first = 0; first < ITEMS; first += LOADS) {
        Inputs<1> in[LOADS];
        Index sequence, numbers[LOADS];
#pragma unroll
        for (int n = 0; n < LOADS; ++n) locate(first + n, sequence, numbers[n]), in[n] = load<1>(p, numbers[n]);
#pragma unroll
        for (int n = 0; n < LOADS; ++n) {
            usize row;
            const Result value = evaluate(p, in[n], 0, row, faults, numbers[n]);
            if (visit(first + n, Item{Key(row), numbers[n]})) values_of(p)[numbers[n]] = {value};
        }
    }
    faults.report(p.log);
}

__device__ __forceinline__ Result value_at(const Params& p, Index update, Index) { return copy_of(values_of(p)[update]).value; }

// The launch that computes the updates goes on after a fault of its own, since a lower position may fail too.
__device__ inline bool is_skipped(const Params& p, bool is_counting) { return is_counting ? p.log.follows_fault() : must_spare_target(p.log); }

// The key of a fault in combining the value at this position. It ranks after every fault in computing the updates.
__device__ inline u64 key_of(u64 position) { return combining_key(1, position); }

