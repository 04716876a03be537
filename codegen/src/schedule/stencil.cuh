//: Grid
// Every stencil is seen as three-dimensional, with leading axes of length 1.
struct Grid { usize shape[3]; };

//: Cell
struct Cell { Index global[3]; int local[3]; };

//: read_anywhere
// Maps an index outside an axis of length `n` to the one inside it that the edge gives.
__device__ inline isize fold_index(Edge edge, isize i, isize n) {
    if (edge == CLAMP || n == 1) return i < 0 ? 0 : n - 1;
    const isize period = edge == WRAP ? n : edge == REFLECT_HALF ? 2 * n : 2 * n - 2;
    if (i < -period || i >= 2 * period) i %= period;
    i += i < 0 ? period : i >= period ? -period : 0;
    return i < n ? i : period - i - (edge == REFLECT_HALF);
}

// Reads a cell that may be outside the array. If it is beyond two constant edges at once, the later axis gives the
// value.
template <typename T>
__device__ inline T read_anywhere(const Field<T, RANK>& field, const usize* shape, const isize* at) {
    T outside = {};
    bool constant = false;
    isize offset = 0;
#pragma unroll
    for (int axis = 0; axis < RANK; ++axis) {
        isize i = at[axis];
        const isize n = shape[axis];
        if (i < 0 || i >= n) {
            const Edge edge = i < 0 ? field.edge[axis][0] : field.edge[axis][1];
            if (edge == CONSTANT) constant = true, outside = i < 0 ? field.outside[axis][0] : field.outside[axis][1];
            else i = fold_index(edge, i, n);
        }
        offset = offset * n + i;
    }
    return constant ? outside : field.data[offset];
}

//: fill_outside
// Sets a tile's cell if it lies outside the array, and within the radius of it.
template <typename T>
__device__ __forceinline__ void fill_outside(
    T& cell, const Field<T, RANK>& field, const Grid& grid, const Index* corner, const u32* local, const int* radius) {
    isize at[3];
    bool inside = true, needed = true;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        at[axis] = isize(corner[axis]) + local[axis] - radius[axis];
        inside &= usize(at[axis]) < grid.shape[axis];
        needed &= at[axis] < isize(grid.shape[axis]) + radius[axis];
    }
    if (needed && !inside) cell = read_anywhere(field, grid.shape + 3 - RANK, at + 3 - RANK);
}

//: Rim
// Numbers the cells of a tile that has ROWS rows, with RX cells of halo at each end of a row. The rows' middles come
// before all of their ends, so that a warp's loads stay aligned.
template <u32 ROWS, u32 RX>
struct Rim {
    static constexpr u32 PITCH = TILE_X + 2 * RX, COUNT = ROWS * PITCH, MIDDLE = ROWS * TILE_X, ENDS = RX ? 2 * RX : 1;

    __device__ static u32 row(u32 i) { return i < MIDDLE ? i / TILE_X : (i - MIDDLE) / ENDS; }
    __device__ static u32 column(u32 i) {
        const u32 end = (i - MIDDLE) % ENDS;
        return i < MIDDLE ? i % TILE_X + RX : int(end) < int(RX) ? end : end + TILE_X;
    }
    __device__ static u32 offset(u32 i) { return row(i) * PITCH + column(i); }
};

//: Neighbourhood
template <int N>
struct Neighbourhood {
    Array<usize, N> position, shape;
    int radius[N];
    u32 first_axis;

    __device__ void place(const Grid& grid, const Cell& cell, const int* radii, u32 input) {
        for (int axis = 0; axis < N; ++axis) {
            position.at[axis] = cell.global[3 - N + axis];
            shape.at[axis] = grid.shape[3 - N + axis];
            radius[axis] = radii[3 - N + axis];
        }
        first_axis = input;
    }
};

//: window_get
template <template <typename, int> class W, typename T, int N>
__device__ inline T window_get(const W<T, N>& window, Array<isize, N> offset, Fault& fault, u32 site) {
    for (int axis = 0; axis < N; ++axis) {
        const bool near = usize(offset.at[axis]) + window.radius[axis] <= usize(2 * window.radius[axis]);
        fault.require(near, site, offset.at[axis], window.first_axis + axis);
    }
    return fault.site ? T{} : window[offset];
}

