template <int V>
__device__ __forceinline__ void recall(const Params& p, Inputs<V>& in, u32 element) {
$RECALLS
}

// A team of threads holds a row in its registers. A block takes rows for all of its teams, `rounds` times. Teams that
// are left over repeat the last row, and store nothing.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    const u32 start = 0, length = u32(p.length);
$KEEPING
#pragma unroll 1
    for (u32 round = 0; round < p.rounds; ++round) {
        const Index first_row = (blockIdx.x * Index(p.rounds) + round) * TEAMS, wanted = first_row + threadIdx.x / MEMBERS;
        if ((MEMBERS > 32 ? first_row : first_row + threadIdx.x / 32 * 32 / MEMBERS) >= p.rows) return;
        const Index row = min(wanted, Index(p.rows) - 1);
        const Tile tile = {row * length, start, length, threadIdx.x % MEMBERS};
        [[maybe_unused]] const Inputs<1> first = load<1>(p, tile.row_start);
        Inputs<WIDTH> in[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) in[item] = load<WIDTH, true>(p, tile.row_start + tile.element(item));
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) settle(in[item]), recall(p, in[item], tile.element(item));

$STEPS
        // An output may replace an input, which other lanes may have read in place of a pack that is past the end.
        __syncwarp();
$STORES
    }
}
