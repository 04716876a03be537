// Stored updates stand in for a fusion's streams. Each element of the target counts as a row of its own.
template <int V>
struct Inputs {
    usize row;
    Result value;
};

template <int V, bool TOGETHER = false>
__device__ __forceinline__ Inputs<V> load(const Params& p, Index update) {
    const Index column = p.length.split(update);
    return {p.in0.data[update] * p.length.value + column, $VALUE};
}

__device__ __forceinline__ void settle(Inputs<1>&) {}

__device__ __forceinline__ Result evaluate(const Params&, const Inputs<1>& in, int, usize& row, Faults&, u64) {
    row = in.row;
    return in.value;
}

