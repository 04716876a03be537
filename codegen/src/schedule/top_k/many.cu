__shared__ Rank listed_ranks[THREADS / 32 * CAPACITY];
__shared__ u64 listed_tags[THREADS / 32 * CAPACITY];

__device__ __forceinline__ Entry listed(u32 place) {
    place += threadIdx.x / 32 * CAPACITY;
    return {listed_ranks[place], listed_tags[place]};
}

__device__ __forceinline__ void list(u32 place, Entry entry) {
    place += threadIdx.x / 32 * CAPACITY;
    listed_ranks[place] = entry.rank, listed_tags[place] = entry.tag;
}

// A bitonic sort of the warp's list, best first. A lane touches only every 32nd place, and shuffles do the rest.
__device__ __noinline__ void sort(u32 count) {
    const u32 lane = threadIdx.x % 32;
    __syncwarp();
    for (u32 place = lane; place < CAPACITY; place += 32) {
        if (place >= count) list(place, NONE);
    }
    for (u32 run = 2; run <= CAPACITY; run *= 2) {
        for (u32 gap = run / 2; gap >= 32; gap /= 2) {
            for (u32 pair = lane; pair < CAPACITY / 2; pair += 32) {
                const u32 low = pair + (pair & ~(gap - 1));
                const Entry a = listed(low), b = listed(low + gap);
                if (beats(b, a) == !(low & run)) list(low, b), list(low + gap, a);
            }
        }
        for (u32 place = lane; place < CAPACITY; place += 32) {
            Entry own = listed(place);
            for (u32 gap = min(run / 2, 16u); gap > 0; gap /= 2) {
                const Entry other = entry_of(own, lane ^ gap);
                if (beats(other, own) == (!(place & run) == !(lane & gap))) own = other;
            }
            list(place, own);
        }
    }
    __syncwarp();
}

// The warp's best entries. They join a list in shared memory, which is sorted and cut back to k whenever it fills.
// `threshold` is the k-th best at the last sort, which an entry must beat to join.
struct Best {
    u32 k, count = 0;
    Entry threshold = NONE;

    __device__ __forceinline__ void offer(Entry entry) {
        const bool joins = beats(entry, threshold);
        const u32 joining = __ballot_sync(~0u, joins);
        if (count + __popc(joining) > CAPACITY) {
            sort(count);
            count = k, threshold = listed(k - 1);
        }
        if (joins) list(count + __popc(joining & lanes_below()), entry);
        count += __popc(joining);
    }

    __device__ void finish() { sort(count); }
    __device__ Entry at(u32 place) const { return listed(place); }
};

