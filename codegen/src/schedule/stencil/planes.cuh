//: Window
template <typename T, int N>
struct Window : Neighbourhood<N> {
    const T* centre;  // in slot 0
    int slot, slots, plane, pitch;

    __device__ T operator[](Array<isize, N> offset) const {
        const int wanted = slot + int(offset.at[0]), found = wanted + (wanted < 0 ? slots : wanted >= slots ? -slots : 0);
        return centre[found * plane + int(offset.at[1]) * pitch + int(offset.at[2])];
    }
};

//: fill_outside
// Sets a tile's cell if it lies outside the array, and within the radius of it.
template <typename T>
__device__ __forceinline__ void fill_outside(
    T& cell, const Field<T, 3>& field, const isize* stride, const Grid& grid, const Index* corner, const u32* local, const int* radius) {
    isize at[3];
    bool inside = true, needed = true;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        at[axis] = isize(corner[axis]) + local[axis] - radius[axis];
        inside &= usize(at[axis]) < grid.shape[axis];
        needed &= at[axis] < isize(grid.shape[axis]) + radius[axis];
    }
    const auto read = [&](const isize* from) { return Item<T>(field, stride, corner[3]).cell(0, from); };
    if (needed && !inside) cell = read_anywhere(field, grid.shape, at, read);
}

//: Tile
// A ring of planes. It has one slot more than a window needs, so a plane can arrive while others are read.
template <typename T, int RZ, int RY, int RX>
struct alignas(16) Tile {
    typedef Rim<TILE_Y + 2 * RY, TILE_X, RX, (DOWN == 0) * RY> Plane;
    static constexpr u32 SLOTS = 2 * RZ + 2, ROUNDS = (Plane::COUNT + THREADS - 1) / THREADS;
    T cells[SLOTS * Plane::COUNT];

    // A thread's share of a plane, on its way from global memory. Those of its cells that are outside the array, and
    // within the radius of it, have numbers in `first..end`.
    struct Held { T at[ROUNDS]; u32 first, end; };

    // Planes are counted from the first that the block reads, which is RZ planes before the first that it computes.
    __device__ static __forceinline__ bool is_inside(const Grid& grid, const Index* corner, int plane) {
        return corner[0] + plane - RZ < Index(grid.shape[0]) && corner[1] + 1 > RY && corner[2] + 1 > RX &&
               corner[1] + TILE_Y + RY <= Index(grid.shape[1]) && corner[2] + TILE_X + RX <= Index(grid.shape[2]);
    }

    template <bool INSIDE>
    __device__ static __forceinline__ Held read(const Field<T, 3>& field, const isize* stride, const Grid& grid, const Index* corner, int plane) {
        const Index depth = Index(grid.shape[0]), height = Index(grid.shape[1]), width = Index(grid.shape[2]);
        const Index z = corner[0] + plane - RZ;
        const Item<T> item(field, stride, corner[3]);
        Held held = {};
#pragma unroll
        for (u32 k = 0; k < ROUNDS; ++k) {
            const u32 i = threadIdx.x + k * THREADS;
            const Index y = corner[1] + Plane::line(i) - RY, x = corner[2] + Plane::along(i) - RX;
            if (i >= Plane::COUNT) continue;
            if (INSIDE || (z < depth && y < height && x < width)) held.at[k] = item.data[z * Index(item.stride[0]) + (y * Index(item.stride[1]) + x)];
            else if (y + RY < height + 2 * RY && x + RX < width + 2 * RX) held.first = held.end ? held.first : i, held.end = i + 1;
        }
        return held;
    }

    __device__ static __forceinline__ Held fetch(const Field<T, 3>& field, const isize* stride, const Grid& grid, const Index* corner, int plane) {
        return is_inside(grid, corner, plane) ? read<true>(field, stride, grid, corner, plane) : read<false>(field, stride, grid, corner, plane);
    }

    __device__ __forceinline__ void deposit(const Held& held, const Field<T, 3>& field, const isize* stride, const Grid& grid, const Index* corner, int plane) {
        T* slot = cells + u32(plane) % SLOTS * Plane::COUNT;
#pragma unroll
        for (u32 k = 0; k < ROUNDS; ++k) {
            const u32 i = threadIdx.x + k * THREADS;
            if (i < Plane::COUNT) slot[Plane::offset(i)] = held.at[k];
        }
        constexpr int radius[3] = {RZ, RY, RX};
#pragma unroll 1
        for (u32 i = held.first; i < held.end; i += THREADS) {
            const u32 local[3] = {u32(plane), Plane::line(i), Plane::along(i)};
            fill_outside(slot[Plane::offset(i)], field, stride, grid, corner, local, radius);
        }
    }

    __device__ __forceinline__ void prime(const Field<T, 3>& field, const isize* stride, const Grid& grid, const Index* corner) {
#pragma unroll 1
        for (int plane = 0; plane < 2 * RZ; ++plane) deposit(fetch(field, stride, grid, corner, plane), field, stride, grid, corner, plane);
    }

    __device__ Window<T, 3> window(const Field<T, 3>&, const isize*, const Grid& grid, const Cell& cell, u32 input) const {
        constexpr int radius[3] = {RZ, RY, RX};
        Window<T, 3> window;
        window.place(grid, cell, radius, input);
        window.centre = cells + (cell.local[1] + RY) * Plane::PITCH + cell.local[2] + RX;
        window.slot = u32(cell.local[0] + RZ) % SLOTS, window.slots = SLOTS;
        window.plane = Plane::COUNT, window.pitch = Plane::PITCH;
        return window;
    }
};
