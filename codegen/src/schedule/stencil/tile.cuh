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

//: Walk
enum Walk { DENSE, STRIDED, TURNED };

//: Tile
// The tile is filled in packs of PACK cells, each of which moves as PARTS pieces. A line is a row, or a column if the
// array is turned, and the halo that is read at each end of a line is a whole number of packs.
template <typename T, int RZ, int RY, int RX, typename Piece, int PACK, Walk WALK>
struct alignas(16) Tile {
    static constexpr bool IS_TURNED = WALK == TURNED;
    static constexpr int PARTS = PACK * sizeof(T) / sizeof(Piece), END = ((IS_TURNED ? RY : RX) + PACK - 1) / PACK * PACK;
    static constexpr int MARGIN = IS_TURNED ? RX : END, ROWS = TILE_Y + 2 * RY, PITCH = TILE_X + 2 * MARGIN;
    static constexpr int FIRST = IS_TURNED ? (TILE_Y * sizeof(T) < 32) * MARGIN : (DOWN == 0) * RY;
    typedef Rim<IS_TURNED ? PITCH : ROWS, (IS_TURNED ? TILE_Y : TILE_X) / PACK * PARTS, END / PACK * PARTS, FIRST> Lines;
    static constexpr u32 COUNT = Lines::COUNT, ROUNDS = (COUNT + THREADS - 1) / THREADS, BATCH = ROUNDS < 16 ? ROUNDS : 8;
    T cells[ROWS * PITCH];

    // Where piece number `i` goes. A pack that runs down a column may start above the tile's first row.
    struct Place {
        int row;
        u32 column, part;

        __device__ explicit Place(u32 i) {
            const u32 line = Lines::line(i), along = Lines::along(i);
            const u32 cell = along / PARTS * PACK;
            row = IS_TURNED ? int(cell) + RY - END : line, column = IS_TURNED ? line : cell, part = along % PARTS;
        }
    };

    __device__ __forceinline__ void deposit(const Place& place, const Piece& piece) {
        if constexpr (IS_TURNED && PACK > 1) {
            const auto pack = bits_as<Array<T, PACK>>(piece);
#pragma unroll
            for (int n = 0; n < PACK; ++n) {
                if (u32(place.row + n) < ROWS) cells[(place.row + n) * PITCH + place.column] = pack.at[n];
            }
        } else {
            ((Piece*)(cells + place.row * PITCH + place.column))[place.part] = piece;
        }
    }

    // Loads the cells that are inside the array, in batches. All the others become zero.
    template <bool INNER>
    __device__ __forceinline__ void fill(const Field<T, RANK>& field, const isize* stride, const Grid& grid, const Index* corner) {
        const Index height = Index(grid.shape[1]), width = Index(grid.shape[2]);
        const Item<T> item(field, stride, corner[3]);
        const Index down = AXES < 2 ? 0 : Index(item.stride[0]), across = WALK == DENSE ? 1 : Index(item.stride[AXES - 1]);
        for (u32 start = threadIdx.x; start < COUNT; start += BATCH * THREADS) {
            Piece held[BATCH] = {};
#pragma unroll
            for (u32 k = 0; k < BATCH; ++k) {
                const Place place(start + k * THREADS);
                const Index y = AXES < 2 ? 0 : corner[1] + place.row - RY, x = corner[2] + place.column - MARGIN;
                const Index offset = y * down + x * across;
                const T* const from = item.data + (sizeof(Index) == 4 ? isize(i32(offset)) : isize(offset));
                if (start + k * THREADS < COUNT && (INNER || (y < height && x < width))) held[k] = ((const Piece*)from)[place.part];
            }
#pragma unroll
            for (u32 k = 0; k < BATCH; ++k) {
                if (start + k * THREADS < COUNT) deposit(Place(start + k * THREADS), held[k]);
            }
        }
    }

    // Sets the cells that lie beyond the array's edges, once the tile is filled. A cell that stands for one in the tile
    // is copied from there.
    __device__ __forceinline__ void fill_ghosts(const Field<T, RANK>& field, const isize* stride, const Grid& grid, const Index* corner) {
        constexpr int LENGTH = TILE_X + 2 * RX, SIDES = RX ? 2 * RX : 1;
        const isize height = grid.shape[1], width = grid.shape[2], top = isize(corner[1]) - RY, left = isize(corner[2]) - RX;
        const auto has = [&](isize y, isize x) { return usize(y - top) < ROWS && usize(x - left) < LENGTH; };
        const auto cell = [&](isize y, isize x) -> T& { return cells[int(y - top) * PITCH + int(x - left) + MARGIN - RX]; };
        // The rows beyond the array come first, and then the ends of the rows that are inside it.
        const int of_rows = top < 0 || top + ROWS > height ? 2 * RY * LENGTH : 0;
        const int of_ends = left < 0 || left + LENGTH > width ? 2 * RX * ROWS : 0;
#pragma unroll 1
        for (int i = threadIdx.x; i < of_rows + of_ends; i += THREADS) {
            const int row = i / LENGTH - RY, end = (i - of_rows) % SIDES - RX;
            const isize y = i < of_rows ? row + (row < 0 ? 0 : height) : top + (i - of_rows) / SIDES;
            const isize x = i < of_rows ? left + i % LENGTH : end + (end < 0 ? 0 : width), at[2] = {y, x};
            const bool is_needed = i < of_rows ? x < width + RX : usize(y) < usize(height);
            const auto read = [&](const isize* from) -> T {
                const isize from_y = RANK < 2 ? y : from[0], from_x = from[RANK - 1];
                if (has(from_y, from_x) && usize(from_y) < usize(height) && usize(from_x) < usize(width)) return cell(from_y, from_x);
                return Item<T>(field, stride, corner[3]).cell(y, from);
            };
            if (is_needed && has(y, x)) cell(y, x) = read_anywhere(field, grid.shape + 3 - RANK, at + 2 - RANK, read);
        }
    }

    __device__ Window<T, RANK> window(const Field<T, RANK>&, const isize*, const Grid& grid, const Cell& cell, u32 input) const {
        constexpr int radius[3] = {RZ, RY, RX}, stride[3] = {0, PITCH, 1};
        Window<T, RANK> window;
        window.place(grid, cell, radius, input);
        window.centre = cells + (cell.local[1] + RY) * PITCH + cell.local[2] + MARGIN;
        for (int axis = 0; axis < RANK; ++axis) window.stride[axis] = stride[3 - RANK + axis];
        return window;
    }
};
