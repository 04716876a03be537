// A block takes `p.rows` whole sequences. Its slots count through their elements as those lie in memory, and an item's
// cargo is the slot that it started in.
__device__ __forceinline__ void split_slot(const Params& p, Index slot, Index& row, Index& element) {
    if (IS_INTERLEAVED) element = slot, row = p.rows.split(element);
    else row = slot, element = p.length.split(row);
}

__device__ __forceinline__ u32 slot_for(const Params& p, u32 row, u32 element) {
    return IS_INTERLEAVED ? element * u32(p.rows.value) + row : row * u32(p.length.value) + element;
}

// Each item's place is the number of items of its sequence that come before it.
__device__ __forceinline__ void sort_by_counting(const Params& p, u32 count) {
    __shared__ Key ranks[TILE];
    Item items[ITEMS];
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        const u32 slot = n * THREADS + threadIdx.x;
        if (slot < count) items[n] = staged()[slot], ranks[slot] = rank_of(items[n].key);
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        const u32 slot = n * THREADS + threadIdx.x;
        if (slot >= count) break;
        Index row, element;
        split_slot(p, slot, row, element);
        const Rank own = rank_of(items[n].key);
        u32 place = 0;
#pragma unroll 4
        for (u32 other = 0; other < u32(p.length.value); ++other) {
            const Rank rank = ranks[slot_for(p, row, other)];
            place += other < element ? rank <= own : rank < own;
        }
        staged().put(slot_for(p, row, place), items[n]);
    }
    __syncthreads();
}

// The items are sorted by each digit in which some of them differ, and last by their sequence.
__device__ __forceinline__ void sort_by_digits(const Params& p, u32 count, Rank varying) {
    const u32 held = (count + THREADS - 1) / THREADS;
#pragma unroll 1
    for (u32 digit = 0; digit <= DIGITS; ++digit) {
        if (digit < DIGITS ? (varying >> 8 * digit) % RADIX == 0 : p.rows.value == 1) continue;
        Item items[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            if (n < held) items[n] = staged()[min(slot_of(n, held), count - 1)];
        }
        __syncthreads();
        const auto value_of = [&](Item item) {
            Index row, element;
            split_slot(p, item.cargo, row, element);
            return digit < DIGITS ? digit_of(item.key, digit) : u32(row);
        };
        stage_in_order(items, held, count, value_of, [](u32) {});
        __syncthreads();
    }
}

// Rows that are left over repeat the last sequence, and store nothing.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) $ENTRY0(const __grid_constant__ Params p) {
    __shared__ Rank seen[2];
    const Index first = Index(blockIdx.x) * Index(p.rows.value);
    const u32 count = u32(p.rows.value) * u32(p.length.value);
    if (!COUNTS && threadIdx.x < 2) seen[threadIdx.x] = 0;
    if (!COUNTS) __syncthreads();
    Rank ones = 0, zeros = 0;
    const auto locate = [&](int n, Index& sequence, Index& element) {
        split_slot(p, min(n * THREADS + threadIdx.x, count - 1), sequence, element);
        sequence = min(first + sequence, Index(p.sequences) - 1);
    };
    for_each_item(p, locate, [&](int n, Item item) {
        const u32 slot = n * THREADS + threadIdx.x;
        ones |= rank_of(item.key), zeros |= ~rank_of(item.key);
        if (slot < count) staged().put(slot, {item.key, Cargo(slot)});
    });
    if constexpr (COUNTS) {
        sort_by_counting(p, count);
    } else {
        ones = in_any_lane(ones), zeros = in_any_lane(zeros);
        if (threadIdx.x % 32 < 2) atomicOr(seen + threadIdx.x % 32, threadIdx.x % 32 ? zeros : ones);
        __syncthreads();
        sort_by_digits(p, count, seen[0] & seen[1]);
    }
#pragma unroll(LOADS)
    for (u32 slot = threadIdx.x; slot < count; slot += THREADS) {
        Index row, place, element;
        split_slot(p, slot, row, place);
        if (first + row >= p.sequences || place >= p.k) continue;
        const Item item = staged()[COUNTS ? slot : row * u32(p.length.value) + place];
        split_slot(p, item.cargo, row, element);
        deliver(p, {item.key, Cargo(element)}, first + row, place);
    }
}
