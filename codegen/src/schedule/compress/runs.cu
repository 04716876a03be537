typedef $BITS Bits;
constexpr Bits INFINITE = $INFINITE, MAGNITUDE = Bits(~Bits(0)) >> 1;

// The two zeros of a float are alike, and so are all its NaNs.
__device__ __forceinline__ bool differ(Bits a, Bits b) {
    if (INFINITE && (!((a | b) & MAGNITUDE) || ((a & MAGNITUDE) > INFINITE && (b & MAGNITUDE) > INFINITE))) return false;
    return a != b;
}

// Keeps the first value of each run, and stores the run's length. A tile does not know where its last run ends, so it
// stores that run's start instead. The last launch finds the length from the next tile's first run.
struct Chooser {
    u16 starts[TILE];

    struct FirstRun {
        usize number, start;
    };
    static __device__ FirstRun* first_runs(const Params& p) { return (FirstRun*)(p.slots + 1 + p.tiles); }

    // The warp's elements start at the position `start`.
    static __device__ __forceinline__ void choose(
        const Params& p, const Result (&results)[PACKS][WIDTH], u32 (&kept)[PACKS], Index start«, Faults& faults») {
        const u32 lane = threadIdx.x % 32;
        const Index earlier = min(max(start, Index(1)), Index(p.count)) - 1;
        Bits last = bits_as<Bits>(evaluate(p, load<1>(p, earlier), 0«, faults, earlier»));
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) {
            Bits before = from_lane(lane == 31 ? last : bits_as<Bits>(results[pack][WIDTH - 1]), lane - 1);
#pragma unroll
            for (int n = 0; n < WIDTH; ++n) {
                last = bits_as<Bits>(results[pack][n]);
                kept[pack] |= u32(differ(before, last)) << n;
                before = last;
            }
        }
        kept[0] |= start + lane == 0;
    }

    __device__ void note(u32 run, u32 start) { starts[run] = start; }

    __device__ void deliver(const Params& p, Index tile, usize place, u32 run, u32 runs) const {
        p.lengths[place] = run + 1 < runs ? starts[run + 1] - starts[run] : usize(tile) * TILE + starts[run];
    }

    __device__ void end_tile(const Params& p, Index tile, usize before, u32 runs) const {
        first_runs(p)[tile] = runs ? FirstRun{before, usize(tile) * TILE + starts[0]} : FirstRun{};
    }

    static __device__ void finish(const Params& p, usize thread, usize threads) {
        const usize total = *p.total;
        for (usize tile = thread; tile <= p.tiles; tile += threads) {
            const FirstRun next = tile < p.tiles ? first_runs(p)[tile] : FirstRun{total, p.count};
            if (next.number - 1 < p.capacity) p.lengths[next.number - 1] = next.start - p.lengths[next.number - 1];
        }
        for (usize place = total + thread; place < p.capacity; place += threads) p.lengths[place] = 0;
    }
};

