//: Unit
struct Unit {};

//: Array
template <typename T, int N>
struct Array { T at[N ? N : 1]; };

//: Empty
// Stands for every array of no bytes. Nothing reads through `at`, and a copy touches no memory.
template <> struct Array<usize, 0> { static constexpr usize* at = nullptr; };
typedef Array<usize, 0> Empty;

//: array_of
template <int N, typename T>
__device__ inline Array<T, N> array_of(T value) {
    Array<T, N> array;
    for (int i = 0; i < N; ++i) array.at[i] = value;
    return array;
}

//: copy_of
// NVRTC crashes on a `?:` of structs directly inside braces.
template <typename T>
__device__ inline T copy_of(T value) { return value; }

//: bits_as
// Takes a copy, because `memcpy` straight from global memory loads one byte at a time.
template <typename To, typename From>
__device__ inline To bits_as(From from) {
    To to = {};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

