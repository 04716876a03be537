// A run of level l is 32^l elements of a segment, counted from that segment's start. Tiles hand each other the totals of
// runs of level 2 and above. So a tile waits for at most 31 others at each level, and never for a chain of them.
typedef words_of<Result> Words;
constexpr int WORDS = sizeof(Words) / 4;
// In a fault's key, a fold of runs has their level. Joining that fold to those above it has this less the level.
constexpr u32 JOINING = 32;

struct Folder {
    const Params& p;
    Faults faults;

    // A value that follows a fault could keep a loop from ending. So where the function has such a loop, each fault is
    // made known before any value that depends on it.
    __device__ __forceinline__ Result join(Result a, Result b, Index position, u32 level) {
        if (OPEN_COMBINER && p.log.ring) {
            __threadfence();
            const u64 reported = ((const volatile FaultRecord*)p.log.record())->payload[0] >> 16;
            if (reported < faults.key) faults.key = reported;
        }
        const Result result = combine(a, b, faults, scanning_key(position, level));
        if (OPEN_COMBINER && faults.lowest.site) faults.report(p.log), faults.lowest = {}, __threadfence();
        return result;
    }

    // The first slots are the tiles' own. Each holds the fold so far of a run of level 2 that the next tile goes on with.
    // Runs of one level do not overlap, so a run's last position tells its slot.
    __device__ Index slot_of_run(u32 level, Index last) const {
        return Index(p.tiles + (p.count >> 5 * level)) + (last >> 5 * level);
    }

    // Each word of a total lies beside a mark. One access moves both, so no fence is needed between them.
    __device__ volatile u64& word_of(Index slot, int word) const { return ((u64*)p.scratch)[1 + word * p.slots + slot]; }

    __device__ __forceinline__ void publish(Index slot, Result total) const {
        const Words words = bits_as<Words>(total);
#pragma unroll
        for (int word = 0; word < WORDS; ++word) word_of(slot, word) = 1ull << 32 | words.at[word];
    }

    __device__ __forceinline__ Result wait_for(Index slot) const {
        Words words;
        for (u64 marks = 0; !marks;) {
            marks = 1ull << 32;
#pragma unroll
            for (int word = 0; word < WORDS; ++word) {
                const u64 marked = word_of(slot, word);
                marks &= marked, words.at[word] = u32(marked);
            }
            if (!marks) back_off();
        }
        return bits_as<Result>(words);
    }

    // A whole warp calls this and the next two together. It folds `count` runs of one level, from the position `first` on.
    __device__ __forceinline__ Result fold_runs(Index first, u32 count, u32 level) {
        const u32 lane = threadIdx.x % 32;
        const auto last_of = [&](u32 run) { return first + (Index(run + 1) << 5 * level) - 1; };
        Result own = {};
        if (lane < count) own = wait_for(slot_of_run(level, last_of(lane)));
        Result sum = from_lane(own, 0);
#pragma unroll 1
        for (u32 run = 1; run < count; ++run) sum = join(sum, from_lane(own, run), last_of(run), level);
        return sum;
    }

    // Publishes each longer run that ends with the run of level 2 just before `end`, in the segment that has this start.
    __device__ __forceinline__ void publish_above(Index start, Index end) {
#pragma unroll 1
        for (u32 level = 2; (end - start >> 5 * level) % 32 == 0; ++level) {
            const Result total = fold_runs(end - (Index(32) << 5 * level), 32, level);
            if (threadIdx.x % 32 == 0) publish(slot_of_run(level + 1, end - 1), total);
        }
    }

    // The result of a segment's elements before `end`, which are whole runs of level 2. A fault is put down to `position`.
    __device__ __forceinline__ Result result_before(Index start, Index end, Index position) {
        Result result = {};
#pragma unroll 1
        for (Index first = start; first < end;) {
            const u32 level = u32(63 - __clzll(end - first)) / 5, count = end - first >> 5 * level;
            const Result sum = fold_runs(first, count, level);
            result = first == start ? sum : join(result, sum, position, JOINING - level);
            first += Index(count) << 5 * level;
        }
        return result;
    }
};

