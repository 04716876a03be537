constexpr Index NONE = ~Index(0);

__device__ inline usize first_slot(const Params& p, usize row) {
    return __umul64hi(row * 0x9e3779b97f4a7c15ull, p.slots);
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    const usize slot = usize(blockIdx.x) * THREADS + threadIdx.x;
    if (slot < p.slots) p.table[slot] = NONE;
}

// Each row that is updated claims a slot of the hash table, which ends up with the number of that row's last update.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    const Index update = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (update >= p.count || p.log.follows_fault()) return;
    const usize row = p.in0.data[update];
    if (row == p.target_rows) return;
    for (usize slot = first_slot(p, row);; slot = (slot + 1) & (p.slots - 1)) {
        const Index held = atomicCAS(p.table + slot, NONE, update);
        if (held == NONE) return;
        if (p.in0.data[held] != row) continue;
        if (held < update) atomicMax(p.table + slot, update);
        return;
    }
}

template <typename Piece, typename T>
__device__ __forceinline__ void place_rows(
    Piece* target, const Index* rows, const View<T, 2>& values, isize across, usize length, const Divisor& pieces, Share share) {
    constexpr Index CHUNK = THREADS * UNROLL;
    const Index total = share.rows * Index(length);
    for (Index start = share.part * CHUNK + threadIdx.x; start < total; start += share.parts * CHUNK) {
        Piece held[UNROLL];
        Index places[UNROLL];
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            Index update = start + k * THREADS;
            places[k] = NONE;
            if (update >= total) continue;
            const Index piece = pieces.split(update), row = rows[update];
            if (row == NONE) continue;
            places[k] = row * Index(length) + piece;
            held[k] = ((const Piece*)(values.data + isize(share.first + update) * values.stride[0]))[isize(piece) * across];
        }
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            if (places[k] != NONE) target[places[k]] = held[k];
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY2(const __grid_constant__ Params p) {
    // The row that each of the block's updates goes to, or NONE if a mask leaves it out or a later update replaces it.
    __shared__ Index rows[THREADS];
    const Share share = share_of(p);
    if (threadIdx.x < share.rows) {
        const Index update = share.first + threadIdx.x;
        Index row = NONE;
        if (!p.log.follows_fault() && p.in0.data[update] != p.target_rows) {
            row = Index(p.in0.data[update]);
            usize slot = first_slot(p, row);
            while (p.in0.data[p.table[slot]] != row) slot = (slot + 1) & (p.slots - 1);
            if (p.table[slot] != update) row = NONE;
        }
        rows[threadIdx.x] = row;
    }
    __syncthreads();
$COPIES
}
