// Keeps the values whose mask is true. Nothing but the values is stored.
struct Chooser {
    static __device__ __forceinline__ void choose(
        const Params& p, const Result (&results)[PACKS][WIDTH], u32 (&kept)[PACKS], Index«, Faults&») {
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) kept[n / WIDTH] |= u32(results[n / WIDTH][n % WIDTH]$MASK) << n % WIDTH;
    }

    __device__ void note(u32, u32) {}
    __device__ void deliver(const Params&, Index, usize, u32, u32) const {}
    __device__ void end_tile(const Params&, Index, usize, u32) const {}
    static __device__ void finish(const Params&, usize, usize) {}
};

