//: Extent
// Every grid is seen as three-dimensional, with leading axes of length 1. A block stores the middle of its tile, which
// starts after the halo. With HAS_ITEMS, the first axis counts the items of a batch, and a block keeps to one.
struct Extent { usize shape[3], middle[3], halo[3]; };

//: Cells
template <typename T>
using Cells = T[ROWS][COLUMNS];

//: each_cell
template <typename Visit>
__device__ __forceinline__ void each_cell(Visit visit) {
#pragma unroll
    for (int n = 0; n < ROWS * COLUMNS; ++n) visit(n / COLUMNS, n % COLUMNS);
}

//: copy_cells
template <typename T>
__device__ __forceinline__ void copy_cells(Cells<T>& to, const Cells<T>& from) {
    each_cell([&](int i, int j) { to[i][j] = from[i][j]; });
}

//: age_planes
// Makes room for a new plane at the front of a queue.
template <typename T, int PLANES>
__device__ __forceinline__ void age_planes(T (&queue)[PLANES][ROWS][COLUMNS]) {
#pragma unroll
    for (int plane = PLANES - 1; plane > 0; --plane) copy_cells(queue[plane], queue[plane - 1]);
}

//: Place
constexpr int HEIGHT = WARPS * ROWS, WIDTH = 32 * COLUMNS;
typedef typename Int<Index>::Signed Coordinate;

// Where a thread's cells are. Along a periodic axis, a cell outside the array stands for the cell that it wraps to.
// Along any other axis it is a ghost, which is given the boundary's value before a window reads it.
struct Place {
    const Extent& extent;
    Coordinate corner[3];
    int own[3];
    bool has_ghosts = false;

    __device__ __forceinline__ Place(const Extent& extent, const Divisor& tiles_y, const Divisor& tiles_x) : extent(extent) {
        __builtin_assume(threadIdx.x < THREADS);
        Index tile[3] = {blockIdx.x};
        tile[2] = tiles_x.split(tile[0]), tile[1] = tiles_y.split(tile[0]);
        own[0] = 0, own[1] = threadIdx.x / 32 * ROWS, own[2] = threadIdx.x % 32 * COLUMNS;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            corner[axis] = is_items(axis) ? tile[0] : is_absent(axis) ? 0 : Coordinate(tile[axis] * Index(extent.middle[axis])) - halo(axis);
            if (axis > 0 && has_ends(axis)) has_ghosts |= corner[axis] < 0 || corner[axis] + size(axis) > length(axis);
        }
    }

    __device__ static constexpr bool is_absent(int axis) { return axis < 3 - RANK; }
    __device__ static constexpr bool is_items(int axis) { return HAS_ITEMS && axis == 0; }
    __device__ static constexpr bool is_periodic(int axis) { return PERIODIC_AXES >> axis & 1; }
    __device__ static constexpr bool has_ends(int axis) { return !is_absent(axis) && !is_periodic(axis); }
    __device__ static constexpr int size(int axis) { return axis == 1 ? HEIGHT : WIDTH; }
    __device__ Coordinate halo(int axis) const { return Coordinate(extent.halo[axis]); }
    __device__ Coordinate length(int axis) const { return is_absent(axis) && !is_items(axis) ? 1 : Coordinate(extent.shape[axis]); }
    __device__ Coordinate end_of_middle(int axis) const {
        return min(corner[axis] + halo(axis) + Coordinate(extent.middle[axis]), length(axis));
    }

    // Along the first axis a cell is named by its plane, and along the others by its place among the thread's cells.
    __device__ Coordinate unwrapped(int axis, Coordinate cell) const {
        return is_absent(axis) ? corner[axis] : axis == 0 ? cell : corner[axis] + own[axis] + cell;
    }

    // One wrap is enough, since a periodic axis is no shorter than a tile.
    __device__ Coordinate coordinate(int axis, Coordinate cell) const {
        const Coordinate at = unwrapped(axis, cell);
        return !is_periodic(axis) ? at : at < 0 ? at + length(axis) : at >= length(axis) ? at - length(axis) : at;
    }

    __device__ bool has(int axis, Coordinate cell) const { return Index(coordinate(axis, cell)) < Index(length(axis)); }
    __device__ bool has(Coordinate z, int i, int j) const { return has(0, z) && has(1, i) && has(2, j); }

    // It means nothing for a ghost.
    __device__ Coordinate offset(const isize* stride, Coordinate z, int i, int j) const {
        return Coordinate(Index(coordinate(0, z)) * Index(stride[0]) + Index(coordinate(1, i)) * Index(stride[1]) +
                          Index(coordinate(2, j)) * Index(stride[2]));
    }

    __device__ bool is_in_middle(int axis, Coordinate at) const {
        return is_absent(axis) || (at >= corner[axis] + halo(axis) && at < end_of_middle(axis));
    }
    __device__ bool owns(int axis, Coordinate cell) const { return is_in_middle(axis, unwrapped(axis, cell)); }

    // The row-major position of a cell that the thread owns.
    __device__ Index position(Coordinate z, int i, int j) const {
        return (Index(unwrapped(0, z)) * length(1) + unwrapped(1, i)) * length(2) + unwrapped(2, j);
    }

    // Whether the thread owns the array's first cell, as one of its cells in this plane.
    __device__ bool owns_origin(Coordinate z) const {
        return unwrapped(0, z) == 0 && Index(-unwrapped(1, 0)) < ROWS && Index(-unwrapped(2, 0)) < COLUMNS && is_in_middle(1, 0) && is_in_middle(2, 0);
    }
};

