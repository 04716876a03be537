//: Extent
// Every grid is seen as two-dimensional, with a leading axis of length 1.
struct Extent { usize shape[2], halo[2], periodic[2]; };

//: Cells
template <typename T>
using Cells = T[ROWS][COLUMNS];

//: each_cell
template <typename Visit>
__device__ __forceinline__ void each_cell(Visit visit) {
#pragma unroll
    for (int n = 0; n < ROWS * COLUMNS; ++n) visit(n / COLUMNS, n % COLUMNS);
}

//: Place
constexpr int HEIGHT = WARPS * ROWS, WIDTH = 32 * COLUMNS;
typedef typename Int<Index>::Signed Coordinate;

// Where a thread's cells are. Along a periodic axis, a cell outside the array stands for the cell that it wraps to.
// Along any other axis it is a ghost, which is given the boundary's value before a window reads it.
struct Place {
    const Extent& extent;
    Coordinate corner[2];
    int own[2];
    bool has_ghosts = false;

    __device__ __forceinline__ Place(const Extent& extent, Index tile_y, Index tile_x) : extent(extent) {
        const Index tile[2] = {tile_y, tile_x};
        own[0] = threadIdx.x / 32 * ROWS, own[1] = threadIdx.x % 32 * COLUMNS;
        for (int axis = 0; axis < 2; ++axis) {
            corner[axis] = Coordinate(tile[axis]) * (size(axis) - 2 * halo(axis)) - halo(axis);
            has_ghosts |= !extent.periodic[axis] && (corner[axis] < 0 || corner[axis] + size(axis) > length(axis));
        }
    }

    __device__ static int size(int axis) { return axis == 0 ? HEIGHT : WIDTH; }
    __device__ int halo(int axis) const { return int(extent.halo[axis]); }
    __device__ Coordinate length(int axis) const { return Coordinate(extent.shape[axis]); }

    // A cell's coordinate, wrapped into the array. One wrap is enough, since the array is no smaller than a tile.
    __device__ Coordinate coordinate(int axis, int cell) const {
        const Coordinate at = corner[axis] + own[axis] + cell;
        return axis < 2 - RANK ? 0 : at < 0 ? at + length(axis) : at >= length(axis) ? at - length(axis) : at;
    }

    __device__ Coordinate offset(const isize* stride, int i, int j) const {
        return coordinate(0, i) * Coordinate(stride[0]) + coordinate(1, j) * Coordinate(stride[1]);
    }

    // Whether a cell is in the middle of the tile, and in the array.
    __device__ bool owns(int axis, int cell) const {
        const int local = own[axis] + cell;
        return local >= halo(axis) && local < size(axis) - halo(axis) && corner[axis] + local < length(axis);
    }
};

//: pack_length
// The elements in a pack. A halo is only known to be a multiple of 8 cells, so no pack is longer than that.
template <typename T>
__device__ constexpr int pack_length(bool packed) {
    constexpr int LONGEST = COLUMNS < 8 ? COLUMNS : 8;
    return !packed || sizeof(T) > 8 || (sizeof(T) & (sizeof(T) - 1)) ? 1 : 16 / sizeof(T) < LONGEST ? 16 / sizeof(T) : LONGEST;
}

//: load_cells
template <bool IN_PACKS, typename T>
__device__ __forceinline__ void load_cells(Cells<T>& cells, const T* from, const isize* stride, const Place& place) {
    constexpr int V = pack_length<T>(IN_PACKS);
    each_cell([&](int i, int j) {
        if (j % V) return;
        const Array<T, V> pack = load_pack<V>(from + place.offset(stride, i, j));
        for (int element = 0; element < V; ++element) cells[i][j + element] = pack.at[element];
    });
}

//: store_cells
template <typename T>
__device__ __forceinline__ void store_cells(T* to, const Cells<T>& cells, const Place& place) {
    constexpr int V = pack_length<T>(PACKED);
    const Coordinate first = (place.corner[0] + place.own[0]) * place.length(1) + place.corner[1] + place.own[1];
    each_cell([&](int i, int j) {
        if (j % V || !place.owns(0, i) || !place.owns(1, j)) return;
        Array<T, V> pack;
        for (int element = 0; element < V; ++element) pack.at[element] = cells[i][j + element];
        store_pack(to + (first + i * place.length(1) + j), pack);
    });
}

//: shared_cell
extern __shared__ __align__(16) u8 shared_tile[];

// A cell's place in shared memory. Cells that neighbouring lanes access together lie side by side, and rows are padded,
// so that no access has bank conflicts.
template <typename T>
__device__ __forceinline__ T& shared_cell(u32 y, u32 x) { return ((T*)shared_tile)[y * (WIDTH + 1) + x % COLUMNS * 32 + x / COLUMNS]; }

