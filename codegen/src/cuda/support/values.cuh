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

//: part_of
// Reads an enum's tag, or a field of one of its variants.
template <typename Part, int OFFSET, typename Enum>
__device__ inline Part part_of(Enum whole) {
    Part part;
    memcpy(&part, (const char*)&whole + OFFSET, sizeof(Part));
    return part;
}

//: with_part
// Gives an enum with one of its fields replaced.
template <int OFFSET, typename Enum, typename Part>
__device__ inline Enum with_part(Enum whole, Part part) {
    memcpy((char*)&whole + OFFSET, &part, sizeof(Part));
    return whole;
}

//: bits_as
// Takes a copy, because `memcpy` straight from global memory loads one byte at a time.
template <typename To, typename From>
__device__ inline To bits_as(From from) {
    To to = {};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

