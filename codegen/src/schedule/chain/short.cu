
constexpr u32 TEAMS = THREADS / MEMBERS;

// Gives every member of a team the value that member 0 has.
template <typename T>
__device__ __forceinline__ T to_team(T value) {
    if constexpr (MEMBERS <= 32) {
        return from_lane(value, threadIdx.x / MEMBERS * MEMBERS);
    } else {
        __shared__ T values[TEAMS];
        if (threadIdx.x % MEMBERS == 0) values[threadIdx.x / MEMBERS] = value;
        __syncthreads();
        return values[threadIdx.x / MEMBERS];
    }
}

// A team of threads holds a row in its registers. A block takes rows for all of its teams, `rounds` times. Teams that
// are left over repeat the last row, and store nothing.
extern "C" __global__ void __launch_bounds__(THREADS, 1) $ENTRY0(const __grid_constant__ Params p) {
    const u32 start = 0, length = u32(p.length);
$KEEPING
    «Faults faults(p.log);»
#pragma unroll 1
    for (u32 round = 0; round < p.rounds; ++round) {
        const Index first_row = (blockIdx.x * Index(p.rounds) + round) * TEAMS, wanted = first_row + threadIdx.x / MEMBERS;
        if ((MEMBERS > 32 ? first_row : first_row + threadIdx.x / 32 * 32 / MEMBERS) >= p.rows) break;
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
    «faults.report(p.log);»
}
