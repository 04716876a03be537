// Goes up one tile's tree. Without FINISH it then stores the tile's total, and with FINISH it goes down again and
// stores the results. A team of threads takes one unit, which is one tile of STRIP neighbouring sequences. Threads
// that are left over repeat the last unit, and store nothing.
template <bool FINISH>
__device__ __forceinline__ void scan_tile(const Params& p) {
    constexpr u32 TEAM = WARPS * LANES * STRIP;
    const u32 lane = threadIdx.x % 32, member = lane / COLUMNS % LANES, warp = threadIdx.x / 32 % WARPS;
    const Index unit = block_number(p) * (THREADS / TEAM) + threadIdx.x / TEAM;
    Index outer = min(unit, Index(p.units) - 1);
    const Index left = STRIP > 1 ? p.strips.split(outer) * STRIP : 0, wanted = left + column_in_strip(), tile = p.tiles.split(outer);
    const Index start = tile * TILE + warp * (PACKS * SPAN), first = start + member * WIDTH;
    Sequence s = {p, outer, min(wanted, Index(p.inner) - 1)«, Faults(p.log)»};
    const bool stores = unit < p.units && wanted == s.column;
    «s.faults.pool(p.log);»

    Result x[PACKS][WIDTH], packs[PACKS];
    fetch(s, x, first, left);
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
        __shared__ u32 exchange[WARPS + 1][WORDS][STRIP];
        const auto put = [&](u32 place, Result value) {
            const Words words = bits_as<Words>(value);
            for (int word = 0; word < WORDS; ++word) exchange[place][word][column_in_strip()] = words.at[word];
        };
        const auto get = [&](u32 place) {
            Words words;
            for (int word = 0; word < WORDS; ++word) words.at[word] = exchange[place][word][column_in_strip()];
            return bits_as<Result>(words);
        };
        if (member == 0) put(warp, last);
        «s.faults.pool(p.log);»
        __syncthreads();
        if (warp == 0) {
            Result warps[WARPS];
#pragma unroll
            for (int n = 0; n < WARPS; ++n) warps[n] = get(n);
            s.up(warps, tile * TILE, PACKS * SPAN);
            const Ends ends = ends_of<FINISH>(s, tile, warps[WARPS - 1], stores && member == 0);
            __syncwarp();
            if (FINISH && member == 0) {
                s.down(warps, ends.before, ends.last, tile * TILE, PACKS * SPAN);
                put(0, ends.before);
#pragma unroll
                for (int n = 0; n < WARPS; ++n) put(n + 1, warps[n]);
            }
        }
        if constexpr (FINISH) {
            «s.faults.pool(p.log);»
            __syncthreads();
            before = get(warp), last = get(warp + 1);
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
            if (EXCLUSIVE && p.level == 0) exclude(p, x[pack], before, first + pack * SPAN);
            deliver(s, x[pack], first + pack * SPAN, left, stores);
        }
    }
    «s.faults.report(p.log);»
}

// The first kernel clears the slots of a scan that looks back, and otherwise finds the tiles' totals.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    if constexpr (LOOKS_BACK) {
        for (usize at = blockIdx.x * THREADS + threadIdx.x; at < p.cleared; at += gridDim.x * THREADS) ((uint4*)p.partials)[at] = {};
    } else {
        scan_tile<LOOKS_BACK>(p);
    }
}

// Left to itself, ptxas spills a few registers to fit one more block. Other blocks must load while one looks back, so
// it is told how many to make room for.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS) $ENTRY1(const __grid_constant__ Params p) { scan_tile<true>(p); }
