// A tile's slot holds a count above two bits, which say whether that is of the tile alone or of all tiles up to it. One
// access moves all of that, so no fence is needed.
constexpr u64 OWN = 1, THROUGH = 2;

// A whole warp calls this, to learn how many values the earlier tiles keep.
__device__ __forceinline__ usize look_back(const Params& p, Index tile, u32 own) {
    volatile u64* slots = p.slots + 1;
    const u32 lane = threadIdx.x % 32;
    if (lane == 0 && tile > 0) slots[tile] = u64(own) << 2 | OWN;
    usize before = 0;
    for (Index end = tile; end > 0; end -= 32) {
        u64 slot = lane < end ? 0 : THROUGH;
        while (!slot && !(slot = slots[end - 1 - lane])) back_off();
        const u32 complete = __ballot_sync(~0u, slot & THROUGH);
        usize sum = complete & lanes_below() ? 0 : slot >> 2;
#pragma unroll
        for (u32 half = 16; half > 0; half /= 2) sum += from_lane(sum, lane ^ half);
        before += sum;
        if (complete) break;
    }
    if (lane == 0) slots[tile] = (before + own) << 2 | THROUGH;
    return before;
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    for (usize at = blockIdx.x * THREADS + threadIdx.x; at <= p.tiles; at += gridDim.x * THREADS) p.slots[at] = 0;
}

// Blocks take their tiles from a counter. Whatever order the card starts them in, every tile that a block waits for
// then belongs to a block that is already running.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY1(const __grid_constant__ Params p) {
    __shared__ Staged staged;
    __shared__ Chooser chooser;
    __shared__ u32 ticket, counts[WARPS];
    __shared__ usize earlier;
    if (threadIdx.x == 0) ticket = p.tiles > 1 ? atomicAdd((u32*)p.slots, 1) : 0;
    // The compiler may read the first note even if the tile keeps nothing.
    if (threadIdx.x == 0) chooser.note(0, 0);
    __syncthreads();
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const Index tile = ticket, count = Index(p.count), start = tile * TILE + warp * RUN, first = start + lane * WIDTH;
    «Faults faults(p.log);»

    Result results[PACKS][WIDTH];
    u32 kept[PACKS] = {};
    if (start + RUN <= count) {
        Inputs<WIDTH> in[PACKS];
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) in[pack] = load<WIDTH, true>(p, first + pack * SPAN);
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) {
            settle(in[pack]);
#pragma unroll
            for (int n = 0; n < WIDTH; ++n) results[pack][n] = evaluate(p, in[pack], n«, faults, first + pack * SPAN + n»);
        }
        Chooser::choose(p, results, kept, start«, faults»);
    } else {
        // A position past the end stands for the last one, and is never kept.
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) {
            const Index position = min(first + n / WIDTH * SPAN + n % WIDTH, count - 1);
            results[n / WIDTH][n % WIDTH] = evaluate(p, load<1>(p, position), 0«, faults, position»);
        }
        Chooser::choose(p, results, kept, start«, faults»);
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) kept[pack] &= (1u << min(count - min(first + pack * SPAN, count), Index(WIDTH))) - 1;
    }
    «faults.report(p.log);»

    // How many values the warp keeps before each of this thread's packs. Two packs' counts share a word.
    u32 ranks[PACKS], in_warp = 0;
#pragma unroll
    for (int pack = 0; pack < PACKS; pack += 2) {
        if constexpr (WIDTH == 1) {
#pragma unroll
            for (int n = pack; n < pack + 2 && n < PACKS; ++n) {
                const u32 lanes = __ballot_sync(~0u, kept[n]);
                ranks[n] = in_warp + __popc(lanes & lanes_below()), in_warp += __popc(lanes);
            }
        } else {
            const u32 own = __popc(kept[pack]) | (PACKS > 1 ? __popc(kept[(pack + 1) % PACKS]) << 16 : 0);
            u32 through = own;
#pragma unroll
            for (u32 half = 1; half < 32; half *= 2) {
                const u32 other = from_lane(through, lane - half);
                if (lane >= half) through += other;
            }
            const u32 all = from_lane(through, 31), before = through - own;
            ranks[pack] = in_warp + u16(before), in_warp += u16(all);
            if (PACKS > 1) ranks[(pack + 1) % PACKS] = in_warp + (before >> 16), in_warp += all >> 16;
        }
    }
    if (lane == 0) counts[warp] = in_warp;
    __syncthreads();
    u32 before_warp = 0, in_tile = 0;
#pragma unroll
    for (u32 other = 0; other < WARPS; ++other) before_warp += other < warp ? counts[other] : 0, in_tile += counts[other];

    if (warp == 0) {
        const usize before = look_back(p, tile, in_tile);
        if (lane == 0) earlier = before;
        if (lane == 0 && tile == p.tiles - 1) *p.total = before + in_tile;
    }
    const auto rank_of = [&](int pack, int n) { return before_warp + ranks[pack] + __popc(kept[pack] & ((1u << n) - 1)); };
#pragma unroll
    for (int item = 0; STAGES && item < PACKS * WIDTH; ++item) {
        const int pack = item / WIDTH, n = item % WIDTH;
        if (!(kept[pack] >> n & 1)) continue;
        put(staged, rank_of(pack, n), results[pack][n]);
        chooser.note(rank_of(pack, n), warp * RUN + pack * SPAN + lane * WIDTH + n);
    }
    __syncthreads();
    const usize before = earlier;
    const u32 stored = min(usize(in_tile), p.capacity - min(before, p.capacity));
    if constexpr (STAGES) {
        // Each warp's stores start at a multiple of 32 elements, so that they fill whole sectors.
        for (i32 rank = threadIdx.x - u32(before) % 32; rank < i32(stored); rank += THREADS) {
            if (rank >= 0) copy_out(p, before + rank, staged, rank), chooser.deliver(p, tile, before + rank, rank, in_tile);
        }
        if (threadIdx.x == 0) chooser.end_tile(p, tile, before, in_tile);
    } else {
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) {
            if (kept[pack] && rank_of(pack, 0) < stored) put(p, before + rank_of(pack, 0), results[pack][0]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY2(const __grid_constant__ Params p) {
    const usize thread = blockIdx.x * THREADS + threadIdx.x, threads = gridDim.x * THREADS, total = *p.total;
    for (usize place = total / 32 * 32 + thread; place < p.capacity; place += threads) {
        if (place >= total) pad(p, place);
    }
    Chooser::finish(p, thread, threads);
}