//: refresh_ghosts
// Gives the ghosts within a window's radius of the array the values that its boundaries ask for.
template <int RY, int RX, typename T>
__device__ __forceinline__ void refresh_ghosts(Cells<T>& cells, const Field<T, RANK>& field, const Place& place) {
    __syncthreads();
    each_cell([&](int i, int j) { shared_cell<T>(place.own[0] + i, place.own[1] + j) = cells[i][j]; });
    __syncthreads();
    constexpr int radius[2] = {RY, RX}, IN_ROWS = 2 * RY * WIDTH, GHOSTS = IN_ROWS + 2 * RX * HEIGHT;
#pragma unroll 1
    for (int n = threadIdx.x; n < GHOSTS; n += THREADS) {
        // Ghosts lie in strips beyond the ends of one axis, and each strip runs along the whole of the other axis.
        const bool row = n < IN_ROWS;
        const int strip = row ? n / WIDTH - RY : (n - IN_ROWS) / HEIGHT - RX;
        int target[2], source[2];
        bool wanted = true, constant = false;
        T value = {};
#pragma unroll
        for (int axis = 2 - RANK; axis < 2; ++axis) {
            const Coordinate length = place.length(axis), corner = place.corner[axis];
            const bool across = row == (axis == 0);
            const Coordinate at = across ? strip + (strip < 0 ? 0 : length) : corner + (row ? n % 32 * COLUMNS + n / 32 % COLUMNS : (n - IN_ROWS) % HEIGHT);
            Coordinate inside = at;
            if ((at < 0 || at >= length) && !place.extent.periodic[axis]) {
                const int own_axis = axis - (2 - RANK);
                const Edge edge = at < 0 ? field.edge[own_axis][0] : field.edge[own_axis][1];
                if (edge == CONSTANT) constant = true, value = at < 0 ? field.outside[own_axis][0] : field.outside[own_axis][1];
                const Coordinate end = at < 0 ? 0 : length - 1, nudge = edge == REFLECT_HALF ? (at < 0 ? -1 : 1) : 0;
                inside = edge == CLAMP || edge == CONSTANT ? end : 2 * end - at + nudge;
                wanted &= at >= -radius[axis] && at < length + radius[axis] && (row || across);
            } else {
                wanted &= !across;
            }
            wanted &= Index(at - corner) < Index(place.size(axis)) && Index(inside - corner) < Index(place.size(axis));
            target[axis] = int(at - corner), source[axis] = int(inside - corner);
        }
        if (RANK == 1) target[0] = source[0] = 0;
        if (wanted) shared_cell<T>(target[0], target[1]) = constant ? value : shared_cell<T>(source[0], source[1]);
    }
    __syncthreads();
    each_cell([&](int i, int j) { cells[i][j] = shared_cell<T>(place.own[0] + i, place.own[1] + j); });
}

//: from_lane
template <typename T>
__device__ __forceinline__ T from_lane(T value, bool left) {
    auto words = bits_as<Array<u32, (sizeof(T) + 3) / 4>>(value);
    for (u32& word : words.at) word = left ? __shfl_up_sync(~0u, word, 1) : __shfl_down_sync(~0u, word, 1);
    return bits_as<T>(words);
}

//: Window
// Once the loops are unrolled every offset is a constant, so this reads a register.
template <typename T, int N>
struct Window {
    const T* centre;
    int pitch;
    Array<usize, N> position, shape;

    __device__ T operator[](Array<isize, N> offset) const { return centre[(N == 2 ? offset.at[0] * pitch : 0) + offset.at[N - 1]]; }
};

//: Patch
// A thread's cells, and the rim of its neighbours' cells that its windows reach. Beyond the tile's own edge the rim
// holds arbitrary values, which spoil only the halo.
template <typename T, int RY, int RX>
struct Patch {
    static constexpr int PITCH = COLUMNS + 2 * RX;
    T cells[(ROWS + 2 * RY) * PITCH];

    __device__ T& at(int i, int j) { return cells[(i + RY) * PITCH + j + RX]; }

    __device__ __forceinline__ Patch(Cells<T>& own, const Field<T, RANK>& field, const Place& place) {
        if (RY + RX > 0 && place.has_ghosts) refresh_ghosts<RY, RX>(own, field, place);
        each_cell([&](int i, int j) { at(i, j) = own[i][j]; });
        if constexpr (RY > 0) {
            const int y = place.own[0], x = place.own[1];
            __syncthreads();
            each_cell([&](int i, int j) {
                if (i < RY || i >= ROWS - RY) shared_cell<T>(y + i, x + j) = own[i][j];
            });
            __syncthreads();
            const int above = y > 0 ? y : HEIGHT, below = y + ROWS < HEIGHT ? y + ROWS : 0;
            each_cell([&](int i, int j) {
                if (i < RY) at(-1 - i, j) = shared_cell<T>(above - 1 - i, x + j), at(ROWS + i, j) = shared_cell<T>(below + i, x + j);
            });
        }
#pragma unroll
        for (int i = -RY; i < ROWS + RY; ++i) {
#pragma unroll
            for (int j = 0; j < RX; ++j) {
                at(i, -1 - j) = from_lane(at(i, COLUMNS - 1 - j), true);
                at(i, COLUMNS + j) = from_lane(at(i, j), false);
            }
        }
    }

    __device__ __forceinline__ Window<T, RANK> window(const Place& place, int i, int j) const {
        Window<T, RANK> window = {cells + (i + RY) * PITCH + j + RX, PITCH};
        for (int axis = 2 - RANK; axis < 2; ++axis) {
            window.position.at[axis - (2 - RANK)] = place.coordinate(axis, axis == 0 ? i : j);
            window.shape.at[axis - (2 - RANK)] = place.extent.shape[axis];
        }
        return window;
    }
};
