//: Spread
// A run of N chunks for each lane of a warp. If each lane moved its own run, every access would ask for a part of each
// sector. So the warp takes the runs as if they lay end to end: in access n, lane l moves chunk l + 32 n of them all.
// Shuffles then hand the chunks to their owners. Every lane of the warp must call each of these functions together.
// Without SPREADS, each lane does move its own run.
template <int BYTES, int N, bool SPREADS = true>
struct Spread {
    typedef typename Chunk<BYTES>::Type Part;
    typedef Array<Part, N> Run;
    static constexpr bool IS_SPREAD = SPREADS && N > 1;
    Run moved;

    // In each of N rounds, every lane trades one chunk. Owners whose chunk k would come from one lane start at
    // different chunks, so that no lane is asked for two at once.
    static constexpr u32 PERIOD = 32 / (N & -N);
    __device__ static u32 traded(u32 owner, u32 round) { return (round + owner / PERIOD) % N; }
    __device__ static u32 round_of(u32 chunk) { return (chunk % N + N - chunk / N / PERIOD) % N; }

    // Where the chunk is that this lane moves in access n. Its own run is at `start + offset`.
    template <typename T, typename Offset>
    __device__ static Part* address(T* start, Offset offset, int n) {
        if (!IS_SPREAD) return (Part*)(start + offset) + n;
        const u32 chunk = threadIdx.x % 32 + 32 * n;
        return (Part*)(start + from_lane(offset, chunk / N)) + chunk % N;
    }

    template <typename T, typename Offset>
    __device__ __forceinline__ void load(const T* start, Offset offset) {
#pragma unroll
        for (int n = 0; n < N; ++n) moved.at[n] = __ldca(address(start, offset, n));
    }

    // The lane's own run, once it has been loaded.
    __device__ __forceinline__ Run own() const {
        if (!IS_SPREAD) return moved;
        const u32 lane = threadIdx.x % 32;
        Run run = {};
#pragma unroll
        for (int round = 0; round < N; ++round) {
            Part part = moved.at[0];
#pragma unroll
            for (int n = 1; n < N; ++n) part = either(round_of(lane + 32 * n) == round, moved.at[n], part);
            part = from_lane(part, lane * N + traded(lane, round));
#pragma unroll
            for (int k = 0; k < N; ++k) run.at[k] = either(N % 2 ? round == k : traded(lane, round) == k, part, run.at[k]);
        }
        return run;
    }

    // Writes the run of each lane for which `is_wanted` holds.
    template <typename T, int V>
    __device__ __forceinline__ static void store(T* start, Index offset, const Array<T, V>& pack, bool is_wanted) {
        const u32 lane = threadIdx.x % 32, wanted = IS_SPREAD ? __ballot_sync(~0u, is_wanted) : 0;
        const Run run = bits_as<Run>(pack);
        Run moved = run;
#pragma unroll
        for (int round = 0; round < N * IS_SPREAD; ++round) {
            Part part = run.at[round];
            u32 owner = 0;
#pragma unroll
            for (int n = 0; n < N; ++n) {
                if (N % 2 == 0) part = either(traded(lane, round) == n, run.at[n], part);
                if (round_of(lane + 32 * n) == round) owner = (lane + 32 * n) / N;
            }
            part = from_lane(part, owner);
#pragma unroll
            for (int n = 0; n < N; ++n) moved.at[n] = either(round_of(lane + 32 * n) == round, part, moved.at[n]);
        }
#pragma unroll
        for (int n = 0; n < N; ++n) {
            Part* const to = address(start, offset, n);
            if (IS_SPREAD ? wanted >> (lane + 32 * n) / N & 1 : is_wanted) *to = moved.at[n];
        }
    }

    // Chooses word by word. A choice between whole structs would be one between addresses, and put both on the stack.
    __device__ __forceinline__ static Part either(bool takes_first, Part first, Part second) {
        words_of<Part> a = bits_as<words_of<Part>>(first), b = bits_as<words_of<Part>>(second);
#pragma unroll
        for (int word = 0; word < (BYTES + 3) / 4; ++word) b.at[word] = takes_first ? a.at[word] : b.at[word];
        return bits_as<Part>(b);
    }
};
