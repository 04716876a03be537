constexpr int WARPS = THREADS / 32, TILE = THREADS * ITEMS;
constexpr u32 RADIX = 256, DIGITS = sizeof(Key);

// A key's bits, recoded so that a lower number comes first. All NaNs have one rank, and so do the two zeros.
__device__ __forceinline__ Rank rank_of(Key key) {
    const Rank bits = key, size = bits & (SIGN - 1);
    if (!INFINITE) return bits ^ FLIPPED;
    return (size > INFINITE ? 2 * SIGN - 1 : size == bits ? SIGN + size : SIGN - size) ^ FLIPPED;
}

__device__ __forceinline__ u32 digit_of(Key key, u32 digit) { return u32(rank_of(key) >> 8 * digit) % RADIX; }

// What a sort moves. If the two parts have one size then a list keeps them together, and one access moves both.
constexpr bool IS_JOINED = HAS_CARGO && sizeof(Key) == sizeof(Cargo);
struct alignas(IS_JOINED ? 2 * sizeof(Key) : sizeof(Key) > sizeof(Cargo) ? sizeof(Key) : sizeof(Cargo)) Item {
    Key key;
    Cargo cargo;
};

struct List {
    char* start;
    usize capacity;

    __device__ __forceinline__ Cargo* cargoes() const { return (Cargo*)((Key*)start + capacity); }

    __device__ __forceinline__ Item operator[](Index at) const {
        if constexpr (IS_JOINED) return bits_as<Item>(((const Chunk<sizeof(Item)>::Type*)start)[at]);
        else return {((const Key*)start)[at], HAS_CARGO ? cargoes()[at] : Cargo(0)};
    }

    __device__ __forceinline__ void put(Index at, Item item) const {
        if constexpr (IS_JOINED) {
            ((Chunk<sizeof(Item)>::Type*)start)[at] = bits_as<Chunk<sizeof(Item)>::Type>(item);
        } else {
            ((Key*)start)[at] = item.key;
            if (HAS_CARGO) cargoes()[at] = item.cargo;
        }
    }
};

// This holds a tile's items, and at other times each warp's count of each value of a digit.
extern __shared__ uint4 room[];
__device__ __forceinline__ List staged() { return {(char*)room, TILE}; }

// The sum of the values of the threads before this one, for the first RADIX threads. The whole block calls this.
template <typename T>
__device__ __forceinline__ T sum_before(T value) {
    __shared__ T totals[RADIX / 32];
    T running = value;
#pragma unroll
    for (u32 gap = 1; gap < 32; gap *= 2) {
        const T other = __shfl_up_sync(~0u, running, gap);
        if (threadIdx.x % 32 >= gap) running += other;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 31 && threadIdx.x < RADIX) totals[threadIdx.x / 32] = running;
    __syncthreads();
#pragma unroll
    for (u32 warp = 0; warp + 1 < RADIX / 32; ++warp) running += warp < threadIdx.x / 32 ? totals[warp] : 0;
    return running - value;
}

// The bits that are set in any lane.
__device__ __forceinline__ Rank in_any_lane(Rank bits) {
#pragma unroll
    for (u32 gap = 1; gap < 32; gap *= 2) bits |= __shfl_xor_sync(~0u, bits, gap);
    return bits;
}

// The lanes that have this lane's value of a digit. Votes take a fixed time, which `__match_any_sync` does not.
__device__ __forceinline__ u32 lanes_with(u32 value) {
    u32 alike = ~0u;
#pragma unroll
    for (u32 bit = 1; bit < RADIX; bit *= 2) {
        const bool is_set = value & bit;
        const u32 set = __ballot_sync(~0u, is_set);
        alike &= is_set ? set : ~set;
    }
    return alike;
}

// The place in its tile of a thread's item number `n`, if each thread holds `held` of them.
__device__ __forceinline__ u32 slot_of(int n, u32 held) { return (threadIdx.x / 32 * held + n) * 32 + threadIdx.x % 32; }

// Stages a tile's first `count` items in the order of one digit, and keeps the order of equal digits. Each of the first
// RADIX threads stands for one value of the digit. It calls `tell` with how many items have that value, and is given the
// place of the first. The items past `count` take the last value, so they stay at the end.
template <typename Digit, typename Tell>
__device__ __forceinline__ u32 stage_in_order(const Item (&items)[ITEMS], u32 held, u32 count, Digit digit, Tell tell) {
    u32(*counts)[RADIX] = (u32(*)[RADIX])room;
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const u32 first_slot = slot_of(0, held);
    const auto value_of = [&](int n) { return first_slot + 32 * n < count ? digit(items[n]) : RADIX - 1; };
#pragma unroll
    for (u32 part = 0; part < RADIX; part += 32) counts[warp][part + lane] = 0;
    __syncwarp();
    // The low byte has the digit's value, and the rest has how many earlier items of the warp share it.
    u32 places[ITEMS];
    if (warp * held * 32 >= count) held = 0;
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        if (n >= held) break;
        const u32 value = value_of(n), alike = lanes_with(value), below = __popc(alike & lanes_below());
        u32 earlier = 0;
        if (alike >> lane == 1) earlier = atomicAdd(counts[warp] + value, below + 1);
        places[n] = (__shfl_sync(~0u, earlier, 31 - __clz(alike)) + below) * RADIX + value;
    }
    __syncthreads();
    u32 total = 0;
    if (threadIdx.x < RADIX) {
#pragma unroll
        for (int other = 0; other < WARPS; ++other) total += counts[other][threadIdx.x];
        tell(total);
    }
    const u32 start = sum_before(total);
    if (threadIdx.x < RADIX) {
        u32 next = start;
#pragma unroll
        for (int other = 0; other < WARPS; ++other) {
            const u32 own = counts[other][threadIdx.x];
            counts[other][threadIdx.x] = next, next += own;
        }
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        if (n < held) places[n] = places[n] / RADIX + counts[warp][places[n] % RADIX];
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < ITEMS; ++n) {
        if (n < held) staged().put(places[n], items[n]);
    }
    return start;
}

