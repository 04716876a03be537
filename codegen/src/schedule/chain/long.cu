
constexpr u32 TILE = 8192;

// The first `p.held` elements of a row's inputs stay in shared memory from one trip to the next. Each thread reads back
// only what it wrote. They come after the inputs that all rows share.
extern __shared__ uint4 held[];

template <typename T>
__device__ __forceinline__ void hold(const Params& p, Array<T, WIDTH>& pack, u32 bytes_before, u32 element, bool writes) {
    typedef typename Chunk<sizeof(pack)>::Type Whole;
    Whole& place = *(Whole*)((u8*)held + u32(p.kept_bytes) + u32(p.held) * bytes_before + element * sizeof(T));
    if (writes) place = bits_as<Whole>(pack);
    else pack = bits_as<Array<T, WIDTH>>(place);
}

__device__ __forceinline__ void hold_inputs(const Params& p, Inputs<WIDTH>& in, u32 element, bool writes) {
$HOLDS
}

__device__ __forceinline__ void fetch(const Params& p, const Tile& tile, Inputs<WIDTH> (&in)[ITEMS], bool is_first_trip) {
    const auto place = [&](int item) { return tile.start + item * SPAN + tile.member * WIDTH; };
    const auto is_held = [&](int item) { return tile.start + item * SPAN < p.held; };
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
        if (is_first_trip || !is_held(item)) in[item] = load<WIDTH, true>(p, tile.row_start + tile.element(item));
    }
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
        if (is_first_trip || !is_held(item)) settle(in[item]);
        if (is_held(item)) hold_inputs(p, in[item], place(item), is_first_trip);
        recall(p, in[item], tile.element(item));
    }
}

// Combines the results of a row's tiles in adjacent pairs, in the way that a binary counter carries.
template <typename T>
struct Tiles {
    T waiting[32];

    template <typename Combine>
    __device__ __forceinline__ void add(const Tile& tile, T total, Combine combine) {
        if (threadIdx.x == 0) {
            u32 level = 0;
            for (; tile.start / TILE >> level & 1; ++level) total = combine(waiting[level], total);
            waiting[level] = total;
        }
        // The next fold must not write to `exchange` while the first warp still reads it.
        __syncthreads();
    }

    template <typename Combine>
    __device__ __forceinline__ T total(const Params& p, Combine combine) const {
        u32 tiles = (p.length + TILE - 1) / TILE;
        T total = waiting[__ffs(tiles) - 1];
        while (tiles &= tiles - 1) total = combine(waiting[__ffs(tiles) - 1], total);
        return total;
    }
};

// A block takes some rows in turn. It makes a trip over a row's tiles for each set of reductions that do not depend on
// each other, and computes again in each trip what that trip needs.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    const Index length = Index(p.length);
    [[maybe_unused]] const u32 start = 0;
$KEEPING
    «Faults faults(p.log);»
#pragma unroll 1
    for (Index row = blockIdx.x; row < p.rows; row += gridDim.x) {
        [[maybe_unused]] const Index wanted = row;
        const auto tile_at = [&](Index start) { return Tile{row * length, start, u32(min(length - start, Index(TILE))), threadIdx.x}; };
        [[maybe_unused]] const Inputs<1> first = load<1>(p, row * length);
$STEPS
$STORES
    }
    «faults.report(p.log);»
}
