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
    typedef Rim<TILE_Y + 2 * RY, RX> Plane;
    static constexpr u32 COUNT = Plane::COUNT, ROUNDS = (COUNT + THREADS - 1) / THREADS, BATCH = ROUNDS < 16 ? ROUNDS : 8;
    T cells[COUNT];

    // The cells inside the array are loaded first, in batches. Only a thread that met a cell outside it runs the second
    // loop, which works out what the edges give.
    template <bool INNER>
    __device__ __forceinline__ void fill(const Field<T, RANK>& field, const Grid& grid, const Index* corner) {
        const Index height = Index(grid.shape[1]), width = Index(grid.shape[2]);
        bool outside = false;
        for (u32 start = threadIdx.x; start < COUNT; start += BATCH * THREADS) {
            T held[BATCH] = {};
#pragma unroll
            for (u32 k = 0; k < BATCH; ++k) {
                const u32 i = start + k * THREADS;
                const Index y = RANK < 2 ? 0 : corner[1] + Plane::row(i) - RY, x = corner[2] + Plane::column(i) - RX;
                const bool inside = INNER || (y < height && x < width);
                if (i < COUNT && inside) held[k] = field.data[y * width + x];
                outside |= i < COUNT && !inside;
            }
#pragma unroll
            for (u32 k = 0; k < BATCH; ++k) {
                if (start + k * THREADS < COUNT) cells[Plane::offset(start + k * THREADS)] = held[k];
            }
        }
        constexpr int radius[3] = {RZ, RY, RX};
#pragma unroll 1
        for (u32 i = threadIdx.x; i < COUNT && outside; i += THREADS) {
            const u32 local[3] = {0, Plane::row(i), Plane::column(i)};
            fill_outside(cells[Plane::offset(i)], field, grid, corner, local, radius);
        }
    }

    __device__ Window<T, RANK> window(const Field<T, RANK>&, const Grid& grid, const Cell& cell, u32 input) const {
        constexpr int radius[3] = {RZ, RY, RX}, stride[3] = {0, Plane::PITCH, 1};
        Window<T, RANK> window;
        window.place(grid, cell, radius, input);
        window.centre = cells + (cell.local[1] + RY) * Plane::PITCH + cell.local[2] + RX;
        for (int axis = 0; axis < RANK; ++axis) window.stride[axis] = stride[3 - RANK + axis];
        return window;
    }
};
