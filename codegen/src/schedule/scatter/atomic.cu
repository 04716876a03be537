// If the target is small, a block first combines its updates in a copy in shared memory, where contention costs less.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    __shared__ Word own[OWN_CELLS + 1];
    Word* const target = (Word*)p.out0;
    const Index count = Index(p.count), cells = OWN_CELLS > 0 ? Index(p.cells) : 0;
    if (__syncthreads_or(threadIdx.x == 0 && p.log.follows_fault())) return;
    for (Index cell = threadIdx.x; cell < cells; cell += THREADS) own[cell] = IDENTITY;
    __syncthreads();

    constexpr Index CHUNK = THREADS * ITEMS;
    for (Index first = blockIdx.x * CHUNK + threadIdx.x; first < count; first += gridDim.x * CHUNK) {
        Index places[ITEMS];
        Word values[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            Index update = min(first + n * THREADS, count - 1);
            const Index column = p.length.split(update);
            places[n] = Index(p.in0.data[update]) * Index(p.length.value) + column;
            values[n] = p.in1.data[isize(update) * p.in1.stride[0] + isize(column) * p.in1.stride[1]];
        }
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            if (first + n * THREADS < count) $ATOMIC((OWN_CELLS > 0 ? own : target) + places[n], values[n]);
        }
    }

    __syncthreads();
    for (Index cell = threadIdx.x; cell < cells; cell += THREADS) {
        if (own[cell] != IDENTITY) $ATOMIC(target + cell, own[cell]);
    }
}
