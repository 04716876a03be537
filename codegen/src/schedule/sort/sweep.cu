// The scratch memory starts with this. The first launch clears it, and the tables that follow it.
struct Header {
    u64 ones, zeros;  // the bits that are set in some rank, and those that are clear in some rank
    u32 tickets[8];   // for each digit, how many tiles have been taken
};

__device__ __forceinline__ Header& header(const Params& p) { return *(Header*)p.scratch; }
__device__ __forceinline__ Index* table(const Params& p, usize offset, usize row) { return (Index*)(p.scratch + offset) + row * RADIX; }
__device__ __forceinline__ List list(const Params& p, u32 number) { return {p.scratch + p.lists[number % 2], p.capacity}; }

// A mask of the digits that are sorted by. A digit that is the same in every key is left out, unless all are.
__device__ __forceinline__ u32 varying_digits(const Params& p) {
    const u64 varying = header(p).ones & header(p).zeros;
    u32 digits = 0;
#pragma unroll
    for (u32 digit = 0; digit < DIGITS; ++digit) digits |= u32(digit < p.digits && (varying >> 8 * digit) % RADIX) << digit;
    return digits ? digits : 1;
}

__device__ __forceinline__ void clear(const Params& p) {
    for (usize at = usize(blockIdx.x) * THREADS + threadIdx.x; at < p.cleared; at += usize(gridDim.x) * THREADS) {
        ((uint4*)p.scratch)[at] = {};
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) { clear(p); }

// Gives a thread its items of the tile that starts at `first`, from the input or from a list. Those past the end repeat
// the last, and the launch that counts tells them apart by giving false.
template <bool COMPUTES, typename Visit>
__device__ __forceinline__ void read_tile(const Params& p, List from, Index sequence, Index first, Index length, Visit visit) {
    const auto element_of = [&](int n) { return min(first + slot_of(n, ITEMS), length - 1); };
    if constexpr (COMPUTES) {
        for_each_item(p, [&](int n, Index& row, Index& element) { row = sequence, element = element_of(n); }, visit);
    } else {
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) visit(n, from[sequence * length + element_of(n)]);
    }
}

// A block counts the values of every digit, in one piece of a sequence. If it is the only block, it clears for itself.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    __shared__ u32 counts[DIGITS * RADIX];
    for (u32 at = threadIdx.x; at < DIGITS * RADIX; at += THREADS) counts[at] = 0;
    if (p.counting_clears) clear(p);
    if (__syncthreads_or(threadIdx.x == 0 && is_skipped(p, true))) return;
    Index piece = blockIdx.x;
    const Index sequence = p.sequences.split(piece), length = Index(p.length), start = piece * Index(p.piece);
    Rank ones = 0, zeros = 0;
#pragma unroll 1
    for (Index first = start; first < min(start + Index(p.piece), length); first += TILE) {
        read_tile<!SELECTS>(p, list(p, 0), sequence, first, length, [&](int n, Item item) {
            const Index element = first + slot_of(n, ITEMS);
            if (element >= length) return false;
            if (KEEPS && !SELECTS) list(p, 0).put(sequence * length + element, item);
            ones |= rank_of(item.key), zeros |= ~rank_of(item.key);
#pragma unroll
            for (u32 digit = 0; digit < DIGITS; ++digit) {
                if (HAS_ALL_DIGITS || digit < p.digits) atomicAdd(counts + digit * RADIX + digit_of(item.key, digit), 1);
            }
            return true;
        });
    }
    ones = in_any_lane(ones), zeros = in_any_lane(zeros);
    if (threadIdx.x % 32 < 2) {
        u64* seen = &header(p).ones + threadIdx.x % 32;
        const u64 bits = threadIdx.x % 32 ? zeros : ones;
        if (bits & ~*(volatile u64*)seen) atomicOr(seen, bits);
    }
    __syncthreads();
    for (u32 at = threadIdx.x; at < DIGITS * RADIX; at += THREADS) {
        if (counts[at]) atomicAdd(table(p, p.counts, usize(sequence) * DIGITS) + at, Index(counts[at]));
    }
}

