typedef words_of<Result> Words;
constexpr Index SPAN = LANES * WIDTH, TILE = WARPS * PACKS * SPAN;

// One thread's view of a sequence. Each partial result covers a run of elements, and is known by its end, which is the
// number of the sequence's elements up to and including the run's last.
struct Sequence {
    const Params& p;
    Index outer, column;
    «Faults faults;»

    __device__ Index position(Index element, usize length) const {
        return COLUMNS > 1 ? (outer * Index(length) + element) * Index(p.inner) + column : outer * Index(length) + element;
    }

    // Combines `b`, which ends at `end`, with `a`, which ends `span` elements earlier. It gives `b` unchanged if `a`
    // would lie before the sequence, or if no output needs `b`.
    __device__ __forceinline__ Result join(Result a, Result b, Index end, Index span) {
        if (end > Index(p.limit) || end == span) return b;
        «const u64 level = end & span ? 63 : 31 - __clz(u32(span)) + p.level;»
        «const u64 output = position((end << p.level) - !EXCLUSIVE, p.elements);»
        return combine(a, b«, faults, scanning_key(output, level)»);
    }

    // Goes up the tree. `x` starts as the totals of N runs of `span` elements each, from element `first` on. Each total
    // is replaced by that of the longest aligned run that ends at the same place.
    template <int N>
    __device__ __forceinline__ void up(Result (&x)[N], Index first, Index span) {
#pragma unroll
        for (int half = 1; half < N; half *= 2) {
#pragma unroll
            for (int n = 2 * half; n <= N; n += 2 * half) x[n - 1] = join(x[n - 1 - half], x[n - 1], first + n * span, half * span);
        }
    }

    // Goes down the tree, and turns what `up` left into the scan's results. `before` is the result that ends at
    // `first`, and `last` is the result at the end of the N runs.
    template <int N>
    __device__ __forceinline__ void down(Result (&x)[N], Result before, Result last, Index first, Index span) {
        x[N - 1] = last;
#pragma unroll
        for (int half = N / 2; half > 0; half /= 2) {
            x[half - 1] = join(before, x[half - 1], first + half * span, half * span);
#pragma unroll
            for (int n = 3 * half; n < N; n += 2 * half) x[n - 1] = join(x[n - 1 - half], x[n - 1], first + n * span, half * span);
        }
    }
};

// Reads a thread's values: from the input at level 0, and from the totals of the level below at any other. A read past
// the sequence's end reads its last element instead, and that value is never combined.
__device__ __forceinline__ void fetch(Sequence& s, Result (&x)[PACKS][WIDTH], Index first) {
    const Params& p = s.p;
    if (WIDTH > 1 && p.level == 0 && first + (PACKS - 1) * SPAN + WIDTH <= Index(p.length)) {
        const Index start = s.position(first, p.length);
        Inputs<WIDTH> in[PACKS];
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) in[pack] = load<WIDTH>(p, start + pack * SPAN);
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) {
            x[n / WIDTH][n % WIDTH] = evaluate(p, in[n / WIDTH], n % WIDTH«, s.faults, start + n / WIDTH * SPAN + n % WIDTH»);
        }
        return;
    }
    const auto at = [&](int n) { return s.position(min(first + n / WIDTH * SPAN + n % WIDTH, Index(p.length) - 1), p.length); };
    if (WARPS > 1 && p.level > 0) {
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) x[n / WIDTH][n % WIDTH] = bits_as<Result>(Words(((Words*)p.partials)[p.own + at(n)]));
        return;
    }
    Inputs<1> in[PACKS * WIDTH];
#pragma unroll
    for (int n = 0; n < PACKS * WIDTH; ++n) in[n] = load<1>(p, at(n));
#pragma unroll
    for (int n = 0; n < PACKS * WIDTH; ++n) x[n / WIDTH][n % WIDTH] = evaluate(p, in[n], 0«, s.faults, at(n)»);
}

// Writes one pack of results: to the output at level 0, and over this level's totals at any other.
__device__ __forceinline__ void deliver(const Sequence& s, Result (&x)[WIDTH], Result before, Index first) {
    const Params& p = s.p;
    if (EXCLUSIVE && p.level == 0) {
#pragma unroll
        for (int n = WIDTH - 1; n > 0; --n) x[n] = x[n - 1];
        x[0] = before;
        if (first == 0) x[0] = $IDENTITY;
    }
    const Index start = s.position(first, p.length);
    if (p.level == 0 && first + WIDTH <= Index(p.length)) return store<WIDTH>(p, start, x);
#pragma unroll
    for (int n = 0; n < WIDTH; ++n) {
        if (first + n >= Index(p.length)) break;
        if (p.level == 0) store<1>(p, start + n, x + n);
        else ((Words*)p.partials)[p.own + start + n] = bits_as<Words>(x[n]);
    }
}