//: keep_fault
__device__ __forceinline__ void keep_fault(Faults& faults, Fault fault, u64 row, u64 rank, Index position, u32 kernel) {
    fault.blame(kernel);
    faults.keep(fault, stretch_key(row, rank, position));
}

//: keep_faults_of_row
// Keeps the faults in a row of a thread's cells, if it owns them. Other cells are another block's, or mean nothing. All
// but one test is in a branch that is seldom taken.
__device__ __forceinline__ void keep_faults_of_row(
    Faults& faults, const Fault (&found)[COLUMNS], const Place& place, Coordinate z, int i, u64 row, u64 rank, u32 kernel) {
    bool has_failed = false;
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j) has_failed |= found[j].site != 0;
    if (!has_failed) return;
    // The compiler would otherwise work out every cell's place ahead of the loop, and hold it in a register.
    int first = 0;
    asm volatile("" : "+r"(i), "+r"(first));
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j) {
        if (place.owns(0, z) && place.owns(1, i) && place.owns(2, first + j)) {
            keep_fault(faults, found[j], row, rank, place.position(z, i, first + j), kernel);
        }
    }
}

//: pack_length
// The elements in a pack. A halo is only known to be a multiple of 8 cells, so no pack is longer than that.
template <typename T>
__device__ constexpr int pack_length(bool packed) {
    constexpr int LONGEST = COLUMNS < 8 ? COLUMNS : 8;
    return !packed || sizeof(T) > 8 || (sizeof(T) & (sizeof(T) - 1)) ? 1 : 16 / sizeof(T) < LONGEST ? 16 / sizeof(T) : LONGEST;
}

//: load_cells
template <bool IN_PACKS, typename T>
__device__ __forceinline__ void load_cells(Cells<T>& cells, const T* from, const isize* stride, const Place& place, Coordinate z) {
    constexpr int V = pack_length<T>(IN_PACKS);
    each_cell([&](int i, int j) {
        if (j % V) return;
        Array<T, V> pack = {};
        if (place.has(z, i, j)) pack = load_pack<V>(from + place.offset(stride, z, i, j));
        for (int element = 0; element < V; ++element) cells[i][j + element] = pack.at[element];
    });
}

//: store_cells
template <typename T>
__device__ __forceinline__ void store_cells(T* to, const Cells<T>& cells, const Place& place, Coordinate z) {
    constexpr int V = pack_length<T>(PACKED);
    each_cell([&](int i, int j) {
        if (j % V || !place.owns(0, z) || !place.owns(1, i) || !place.owns(2, j)) return;
        Array<T, V> pack;
        for (int element = 0; element < V; ++element) pack.at[element] = cells[i][j + element];
        store_pack(to + place.position(z, i, j), pack);
    });
}

//: shared_cell
extern __shared__ __align__(16) u8 shared_tile[];

// A cell's place in shared memory. Cells that neighbouring lanes access together lie side by side, and rows are padded,
// so that no access has bank conflicts.
template <typename T>
__device__ __forceinline__ T& shared_cell(u32 y, u32 x) { return ((T*)shared_tile)[y * (WIDTH + 1) + x % COLUMNS * 32 + x / COLUMNS]; }

//: share_cells
// Puts the whole tile in shared memory, where any thread can reach any cell.
template <typename T>
__device__ __forceinline__ void share_cells(const Cells<T>& cells, const Place& place) {
    __syncthreads();
    each_cell([&](int i, int j) { shared_cell<T>(place.own[1] + i, place.own[2] + j) = cells[i][j]; });
    __syncthreads();
}

//: take_back_cells
template <typename T>
__device__ __forceinline__ void take_back_cells(Cells<T>& cells, const Place& place) {
    __syncthreads();
    each_cell([&](int i, int j) { cells[i][j] = shared_cell<T>(place.own[1] + i, place.own[2] + j); });
}

