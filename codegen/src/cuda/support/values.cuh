//: Unit
struct Unit {};

//: Array
template <typename T, int N>
struct Array { T at[N ? N : 1]; };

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
template <typename To, typename From>
__device__ inline To bits_as(const From& from) {
    To to = {};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

