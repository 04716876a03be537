constexpr u32 SPAN = MEMBERS * WIDTH;
// The elements that a thread holds: ITEMS packs, which lie SPAN elements apart.
constexpr int HELD = ITEMS * WIDTH;

__shared__ u32 exchange[WIDTH * VALUE_WORDS][MEMBERS > 32 ? THREADS : 1];

// Up to 8,192 elements of one row, as one thread of its team sees them.
struct Tile {
    Index row_start, start;
    u32 length, member;

    // A pack that is past the end reads the last one instead, and its values are never combined or stored.
    __device__ bool has(int item) const { return member * WIDTH + item * SPAN < length; }
    __device__ Index element(int item) const { return start + min(member * WIDTH + item * SPAN, length - WIDTH); }
    __device__ Index position(int n) const { return row_start + element(n / WIDTH) + n % WIDTH; }

    // The pack `a` takes in `b`, if the tile reaches the element where that starts.
    template <typename T, typename Combine>
    __device__ __forceinline__ void merge(T* a, const T* b, u32 element, Combine combine) const {
        if (element >= length) return;
#pragma unroll
        for (int n = 0; n < WIDTH; ++n) a[n] = combine(a[n], b[n]);
    }

    // Folds by halves the packs that every STEP-th warp of the team has left for this lane, from `warp` on.
    template <int STEP, typename T, typename Combine>
    __device__ __forceinline__ void fold_warps(T* x, u32 warp, Combine combine) const {
        if constexpr (STEP * 32 < MEMBERS) {
            T other[WIDTH];
            fold_warps<2 * STEP>(x, warp, combine);
            fold_warps<2 * STEP>(other, warp + STEP, combine);
            merge(x, other, ((warp + STEP) * 32 + member) * WIDTH, combine);
        } else {
#pragma unroll
            for (int n = 0; n < WIDTH; ++n) {
                words_of<T> words;
#pragma unroll
                for (int word = 0; word < sizeof(words) / 4; ++word) words.at[word] = exchange[n * VALUE_WORDS + word][threadIdx.x + warp * 32];
                x[n] = bits_as<T>(words);
            }
        }
    }

    // Folds the tile by halves: in registers, across warps in shared memory, and then by shuffles. Member 0 gets the
    // result. Inner loops have constant bounds, or they would not be unrolled, and `x` would live on the stack.
    template <typename T, typename Combine>
    __device__ __forceinline__ T fold(T (&x)[HELD], Combine combine) const {
#pragma unroll
        for (int half = (1 << halvings(2 * ITEMS - 1)) / 2; half > 0; half /= 2) {
#pragma unroll
            for (int n = 0; n < ITEMS; ++n) {
                if (n >= half && n < 2 * half) merge(x + (n - half) * WIDTH, x + n * WIDTH, member * WIDTH + n * SPAN, combine);
            }
        }
        if constexpr (MEMBERS > 32) {
#pragma unroll
            for (int n = 0; n < WIDTH; ++n) {
                const words_of<T> words = bits_as<words_of<T>>(x[n]);
#pragma unroll
                for (int word = 0; word < sizeof(words) / 4; ++word) exchange[n * VALUE_WORDS + word][threadIdx.x] = words.at[word];
            }
            __syncthreads();
            if (member >= 32) return x[0];
            fold_warps<1>(x, 0, combine);
        }
#pragma unroll
        for (u32 half = (MEMBERS < 32 ? MEMBERS : 32) / 2; half > 0; half /= 2) {
            T other[WIDTH];
#pragma unroll
            for (int n = 0; n < WIDTH; ++n) other[n] = from_lane(x[n], threadIdx.x + half);
            merge(x, other, (member + half) * WIDTH, combine);
        }
#pragma unroll
        for (int half = WIDTH / 2; half > 0; half /= 2) {
#pragma unroll
            for (int n = 0; n < WIDTH / 2; ++n) {
                if (n < half) x[n] = combine(x[n], x[n + half]);
            }
        }
        return x[0];
    }
};

«// Makes a call of the kernel with this number, and keeps its fault if that is the lowest so far.»
«template <typename Call>»
«__device__ __forceinline__ auto checked(Faults& faults, u64 key, u32 kernel, Call call) {»
«    Fault fault = faults.begin(key);»
«    const auto result = call(fault);»
«    fault.blame(kernel);»
«    faults.keep(fault, key);»
«    return result;»
«}»

template <int V>
__device__ __forceinline__ void recall(const Params& p, Inputs<V>& in, u32 element) {
$RECALLS
}
