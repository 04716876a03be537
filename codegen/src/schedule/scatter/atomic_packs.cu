// Adds the inputs that are the same at every position, which `load` leaves out.
template <int V>
__device__ __forceinline__ Inputs<V> completed(Inputs<V> in, const Inputs<1>& uniform) {
$RECALLS
    return in;
}

// Calls `visit` with each of this thread's packs of updates, and the position of its first. A warp takes the elements of
// the last run one at a time, unless that run is whole.
template <typename Visit>
__device__ __forceinline__ void for_each_pack(const Params& p, Visit& visit) {
    constexpr Index SPAN = 32 * WIDTH, RUN = SPAN * ITEMS, RUNS = THREADS / 32;
    const Index count = Index(p.count), lane = threadIdx.x % 32;
    Index start = (Index(blockIdx.x) * RUNS + threadIdx.x / 32) * RUN;
    Inputs<1> uniform;
$UNIFORMS
#pragma unroll 1
    for (; start + RUN <= count; start += gridDim.x * (RUNS * RUN)) {
        Inputs<WIDTH> in[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) in[n] = load<WIDTH, true>(p, start + n * SPAN + lane * WIDTH);
#pragma unroll
        for (int n = 0; n < ITEMS; ++n) {
            settle(in[n]);
            visit(completed(in[n], uniform), start + n * SPAN + lane * WIDTH);
        }
    }
#pragma unroll 1
    for (Index position = start + lane; position < count; position += 32) visit(completed(load<1>(p, position), uniform), position);
}