// Goes up one tile's tree. Without FINISH it then stores the tile's total, and with FINISH it goes down again and
// stores the results. A team of threads takes one unit, which is one tile of COLUMNS neighbouring sequences. Threads
// that are left over repeat the last unit, and store nothing.
template <bool FINISH>
__device__ __forceinline__ void scan_tile(const Params& p) {
    constexpr u32 TEAM = WARPS * LANES * COLUMNS;
    const u32 lane = threadIdx.x % 32, member = lane / COLUMNS % LANES, warp = threadIdx.x / 32 % WARPS;
    const Index unit = Index(blockIdx.x) * (THREADS / TEAM) + threadIdx.x / TEAM;
    Index outer = min(unit, Index(p.units) - 1);
    const Index wanted = COLUMNS > 1 ? p.strips.split(outer) * COLUMNS + lane % COLUMNS : 0, tile = p.tiles.split(outer);
    const Index start = tile * TILE + warp * (PACKS * SPAN), first = start + member * WIDTH;
    Sequence s = {p, outer, min(wanted, Index(p.inner) - 1)«, Faults(p.log)»};
    const bool stores = unit < p.units && wanted == s.column;
    «s.faults.pool(p.log);»

    Result x[PACKS][WIDTH], packs[PACKS];
    fetch(s, x, first);
#pragma unroll
    for (int pack = 0; pack < PACKS; ++pack) {
        s.up(x[pack], first + pack * SPAN, 1);
        Result& own = x[pack][WIDTH - 1];
#pragma unroll
        for (u32 half = 1; half < LANES; half *= 2) {
            «s.faults.pool(p.log);»
            const Result other = from_lane(own, lane - half * COLUMNS);
            if ((member + 1) % (2 * half) == 0) own = s.join(other, own, first + pack * SPAN + WIDTH, half * WIDTH);
        }
        packs[pack] = LANES > 1 ? from_lane(own, lane + (LANES - 1 - member) * COLUMNS) : own;
    }
    «s.faults.pool(p.log);»
    s.up(packs, start, SPAN);

    // The results where this warp's part starts and ends. The first is not used at the start of a sequence.
    Result before = packs[0], last = packs[PACKS - 1];
    if constexpr (WARPS > 1) {
        constexpr int WORDS = sizeof(Words) / 4;
        __shared__ u32 exchange[WARPS + 2][WORDS][COLUMNS];
        const auto put = [&](u32 place, Words words) {
            for (int word = 0; word < WORDS; ++word) exchange[place][word][lane] = words.at[word];
        };
        const auto get = [&](u32 place) {
            Words words;
            for (int word = 0; word < WORDS; ++word) words.at[word] = exchange[place][word][lane % COLUMNS];
            return bits_as<Result>(words);
        };
        Words* const upper = (Words*)p.partials + p.upper;
        if (member == 0) {
            put(warp, bits_as<Words>(last));
            if (FINISH && warp < 2) {
                const Index end = tile + warp - 1;
                put(WARPS + warp, end < Index(p.upper_length) ? upper[s.position(end, p.upper_length)] : Words{});
            }
        }
        «s.faults.pool(p.log);»
        __syncthreads();
        Result warps[WARPS];
#pragma unroll
        for (int n = 0; n < WARPS; ++n) warps[n] = get(n);
        s.up(warps, tile * TILE, PACKS * SPAN);
        if constexpr (FINISH) {
            before = get(WARPS);
            s.down(warps, before, tile < Index(p.upper_length) ? get(WARPS + 1) : warps[WARPS - 1], tile * TILE, PACKS * SPAN);
#pragma unroll
            for (int n = 0; n < WARPS; ++n) {
                if (n + 1 == warp) before = warps[n];
                if (n == warp) last = warps[n];
            }
        } else if (stores && threadIdx.x < COLUMNS) {
            upper[s.position(tile, p.upper_length)] = bits_as<Words>(warps[WARPS - 1]);
        }
    }

    if constexpr (FINISH) {
        s.down(packs, before, last, start, SPAN);
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) {
            if (pack > 0) before = packs[pack - 1];
            Result own = member == LANES - 1 ? packs[pack] : x[pack][WIDTH - 1];
#pragma unroll
            for (u32 half = LANES / 2; half > 0; half /= 2) {
                «s.faults.pool(p.log);»
                const Result other = from_lane(own, lane - half * COLUMNS);
                if ((member + 1) % (2 * half) == half) {
                    own = s.join(member < half ? before : other, own, first + pack * SPAN + WIDTH, half * WIDTH);
                }
            }
            «s.faults.pool(p.log);»
            const Result other = LANES > 1 ? from_lane(own, lane - COLUMNS) : before;
            if (member > 0) before = other;
            s.down(x[pack], before, own, first + pack * SPAN, 1);
            if (stores) deliver(s, x[pack], before, first + pack * SPAN);
        }
    }
    «s.faults.report(p.log);»
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) { scan_tile<false>(p); }

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) { scan_tile<true>(p); }
