//: View
template <typename T, int N>
struct View {
    const T* data;
    usize shape[N ? N : 1];
    isize stride[N ? N : 1];
    usize first_axis;  // stands for an input and an axis of it, which a fault names
};

//: view_at
template <typename T, int N, int K>
__device__ inline View<T, N - K> view_at(const View<T, N>& view, Array<usize, K> index, Fault& fault, u32 site) {
    View<T, N - K> part = {};
    usize offset = 0;
    for (int axis = 0; axis < K; ++axis) {
        fault.require(index.at[axis] < view.shape[axis], site, index.at[axis], u32(view.first_axis) + axis);
        offset += index.at[axis] * view.stride[axis];
    }
    for (int axis = K; axis < N; ++axis) {
        part.shape[axis - K] = view.shape[axis];
        part.stride[axis - K] = view.stride[axis];
    }
    part.data = fault.site ? nullptr : view.data + isize(offset);
    part.first_axis = view.first_axis + K;
    return part;
}

//: view_get
template <typename T, int N>
__device__ inline T view_get(const View<T, N>& view, Array<usize, N> index, Fault& fault, u32 site) {
    const T* element = view_at(view, index, fault, site).data;
    return fault.site ? T{} : *element;
}

//: view_shape
template <typename T, int N>
__device__ inline Array<usize, N> view_shape(const View<T, N>& view) {
    Array<usize, N> shape = {};
    for (int axis = 0; axis < N; ++axis) shape.at[axis] = view.shape[axis];
    return shape;
}

//: view_len
template <typename T, int N>
__device__ inline usize view_len(const View<T, N>& view) {
    usize length = 1;
    for (int axis = 0; axis < N; ++axis) length *= view.shape[axis];
    return length;
}

//: view_is_empty
template <typename T, int N>
__device__ inline bool view_is_empty(const View<T, N>& view) { return view_len(view) == 0; }

