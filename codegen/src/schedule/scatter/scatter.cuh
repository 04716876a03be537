//: bits_of
__device__ inline u32 bits_of(float value) { return bits_as<u32>(value); }
__device__ inline u64 bits_of(double value) { return bits_as<u64>(value); }

//: atomic_update
// Applies a function that no instruction has. It writes nothing if the value would not change.
template <typename T, typename Function>
__device__ inline void atomic_update(T* place, Function function) {
    typedef decltype(bits_of(T())) Bits;
    for (Bits seen = *(volatile Bits*)place;;) {
        const Bits expected = seen, wanted = bits_of(function(bits_as<T>(expected)));
        if (wanted == expected || (seen = atomicCAS((Bits*)place, expected, wanted)) == expected) return;
    }
}

//: atomic_sum
// In global memory the instruction for `float` takes subnormal numbers for zero. That cannot change a sum whose new
// term is 2^-100 or more, so only smaller terms take the slow way.
template <bool IS_SHARED, typename T>
__device__ inline void atomic_sum(T* place, T value) {
    if (IS_SHARED || sizeof(T) == 8 || !(fabs(value) < T(0x1p-100))) atomicAdd(place, value);
    else atomic_update(place, [&](T old) { return old + value; });
}

//: must_spare_target
// Whether anything that a scatter's updates depend on has failed, in an earlier job or in an earlier launch of its own.
__device__ inline bool must_spare_target(const FaultLog& log) {
    return log.follows_fault() || (log.ring && ((const volatile FaultRecord*)log.record())->payload[0] >> 16 < combining_key(1, 0));
}
