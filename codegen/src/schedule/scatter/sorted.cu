constexpr Index NONE = ~Index(0);
constexpr int WARPS = THREADS / 32;

// The update at this place in the order that has been sorted so far. Past the last update, the row is NONE.
__device__ __forceinline__ Update sorted(const Params& p, Index at) {
    if (at >= Index(p.updates)) return {NONE, 0};
    return p.sorted_bits == 0 ? unsorted(p, at) : ((const Update*)p.scratch)[p.from + at];
}

__device__ inline bool is_skipped(const Params& p) { return IS_BINNING ? must_spare_target(p.log) : p.log.follows_fault(); }

__device__ inline u32 digit_of(const Params& p, Update update) { return update.row >> p.sorted_bits & (THREADS - 1); }

__device__ inline Index& digit_count(const Params& p, u32 block) {
    return p.scratch[4 * p.updates + block * THREADS + threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    __shared__ u32 counts[THREADS];
    counts[threadIdx.x] = 0;
    // The launch that computes the updates goes on after a fault of its own, since a lower position may fail too.
    if (__syncthreads_or(threadIdx.x == 0 && (p.sorted_bits == 0 ? p.log.follows_fault() : is_skipped(p)))) return;
    const Index start = blockIdx.x * Index(p.share);
    for (Index first = start + threadIdx.x; first < start + Index(p.share); first += THREADS * ITEMS) {
        if (p.sorted_bits == 0) {
            find_updates(p, first, [&](Update update) { atomicAdd(counts + digit_of(p, update), 1); });
            continue;
        }
        Update held[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) held[n] = sorted(p, first + n * THREADS);
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            if (held[n].row != NONE) atomicAdd(counts + digit_of(p, held[n]), 1);
        }
    }
    __syncthreads();
    digit_count(p, blockIdx.x) = counts[threadIdx.x];
}

// The place of this block's first update whose digit is this thread's number. It comes after all updates with lower
// digits, and after those with the same digit in earlier blocks.
__device__ inline Index first_place(const Params& p) {
    __shared__ Index totals[WARPS];
    Index earlier = 0, total = 0;
#pragma unroll 8
    for (u32 block = 0; block < gridDim.x; ++block) {
        const Index count = digit_count(p, block);
        total += count, earlier += block < blockIdx.x ? count : 0;
    }
    Index running = total;
    for (u32 gap = 1; gap < 32; gap *= 2) {
        const Index other = __shfl_up_sync(~0u, running, gap);
        if (threadIdx.x % 32 >= gap) running += other;
    }
    if (threadIdx.x % 32 == 31) totals[threadIdx.x / 32] = running;
    __syncthreads();
    for (u32 warp = 0; warp < threadIdx.x / 32; ++warp) running += totals[warp];
    return running - total + earlier;
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    __shared__ Index places[WARPS][THREADS];
    if (__syncthreads_or(threadIdx.x == 0 && is_skipped(p))) return;
    const u32 warp = threadIdx.x / 32;
    const Index start = blockIdx.x * Index(p.share), end = min(start + Index(p.share), Index(p.updates));
    Index next = first_place(p);
    for (Index first = start; first < end; first += THREADS * ITEMS) {
        Update held[ITEMS];
        Index ranks[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) held[n] = sorted(p, first + (warp * ITEMS + n) * 32 + threadIdx.x % 32);
        for (u32 digit = threadIdx.x % 32; digit < THREADS; digit += 32) places[warp][digit] = 0;
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            const u32 digit = digit_of(p, held[n]), alike = __match_any_sync(~0u, held[n].row == NONE ? THREADS : digit);
            __syncwarp();
            ranks[n] = places[warp][digit] + __popc(alike & lanes_below());
            __syncwarp();
            if (held[n].row != NONE && !(alike & lanes_below())) places[warp][digit] += __popc(alike);
        }
        __syncthreads();
        for (u32 other = 0; other < WARPS; ++other) {
            const Index count = places[other][threadIdx.x];
            places[other][threadIdx.x] = next, next += count;
        }
        __syncthreads();
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            if (held[n].row != NONE) ((Update*)p.scratch)[p.to + places[warp][digit_of(p, held[n])] + ranks[n]] = held[n];
        }
        __syncwarp();
    }
}

// A team is LANES threads, which are its members. A team of one has nothing to exchange.
template <typename T>
__device__ __forceinline__ T from_member(T value, u32 member) { return LANES > 1 ? from_lane(value, member) : value; }
__device__ __forceinline__ u32 members_with(bool holds) { return LANES > 1 ? __ballot_sync(~0u, holds) : holds; }

// A team takes one column of LANES sorted updates. The thread that has a row's first update folds all of that row's
// updates, in order.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY2(const __grid_constant__ Params p) {
    if (__syncthreads_or(threadIdx.x == 0 && is_skipped(p))) return;
    Index team = (Index(blockIdx.x) * THREADS + threadIdx.x) / LANES;
    const u32 member = threadIdx.x % LANES;
    const Index length = Index(p.length.value), column = p.length.split(team), at = team * LANES + member;
    const auto value_of = [&](Index update) { return value_at(p, update, column); };
    Update own = sorted(p, at);
    // The updates that a mask leaves out have been sorted to the end.
    if (own.row >= Index(p.target_rows)) own.row = NONE;
    const bool differs = own.row == NONE || at == 0 || sorted(p, at - 1).row != own.row, leads = differs && own.row != NONE;
    const u32 leaders = members_with(leads), later = members_with(differs) >> member >> 1;
    if (!leaders) return;

    Faults faults(p.log);
    const Index place = own.row * length + column;
    const Result value = value_of(own.number);
    Result result = value;
    if (leads) result = $TARGET;
    const u32 run = !leads ? 0 : later ? __ffs(later) : LANES - member;
    for (u32 step = 0; members_with(step < run); ++step) {
        const Result next = from_member(value, member + step);
        const Index number = from_member(own.number, member + step);
        if (step < run) result = combine(result, next, faults, key_of(number * length + column));
    }

    // The team's last row may have more updates beyond the team's own. All of the team's threads fetch those, for the
    // one thread that folds them.
    const u32 last = 31 - __clz(leaders);
    const Index row = from_member(own.row, last);
    for (Index first = at + LANES; sorted(p, first - member).row == row; first += LANES * AHEAD) {
        Update updates[AHEAD];
        Result values[AHEAD];
#pragma unroll
        for (int n = 0; n < AHEAD; ++n) updates[n] = sorted(p, first + n * LANES);
#pragma unroll
        for (int n = 0; n < AHEAD; ++n) values[n] = updates[n].row == row ? value_of(updates[n].number) : value;
#pragma unroll
        for (int n = 0; n < AHEAD; ++n) {
            const u32 count = __popc(members_with(updates[n].row == row));
            for (u32 step = 0; step < count; ++step) {
                const Result next = from_member(values[n], step);
                const Index number = CAN_FAIL ? from_member(updates[n].number, step) : 0;
                if (member == last) result = combine(result, next, faults, key_of(number * length + column));
            }
        }
    }
    faults.report(p.log);
    if (leads) store<1>(p, place, &result);
}
