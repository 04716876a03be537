// Tiles hand each other the totals of aligned runs of tiles. A tile's number is written in base RADIX. Each digit stands
// for that many earlier runs, which as many lanes fetch at once. So a tile waits for at most one other in each digit,
// and never for a chain of them. The runs are combined in the documented order.
constexpr u32 RADIX = LANES > 2 ? LANES : 2, DIGIT_BITS = halvings(RADIX);

// A slot has some bits of a total in its low half, and a mark in its high half. One access moves both, so no fence is
// needed between them. The first launch clears every slot, and the counter that comes before them.
typedef $SLOT Slot;
constexpr Slot MARK = Slot(1) << 4 * sizeof(Slot);

// A tile publishes the total of the longest aligned run of 2^shift tiles that it ends, where `shift` is a whole number of
// digits. The slots are sorted by that length, so that the lanes which fetch one digit's runs share their sectors.
__device__ inline volatile Slot& slot_of(const Sequence& s, Index tile, u32 shift, int word) {
    const Index tiles = Index(s.p.tiles.value), run = (tile + 1) >> shift;
    const Index slot = tiles - (tiles >> shift) + run - 1 - run / RADIX;
    return ((Slot*)(s.p.partials + 4))[word * s.p.slots + s.position<true>(slot, tiles)];
}

__device__ __forceinline__ void publish(const Sequence& s, Index tile, u32 shift, Result total) {
    const Words words = bits_as<Words>(total);
#pragma unroll
    for (int word = 0; word < WORDS; ++word) slot_of(s, tile, shift, word) = MARK | words.at[word];
}

__device__ __forceinline__ Result wait_for(const Sequence& s, Index tile, u32 shift) {
    Words words;
    for (Slot marks = 0; !marks;) {
        marks = MARK;
#pragma unroll
        for (int word = 0; word < WORDS; ++word) {
            const Slot slot = slot_of(s, tile, shift, word);
            marks &= slot, words.at[word] = u32(slot);
        }
    }
    return bits_as<Result>(words);
}

// The runs of 2^shift tiles that one digit of a tile's number stands for. Each lane holds the total of the longest
// aligned run that ends with its own.
struct Runs {
    Result own;

    __device__ __forceinline__ Runs(Sequence& s, Index tile, u32 shift) : own() {
        const u32 lane = threadIdx.x % 32, member = lane / COLUMNS, digit = tile >> shift & (RADIX - 1);
        const Index end = ((tile >> shift) - digit + member + 1) << shift;
        if (member < digit) own = wait_for(s, end - 1, shift);
#pragma unroll
        for (u32 half = 1; half < RADIX / 2; half *= 2) {
            const Result other = from_lane(own, lane - half * COLUMNS);
            if (member < digit && (member + 1) % (2 * half) == 0) own = s.join(other, own, end * TILE, (Index(half) << shift) * TILE);
        }
    }

    __device__ __forceinline__ Result ending_with(u32 run) const {
        return LANES > 1 ? from_lane(own, run * COLUMNS + threadIdx.x % COLUMNS) : own;
    }
};

// A whole warp calls this, and its member 0 gets the ends. It only ever waits for tiles with lower numbers.
__device__ __forceinline__ Ends look_back(Sequence& s, Index tile, Result total, bool publishes) {
    // `total` grows into that of the longest aligned run that ends with this tile, which is `span` tiles long.
    const Index end = (tile + 1) * TILE, span = (tile + 1) & ~tile;
    const auto extend = [&](const Runs& runs, u32 shift) {
        const u32 digit = tile >> shift & (RADIX - 1);
#pragma unroll 1
        for (u32 bit = 1; digit & bit; bit *= 2) total = s.join(runs.ending_with(digit - bit), total, end, (Index(bit) << shift) * TILE);
    };
    // Later tiles are given what they need before this one waits for anything else.
    u32 own_shift = 0;
#pragma unroll 1
    for (; span >> own_shift >= RADIX; own_shift += DIGIT_BITS) extend(Runs(s, tile, own_shift), own_shift);
    if (publishes) publish(s, tile, own_shift, total);

    Ends ends = {total, total};
#pragma unroll 1
    for (int shift = (63 - __clzll(tile + 1)) / DIGIT_BITS * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        const Runs runs(s, tile, shift);
        if (shift == own_shift) extend(runs, shift);
#pragma unroll 1
        for (Index length = Index(RADIX / 2) << shift; length >> shift; length /= 2) {
            if (length == span) ends.last = s.join(ends.before, total, end, span * TILE);
            if (!(tile & length)) continue;
            const Index reached = tile & -length;
            ends.before = s.join(ends.before, runs.ending_with((reached >> shift) % RADIX - 1), reached * TILE, length * TILE);
        }
    }
    return ends;
}

// Blocks take their units from a counter. Whatever order the card starts them in, every tile that a block waits for
// then belongs to a block that is already running.
__device__ __forceinline__ Index block_number(const Params& p) {
    __shared__ u32 ticket;
    if (WARPS == 1 || p.tiles.value == 1) return blockIdx.x;
    if (threadIdx.x == 0) ticket = atomicAdd(p.partials, 1);
    __syncthreads();
    return ticket;
}

template <bool FINISH>
__device__ __forceinline__ Ends ends_of(Sequence& s, Index tile, Result total, bool publishes) {
    if (s.p.tiles.value == 1) return {total, total};
    return look_back(s, tile, total, publishes);
}

