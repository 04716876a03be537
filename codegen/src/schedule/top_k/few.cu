// The warp's best entries, of which lane i holds the i-th best. A new entry is put in its place by moving the worse
// ones up a lane. `threshold` is the k-th best, which an entry must beat to join.
struct Best {
    static_assert(CAPACITY == 32);
    u32 k;
    Entry own = NONE, threshold = NONE;

    __device__ __forceinline__ void offer(Entry entry) {
        const u32 lane = threadIdx.x % 32;
        for (u32 joining = __ballot_sync(~0u, beats(entry, threshold)); joining;) {
            const Entry next = entry_of(entry, __ffs(joining) - 1), better = entry_of(own, lane - 1);
            if (beats(next, own)) own = lane > 0 && beats(next, better) ? better : next;
            threshold = entry_of(own, k - 1);
            joining &= (joining - 1) & __ballot_sync(~0u, beats(entry, threshold));
        }
    }

    __device__ void finish() {}
    __device__ Entry at(u32) const { return own; }
};

