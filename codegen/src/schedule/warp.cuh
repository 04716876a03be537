//: words_of
template <typename T>
using words_of = Array<u32, (sizeof(T) + 3) / 4>;

//: halvings
__device__ constexpr int halvings(u32 n) { return n > 1 ? 1 + halvings(n / 2) : 0; }

//: from_lane
// Gives the value that another lane holds. Every lane of the warp must call this together.
template <typename T>
__device__ __forceinline__ T from_lane(T value, u32 lane) {
    words_of<T> words = bits_as<words_of<T>>(value);
#pragma unroll
    for (u32& word : words.at) word = __shfl_sync(~0u, word, lane);
    return bits_as<T>(words);
}

//: lanes_below
// A mask with a bit for each lane below this thread's.
__device__ inline u32 lanes_below() { return (1u << threadIdx.x % 32) - 1; }

//: back_off
// Call this when another block has not yet published what is needed. Asking again at once would only crowd the cache
// that the answer has to come through.
__device__ inline void back_off() { __nanosleep(100); }
