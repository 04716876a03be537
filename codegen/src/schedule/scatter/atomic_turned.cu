// Calls `visit` with each of this thread's packs of updates, and the position of its first.
template <typename Visit>
__device__ __forceinline__ void for_each_pack(const Params& p, Visit& visit) {
#pragma unroll 1
    for (Index tile = blockIdx.x; tile < p.count; tile += gridDim.x) {
        turn_tile(p, tile, [&](const Inputs<WIDTH>& in, Index position, bool is_inside) {
            if (is_inside) visit(in, position);
        });
        __syncthreads();
    }
}

