// One thread's way to the bins. It holds an update back for as long as the next ones go to the same cell.
struct Binner {
    const Params& p;
    Bins own;
    Faults faults;
    Index cell = ~Index(0);
    Result held = {};

    __device__ __forceinline__ void send_on(Index to, Result value) const {
        if constexpr (IS_BUFFERED) Bins(p.buffer, Index(p.cells)).add<false>(to, value);
        else add_to_target(p, to, value);
    }

    __device__ __forceinline__ void release() const {
        if (cell == ~Index(0)) return;
        if constexpr (HAS_OWN_BINS) own.add<true>(cell << u32(p.copy_bits) | (threadIdx.x & ((1u << u32(p.copy_bits)) - 1)), held);
        else send_on(cell, held);
    }

    template <int V>
    __device__ __forceinline__ void operator()(const Inputs<V>& in, Index position) {
#pragma unroll
        for (int element = 0; element < V; ++element) {
            usize row;
            const Result value = evaluate(p, in, element, row, faults, position + element);
            // Only an update that has failed, or that a mask leaves out, can be out of range.
            if (row >= p.cells) continue;
            if (Index(row) == cell) {
                held = combine(held, value, faults, 0);
            } else {
                release();
                cell = Index(row), held = value;
            }
        }
    }
};

// If the target is small, a block first combines its updates in shared memory, where contention costs less. A very small
// target has several copies of each bin there, for different lanes.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    extern __shared__ u64 own_words[];
    if (__syncthreads_or(threadIdx.x == 0 && p.log.follows_fault())) return;
    const u32 cells = HAS_OWN_BINS ? u32(p.cells) : 0, copies = 1u << u32(p.copy_bits);
    Binner binner = {p, Bins(own_words, cells * copies), Faults(p.log)};
    for (u32 bin = threadIdx.x; bin < cells * copies; bin += THREADS) binner.own.clear(bin);
    if (HAS_OWN_BINS) __syncthreads();

    for_each_pack(p, binner);
    binner.release();
    binner.faults.report(p.log);

    if (HAS_OWN_BINS) __syncthreads();
    for (u32 cell = threadIdx.x; cell < cells; cell += THREADS) {
        // Lanes start at different copies, which lie in different banks.
        const auto copy = [&](u32 number) { return binner.own.read(cell * copies + ((cell * copies / 32 + number) & (copies - 1))); };
        Result total = copy(0);
        for (u32 number = 1; number < copies; ++number) total = combine(total, copy(number), binner.faults, 0);
        binner.send_on(cell, total);
    }
}
