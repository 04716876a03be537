//: Tapped
// A view of the field, which no array is behind. Its elements are read from a tape, or their places are noted.
template <typename T, int N>
struct Tapped {
    const T* tape;
    View<T, N> view;
};

//: cursor
// Where a thread's next read of a tapped input is taken from, or is noted.
__device__ __forceinline__ u8*& cursor(u32 input) {
    __shared__ u8* cursors[TAPS][THREADS];
    return cursors[__popc(TAPPED_INPUTS & ((1u << input) - 1))][threadIdx.x];
}

//: view_get
template <typename T, int N>
__device__ inline T view_get(const View<T, N>& view, Array<usize, N> index, Fault& fault, u32 site) {
    const T* element = view_at(view, index, fault, site).data;
    const u32 input = u32(view.first_axis) / 8;
    if (fault.site) return T{};
    if (!(TAPPED_INPUTS >> input & 1)) return *element;
    if (!TRACED_INPUTS) {
        cursor(input) += sizeof(T);
        return ((const T*)cursor(input))[-1];
    }
    if (TRACED_INPUTS >> input & 1) {
        *(usize*)cursor(input) = usize(element) / sizeof(T);
        cursor(input) += sizeof(usize);
    }
    return T{};
}

