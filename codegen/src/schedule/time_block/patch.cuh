//: ghost_source
// The coordinate whose value a ghost takes, unless its edge is a constant one.
__device__ __forceinline__ Coordinate ghost_source(Edge edge, Coordinate at, Coordinate length) {
    const Coordinate end = at < 0 ? 0 : length - 1, nudge = edge == REFLECT_HALF ? (at < 0 ? -1 : 1) : 0;
    return edge == CLAMP || edge == CONSTANT ? end : 2 * end - at + nudge;
}

//: fill_constant_ghosts
// Beyond two edges at once, the later axis gives the value.
template <typename T>
__device__ __forceinline__ void fill_constant_ghosts(Cells<T>& cells, const Field<T, RANK>& field, const Place& place) {
#pragma unroll
    for (int axis = RANK == 1 ? 2 : 1; axis < 3; ++axis) {
        if (!place.has_ends(axis)) continue;
        const T low = field.outside[axis - (3 - RANK)][0], high = field.outside[axis - (3 - RANK)][1];
        each_cell([&](int i, int j) {
            const int cell = axis == 1 ? i : j;
            if (!place.has(axis, cell)) cells[i][j] = copy_of(place.unwrapped(axis, cell) < 0 ? low : high);
        });
    }
}

//: refresh_ghosts
// Gives the ghosts within a window's radius of the array the values that its boundaries ask for.
template <int RY, int RX, typename T>
__device__ __forceinline__ void refresh_ghosts(Cells<T>& cells, const Field<T, RANK>& field, const Place& place) {
    share_cells(cells, place);
    constexpr int radius[3] = {0, RY, RX}, IN_ROWS = 2 * RY * WIDTH, GHOSTS = IN_ROWS + 2 * RX * HEIGHT;
#pragma unroll 1
    for (int n = threadIdx.x; n < GHOSTS; n += THREADS) {
        // Ghosts lie in strips beyond the ends of one axis, and each strip runs along the whole of the other axis.
        const bool row = n < IN_ROWS;
        const int strip = row ? n / WIDTH - RY : (n - IN_ROWS) / HEIGHT - RX;
        int target[3] = {}, source[3] = {};
        bool wanted = true, constant = false;
        T value = {};
#pragma unroll
        for (int axis = RANK == 1 ? 2 : 1; axis < 3; ++axis) {
            const Coordinate length = place.length(axis), corner = place.corner[axis];
            const bool across = row == (axis == 1);
            const Coordinate at = across ? strip + (strip < 0 ? 0 : length) : corner + (row ? n % 32 * COLUMNS + n / 32 % COLUMNS : (n - IN_ROWS) % HEIGHT);
            Coordinate inside = at;
            if ((at < 0 || at >= length) && place.has_ends(axis)) {
                const int own_axis = axis - (3 - RANK);
                const Edge edge = at < 0 ? field.edge[own_axis][0] : field.edge[own_axis][1];
                if (edge == CONSTANT) constant = true, value = at < 0 ? field.outside[own_axis][0] : field.outside[own_axis][1];
                inside = ghost_source(edge, at, length);
                wanted &= at >= -radius[axis] && at < length + radius[axis] && (row || across);
            } else {
                wanted &= !across;
            }
            wanted &= Index(at - corner) < Index(place.size(axis)) && Index(inside - corner) < Index(place.size(axis));
            target[axis] = int(at - corner), source[axis] = int(inside - corner);
        }
        if (wanted) shared_cell<T>(target[1], target[2]) = constant ? value : shared_cell<T>(source[1], source[2]);
    }
    take_back_cells(cells, place);
}

//: refresh_ghost_planes
// Does the same for the planes of a window on plane `z`. The first in the queue is AHEAD planes further on.
template <int BEHIND, int AHEAD, typename T>
__device__ __forceinline__ void refresh_ghost_planes(Cells<T>* queue, const Field<T, RANK>& field, const Place& place, Coordinate z) {
    if (z >= BEHIND && z + AHEAD < place.length(0)) return;
#pragma unroll
    for (int offset = -BEHIND; offset <= AHEAD; ++offset) {
        if (offset == 0 || place.has(0, z + offset) || !place.has(0, z)) continue;
        const Edge edge = field.edge[0][offset > 0];
        const Coordinate source = ghost_source(edge, z + offset, place.length(0)) - z;
#pragma unroll
        for (int other = -BEHIND; other <= AHEAD; ++other) {
            // A choice of values, and not of addresses, keeps the queue in registers.
            if (other != offset) each_cell([&](int i, int j) {
                const T own = queue[AHEAD - offset][i][j], mirrored = queue[AHEAD - other][i][j];
                queue[AHEAD - offset][i][j] = copy_of(other == source ? mirrored : own);
            });
        }
        if (edge == CONSTANT) each_cell([&](int i, int j) { queue[AHEAD - offset][i][j] = field.outside[0][offset > 0]; });
    }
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
    int stride[3];
    Array<usize, N> position, shape;

    __device__ T operator[](Array<isize, N> offset) const {
        isize distance = 0;
#pragma unroll
        for (int axis = 0; axis < N; ++axis) distance += offset.at[axis] * stride[3 - N + axis];
        return centre[distance];
    }
};

