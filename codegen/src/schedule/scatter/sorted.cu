constexpr Index NONE = ~Index(0);

struct Update { Index row, number; };

// The update at this place of the sorted list. Past the last update, the row is NONE.
__device__ __forceinline__ Update sorted(const Params& p, List updates, Index at) {
    if (at >= Index(p.length)) return {NONE, 0};
    const Item item = updates[at];
    return {item.key, item.cargo};
}

// A team is LANES threads, which are its members. A team of one has nothing to exchange.
template <typename T>
__device__ __forceinline__ T from_member(T value, u32 member) { return LANES > 1 ? from_lane(value, member) : value; }
__device__ __forceinline__ u32 members_with(bool holds) { return LANES > 1 ? __ballot_sync(~0u, holds) : holds; }

// A team takes one column of LANES sorted updates. The thread that has a row's first update folds all of that row's
// updates, in order.
extern "C" __global__ void __launch_bounds__(FOLDING_THREADS) $ENTRY3(const __grid_constant__ Params p) {
    if (__syncthreads_or(threadIdx.x == 0 && is_skipped(p, false))) return;
    const List all = list(p, __popc(varying_digits(p)));
    Index team = (Index(blockIdx.x) * FOLDING_THREADS + threadIdx.x) / LANES;
    const u32 member = threadIdx.x % LANES;
    const Index length = Index(p.row_length.value), column = p.row_length.split(team), at = team * LANES + member;
    const auto value_of = [&](Index update) { return value_at(p, update, column); };
    Update own = sorted(p, all, at);
    // The updates that a mask leaves out have been sorted to the end.
    if (own.row >= Index(p.target_rows)) own.row = NONE;
    const bool differs = own.row == NONE || at == 0 || sorted(p, all, at - 1).row != own.row, leads = differs && own.row != NONE;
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
    for (Index first = at + LANES; sorted(p, all, first - member).row == row; first += LANES * AHEAD) {
        Update updates[AHEAD];
        Result values[AHEAD];
#pragma unroll
        for (int n = 0; n < AHEAD; ++n) updates[n] = sorted(p, all, first + n * LANES);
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
