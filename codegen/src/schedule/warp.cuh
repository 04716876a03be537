//: words_of
template <typename T>
using words_of = Array<u32, (sizeof(T) + 3) / 4>;

//: from_lane
// Another lane's value. The whole warp calls this.
template <typename T>
__device__ __forceinline__ T from_lane(T value, u32 lane) {
    words_of<T> words = bits_as<words_of<T>>(value);
#pragma unroll
    for (u32& word : words.at) word = __shfl_sync(~0u, word, lane);
    return bits_as<T>(words);
}

//: lanes_below
__device__ inline u32 lanes_below() { return (1u << threadIdx.x % 32) - 1; }
