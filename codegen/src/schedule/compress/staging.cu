constexpr u32 WARPS = THREADS / 32, SPAN = 32 * WIDTH, RUN = SPAN * PACKS, TILE = WARPS * RUN, STAGED = STAGES ? TILE : 1;

// What a tile keeps, moved together in shared memory.
struct Staged {
$MEMBERS
};

template <typename To>
__device__ __forceinline__ void put(To& to, usize place, const Result& result) {
$PUT
}

__device__ __forceinline__ void copy_out(const Params& p, usize place, const Staged& staged, u32 from) {
$COPY
}

__device__ __forceinline__ void pad(const Params& p, usize place) {
$PAD
}

