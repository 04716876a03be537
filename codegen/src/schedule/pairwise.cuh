//: Pack
// Neighbouring elements of a row, which one access reads.
template <typename T, int V>
struct alignas(V > 1 ? V * sizeof(T) : alignof(T)) Pack { T at[V]; };

//: Slab
#if __CUDA_ARCH__ >= 800
constexpr bool HAS_ASYNC_COPY = true;
#else
constexpr bool HAS_ASYNC_COPY = false;
#endif
constexpr int PITCH = DEPTH + PACK;

// One thread's part in bringing DEPTH elements of each of COUNT rows to shared memory. They go straight there if the
// card can copy asynchronously, and otherwise through registers. A read past the last row or the last element reads
// that last one instead.
//
// Neighbouring lanes take neighbours in memory. Those lie along a row, unless the matrix is TURNED. Then a run of lanes
// takes one element from each of as many rows, which is enough to fill a sector and few enough to miss each other's banks.
template <typename T, int COUNT, bool TURNED>
struct Slab {
    static constexpr bool ASYNC = HAS_ASYNC_COPY && (sizeof(T) == 4 || sizeof(T) == 8 || sizeof(T) == 16);
    static constexpr int GAP = THREADS / DEPTH, ITEMS = (COUNT + GAP - 1) / GAP, RUN = !TURNED ? 1 : GAP < 8 ? GAP : 8;
    T held[ITEMS];

    __device__ static int row(int item) { return threadIdx.x / (RUN * DEPTH) * RUN + threadIdx.x % RUN + item * GAP; }
    __device__ static int column() { return threadIdx.x / RUN % DEPTH; }
    __device__ static bool has(int item) { return COUNT % GAP == 0 || row(item) < COUNT; }

    __device__ __forceinline__ void begin(T* tile, const View<T, 2>& rows, Index first, usize start) {
        const T* along = rows.data + isize(min(start + column(), rows.shape[1] - 1)) * rows.stride[1];
        const T *from = along + isize(first + row(0)) * rows.stride[0], *last = along + isize(rows.shape[0] - 1) * rows.stride[0];
        int remaining = int(min(Index(rows.shape[0]) - first, Index(COUNT))) - row(0);
        // The empty `asm` statements hide two values from the compiler. It would otherwise work out every item's offset
        // and test in advance, and keep them in registers that the fold needs.
        asm volatile("" : "+r"(remaining));
#pragma unroll
        for (int item = 0; item < ITEMS; ++item, from += GAP * rows.stride[0]) {
            asm volatile("" : "+l"(from));
            const T* source = item * GAP < remaining ? from : last;
            if (!has(item)) break;
            if constexpr (ASYNC) {
                const u32 target = u32(__cvta_generic_to_shared(tile + row(0) * PITCH + column())) + item * GAP * PITCH * sizeof(T);
                asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                    :: "r"(target), "l"(__cvta_generic_to_global(source)), "n"(sizeof(T)) : "memory");
            } else {
                held[item] = *source;
            }
        }
    }

    __device__ __forceinline__ void finish(T* tile) const {
        if constexpr (ASYNC) {
            asm volatile("cp.async.wait_all;" ::: "memory");
        } else {
#pragma unroll
            for (int item = 0; item < ITEMS; ++item) {
                if (has(item)) tile[row(item) * PITCH + column()] = held[item];
            }
        }
    }
};
