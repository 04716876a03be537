//: Window
template <typename T, int N>
struct Window : Neighbourhood<N> {
    const T* centre;
    int stride[N];

    __device__ T operator[](Array<isize, N> offset) const {
        int distance = 0;
        for (int axis = 0; axis < N; ++axis) distance += int(offset.at[axis]) * stride[axis];
        return centre[distance];
    }
};

//: Tile
template <typename T, int RZ, int RY, int RX>
struct alignas(16) Tile {
    static constexpr u32 Z = TILE_Z + 2 * RZ, Y = TILE_Y + 2 * RY, X = TILE_X + 2 * RX, COUNT = Z * Y * X;
    static constexpr u32 ROUNDS = (COUNT + THREADS - 1) / THREADS, BATCH = ROUNDS < 16 ? ROUNDS : 8;
    T cells[COUNT];

    // Cells inside the array are loaded in batches. Only a block at an edge goes on to the rest.
    __device__ __forceinline__ void fill(const Field<T, RANK>& field, const Grid& grid, const Index* corner) {
        const Index depth = Index(grid.shape[0]), height = Index(grid.shape[1]), width = Index(grid.shape[2]);
        const Index z0 = corner[0] - RZ, y0 = corner[1] - RY, x0 = corner[2] - RX;
        bool outside = false;
        for (u32 start = threadIdx.x; start < COUNT; start += BATCH * THREADS) {
            T held[BATCH] = {};
#pragma unroll
            for (u32 k = 0; k < BATCH; ++k) {
                const u32 i = start + k * THREADS;
                const Index z = RANK < 3 ? 0 : z0 + i / (Y * X), y = RANK < 2 ? 0 : y0 + i / X % Y, x = x0 + i % X;
                const bool inside = z < depth && y < height && x < width;
                if (i < COUNT && inside) held[k] = field.data[(z * height + y) * width + x];
                outside |= i < COUNT && !inside;
            }
#pragma unroll
            for (u32 k = 0; k < BATCH; ++k) {
                if (start + k * THREADS < COUNT) cells[start + k * THREADS] = held[k];
            }
        }
        if (outside) fill_outside(field, grid, corner);
    }

    __device__ __forceinline__ void fill_outside(const Field<T, RANK>& field, const Grid& grid, const Index* corner) {
        constexpr int radius[3] = {RZ, RY, RX};
#pragma unroll 1
        for (u32 i = threadIdx.x; i < COUNT; i += THREADS) {
            const u32 local[3] = {i / (Y * X), i / X % Y, i % X};
            isize at[3];
            bool inside = true, needed = true;
#pragma unroll
            for (int axis = 0; axis < 3; ++axis) {
                at[axis] = isize(corner[axis]) + local[axis] - radius[axis];
                inside &= usize(at[axis]) < grid.shape[axis];
                needed &= at[axis] < isize(grid.shape[axis]) + radius[axis];
            }
            if (needed && !inside) cells[i] = read_anywhere(field, grid.shape + 3 - RANK, at + 3 - RANK);
        }
    }

    __device__ Window<T, RANK> window(const Field<T, RANK>&, const Grid& grid, const Cell& cell, u32 input) const {
        constexpr int radius[3] = {RZ, RY, RX}, stride[3] = {Y * X, X, 1};
        Window<T, RANK> window;
        window.place(grid, cell, radius, input);
        window.centre = cells + ((cell.local[0] + RZ) * Y + cell.local[1] + RY) * X + cell.local[2] + RX;
        for (int axis = 0; axis < RANK; ++axis) window.stride[axis] = stride[3 - RANK + axis];
        return window;
    }
};
