//: Share
// What one block copies. It takes `rows` rows, starting at row `first`. A long row is split between `parts` blocks, and
// this block is number `part` among them.
struct Share { Index first, rows, part, parts; };

//: share_of
template <typename Params>
__device__ inline Share share_of(const Params& p) {
    Index group = blockIdx.x;
    const Index part = p.parts.split(group), first = group * Index(p.rows);
    return {first, min(Index(p.rows), Index(p.count) - first), part, Index(p.parts.value)};
}

//: fetch
// Reads one piece of a row. The row is null if the kernel failed at its position.
template <typename Piece>
__device__ inline Piece fetch(const Piece* row, Index piece, const Divisor*) { return row ? __ldg(row + piece) : Piece{}; }

// A piece of a strided row is an element, or one of the PARTS of an element, which neighbouring lanes then share.
template <typename Piece, typename T, int N>
__device__ inline Piece fetch(const View<T, N>& row, Index piece, const Divisor* extent) {
    constexpr Index PARTS = sizeof(T) / sizeof(Piece);
    Index element = piece / PARTS;
    isize offset = 0;
    for (int axis = N - 1; axis >= 0; --axis) offset += isize(extent[axis].split(element)) * row.stride[axis];
    return row.data ? ((const Piece*)(row.data + offset))[piece % PARTS] : Piece{};
}

//: copy_rows
// Copies the block's share of one output. Each row has `length` pieces, and a thread loads UNROLL before it stores any.
template <typename Piece, typename Row>
__device__ __forceinline__ void copy_rows(
    Piece* out, const Row* rows, usize length, const Divisor& pieces, Share share, const Divisor* extent = nullptr) {
    constexpr Index CHUNK = THREADS * UNROLL;
    const Index total = share.rows * Index(length);
    out += share.first * length;
    for (Index start = share.part * CHUNK + threadIdx.x; start < total; start += share.parts * CHUNK) {
        Piece held[UNROLL];
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            Index row = start + k * THREADS;
            if (row < total) {
                const Index piece = pieces.split(row);
                held[k] = fetch<Piece>(rows[row], piece, extent);
            }
        }
#pragma unroll
        for (int k = 0; k < UNROLL; ++k) {
            if (start + k * THREADS < total) out[start + k * THREADS] = held[k];
        }
    }
}
