//: Grid
// Every stencil is seen as three-dimensional, with leading axes of length 1. Tiles are cut from the last AXES of those, and
// windows lie along the last RANK. With HAS_ITEMS there is a batch of such grids, and a corner's fourth number is its item.
struct Grid { usize shape[3]; };

//: Cell
struct Cell { Index global[3]; int local[3]; Index item; };

//: place_in_tile
// Finds the first cell of the thread's pack that has this number. It gives false if the tile has no such pack.
__device__ __forceinline__ bool place_in_tile(int number, int& row, int& column) {
    if constexpr (DOWN == 0) {
        const u32 cell = threadIdx.x + number * THREADS;
        row = cell / TILE_X, column = cell % TILE_X;
        return row < TILE_Y;
    } else {
        constexpr int ROWS = DOWN ? DOWN : 1, ACROSS = DOWN ? THREADS * ROWS / TILE_Y : 1;
        const int thread = threadIdx.x;
        row = thread / ACROSS * ROWS + number % ROWS, column = (thread % ACROSS + number / ROWS * ACROSS) * WIDTH;
        return true;
    }
}

//: Item
// One item of a window's array.
template <typename T>
struct Item {
    const T* data;
    const isize* stride;

    __device__ Item(const Field<T, RANK>& field, const isize* strides, Index item)
        : data(field.data + (HAS_ITEMS ? isize(item) * strides[0] : 0)), stride(strides + HAS_ITEMS) {}

    // The cell has the coordinates `at` along the window's axes. In a batch of lines it is in this row.
    __device__ T cell(isize row, const isize* at) const {
        isize offset = RANK < AXES ? row * stride[0] : 0;
#pragma unroll
        for (int axis = 0; axis < RANK; ++axis) offset += at[axis] * stride[AXES - RANK + axis];
        return data[offset];
    }
};

//: read_anywhere
// Maps an index outside an axis of length `n` to the one inside it that the edge gives.
__device__ inline isize fold_index(Edge edge, isize i, isize n) {
    if (edge == CLAMP || n == 1) return i < 0 ? 0 : n - 1;
    const isize period = edge == WRAP ? n : edge == REFLECT_HALF ? 2 * n : 2 * n - 2;
    if (i < -period || i >= 2 * period) i %= period;
    i += i < 0 ? period : i >= period ? -period : 0;
    return i < n ? i : period - i - (edge == REFLECT_HALF);
}

// Gives a cell that may be outside the array, by calling `read` with one that is inside it or in an apron. If it is beyond
// two constant edges at once, the later axis gives the value.
template <typename T, typename Read>
__device__ inline T read_anywhere(const Field<T, RANK>& field, const usize* shape, const isize* at, Read read) {
    T value = {};
    bool constant = false;
    isize inside[RANK];
#pragma unroll
    for (int axis = 0; axis < RANK; ++axis) {
        isize i = at[axis];
        const isize n = shape[axis];
        if (i < 0 || i >= n) {
            const Edge edge = i < 0 ? field.edge[axis][0] : field.edge[axis][1];
            if (edge == CONSTANT) constant = true, value = i < 0 ? field.outside[axis][0] : field.outside[axis][1];
            else if (edge == OPEN) i = i < 0 ? max(i, -isize(field.apron[axis][0])) : min(i, n - 1 + field.apron[axis][1]);
            else i = fold_index(edge, i, n);
        }
        inside[axis] = i;
    }
    if (!constant) value = read(inside);
    return value;
}

//: Rim
// Numbers the places of a tile that has LINES lines, each with a MIDDLE and with END places of halo at either end. The
// middles come before all of the ends, so that a warp's loads stay aligned. For the same reason, the numbers start at
// line FIRST. That is the first which is not halo, if the lines lie end to end in memory.
template <u32 LINES, u32 MIDDLE, u32 END, u32 FIRST>
struct Rim {
    static constexpr u32 PITCH = MIDDLE + 2 * END, COUNT = LINES * PITCH, MIDDLES = LINES * MIDDLE, ENDS = END ? 2 * END : 1;

    __device__ static u32 line(u32 i) {
        if (i >= MIDDLES) return (i - MIDDLES) / ENDS;
        return FIRST > 0 ? (i / MIDDLE + FIRST) % LINES : i / MIDDLE;
    }
    __device__ static u32 along(u32 i) {
        const u32 end = (i - MIDDLES) % ENDS;
        return i < MIDDLES ? i % MIDDLE + END : int(end) < int(END) ? end : end + MIDDLE;
    }
    __device__ static u32 offset(u32 i) { return line(i) * PITCH + along(i); }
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