// Tiles hand each other their counts in slots. A slot's top two bits are its stage, which each pass raises twice: once
// for the tile's own count, and once for the place after its last item. So no pass has to clear the slots for the next.
constexpr int STAGE_SHIFT = 8 * sizeof(Index) - 2;

__device__ __forceinline__ void publish(volatile Index* slot, u32 stage, Index count) { *slot = Index(stage) << STAGE_SHIFT | count; }

// The place of a tile's first item with this thread's value of the digit. It only ever waits for earlier tickets.
__device__ __forceinline__ Index look_back(const Params& p, const volatile Index* slot, u32 pass) {
    for (Index place = 0;;) {
        slot -= p.sequences.value * RADIX;
        const auto news_in = [&](Index word) { return (u32(word >> STAGE_SHIFT) - 2 * pass) % 4; };
        Index word;
        while (!news_in(word = *slot)) back_off();
        place += word << 2 >> 2;
        if (news_in(word) == 2) return place;
    }
}

// One pass, in which a block moves a tile of items to their places in the order of one digit. Blocks take their tiles
// from a counter, so every tile that a block waits for belongs to a block that is already running.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) $ENTRY2(const __grid_constant__ Params p) {
    __shared__ u32 ticket;
    __shared__ Index shifts[RADIX];
    const u32 digit = u32(p.digit), digits = varying_digits(p), pass = __popc(digits & ((1 << digit) - 1));
    if (!(digits >> digit & 1)) return;
    if (threadIdx.x == 0) ticket = is_skipped(p, false) ? ~0u : atomicAdd(header(p).tickets + digit, 1);
    __syncthreads();
    if (ticket == ~0u) return;
    Index tile = ticket;
    volatile Index* slot = table(p, p.slots, tile) + threadIdx.x;
    const Index sequence = p.sequences.split(tile), length = Index(p.length), first = tile * TILE;
    const u32 count = u32(min(length - first, Index(TILE)));

    Item items[ITEMS];
    const auto hold = [&](int n, Item item) { items[n] = item; };
    if (KEEPS || SELECTS || pass > 0) read_tile<false>(p, list(p, pass), sequence, first, length, hold);
    else read_tile<!KEEPS && !SELECTS>(p, {}, sequence, first, length, hold);
    // No tile follows a sequence's last, so the items past the end are never counted by another.
    const bool is_followed = first + TILE < length;
    u32 total;
    const u32 start = stage_in_order(items, ITEMS, count, [&](Item item) { return digit_of(item.key, digit); }, [&](u32 own) {
        total = own;
        if (tile > 0 && is_followed) publish(slot, 2 * pass + 1, own);
    });
    Index place = 0;
    if (tile == 0) place = sum_before(threadIdx.x < RADIX ? table(p, p.counts, usize(sequence) * DIGITS + digit)[threadIdx.x] : 0);
    if (threadIdx.x < RADIX) {
        if (tile > 0) place = look_back(p, slot, pass);
        if (is_followed) publish(slot, 2 * pass + 2, place + total);
        shifts[threadIdx.x] = place - start;
    }
    __syncthreads();

    const auto place_of = [&](Item item, u32 at) { return shifts[digit_of(item.key, digit)] + at; };
    if (DELIVERS && digits >> digit == 1) {
#pragma unroll(LOADS)
        for (u32 at = threadIdx.x; at < count; at += THREADS) deliver(p, staged()[at], sequence, place_of(staged()[at], at));
    } else {
#pragma unroll 4
        for (u32 at = threadIdx.x; at < count; at += THREADS) list(p, pass + 1).put(sequence * length + place_of(staged()[at], at), staged()[at]);
    }
}