//: Patch
// A thread's cells, and the rim of its neighbours' cells that its windows reach. Beyond the tile's own edge the rim
// holds arbitrary values, which spoil only the halo. Without DIAGONALS, the rim has no corners.
template <typename T, bool DIAGONALS, int BEHIND, int AHEAD, int UP, int DOWN, int LEFT, int RIGHT>
struct Patch {
    static constexpr int PITCH = LEFT + COLUMNS + RIGHT, AREA = (UP + ROWS + DOWN) * PITCH;
    T cells[(BEHIND + 1 + AHEAD) * AREA];

    __device__ static constexpr int index(int plane, int i, int j) { return (plane + BEHIND) * AREA + (i + UP) * PITCH + j + LEFT; }

    __device__ __forceinline__ Patch(Cells<T>* queue, const Field<T, RANK>& field, const Place& place, Coordinate z) {
        if constexpr (Place::has_ends(0) && BEHIND + AHEAD > 0) refresh_ghost_planes<BEHIND, AHEAD>(queue, field, place, z);
#pragma unroll
        for (int plane = -BEHIND; plane <= AHEAD; ++plane) {
            Cells<T>& own = queue[AHEAD - plane];
            const bool has_rim = (DIAGONALS || plane == 0) && UP + DOWN + LEFT + RIGHT > 0;
            if (has_rim && place.has_ghosts) {
                if constexpr (CONSTANT_EDGES) fill_constant_ghosts(own, field, place);
                else refresh_ghosts<(UP > DOWN ? UP : DOWN), (LEFT > RIGHT ? LEFT : RIGHT)>(own, field, place);
            }
            each_cell([&](int i, int j) { cells[index(plane, i, j)] = own[i][j]; });
            if (has_rim) trade_rim(plane, own, place);
        }
    }

    __device__ __forceinline__ void trade_rim(int plane, const Cells<T>& own, const Place& place) {
        if constexpr (UP + DOWN > 0) {
            const int y = place.own[1], x = place.own[2];
            __syncthreads();
            each_cell([&](int i, int j) {
                if (i < DOWN || i >= ROWS - UP) shared_cell<T>(y + i, x + j) = own[i][j];
            });
            __syncthreads();
            const int above = y > 0 ? y : HEIGHT, below = y + ROWS < HEIGHT ? y + ROWS : 0;
            each_cell([&](int i, int j) {
                if (i < UP) cells[index(plane, -1 - i, j)] = shared_cell<T>(above - 1 - i, x + j);
                if (i < DOWN) cells[index(plane, ROWS + i, j)] = shared_cell<T>(below + i, x + j);
            });
        }
#pragma unroll
        for (int i = DIAGONALS ? -UP : 0; i < ROWS + (DIAGONALS ? DOWN : 0); ++i) {
#pragma unroll
            for (int j = 0; j < LEFT; ++j) cells[index(plane, i, -1 - j)] = from_lane(cells[index(plane, i, COLUMNS - 1 - j)], true);
#pragma unroll
            for (int j = 0; j < RIGHT; ++j) cells[index(plane, i, COLUMNS + j)] = from_lane(cells[index(plane, i, j)], false);
        }
    }

    __device__ __forceinline__ Window<T, RANK> around(const Place& place, Coordinate z, int i, int j) const {
        Window<T, RANK> window = {cells + index(0, i, j), {AREA, PITCH, 1}};
#pragma unroll
        for (int axis = 3 - RANK; axis < 3; ++axis) {
            window.position.at[axis - (3 - RANK)] = Index(place.coordinate(axis, axis == 0 ? z : axis == 1 ? i : j));
            window.shape.at[axis - (3 - RANK)] = Index(place.length(axis));
        }
        return window;
    }
};

