// A chunk is 32 elements of a segment, counted from that segment's start. It belongs to the tile in which it starts.
constexpr u32 CAPACITY = THREADS * ITEMS, TILE = CAPACITY - 64;

// The position at which a segment starts. Offsets that follow a fault could be anything, so then the last segment of
// each line is given all of that line.
__device__ __forceinline__ Index start_of(const Params& p, Index segment, bool is_sound) {
    const Index own = p.per_line.split(segment);
    return segment * Index(p.length) + (is_sound ? Index($OFFSETS[own]) : 0);
}

// Where a tile's chunks start, and the last segment that starts in an earlier tile.
struct alignas(16) Border {
    u64 position, segment, is_sound, unused;
};

__device__ inline Border* borders(const Params& p) { return (Border*)(p.scratch + p.cleared); }

// Each thread finds one border. A segment's start comes after its position's worth of elements and its number's worth of
// other starts, and tile t has those from t × TILE on.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY0(const __grid_constant__ Params p) {
    const Index tile = Index(blockIdx.x) * THREADS + threadIdx.x;
    for (usize at = tile; at < p.cleared; at += gridDim.x * THREADS) p.scratch[at] = {};
    if (tile > p.tiles) return;
    const bool is_sound = !p.log.follows_fault();
    const Index before = min(tile * TILE, Index(p.count + p.segments));
    Index low = 0, high = min(before, Index(p.segments) - 1);
    while (low < high) {
        const Index middle = low + (high - low + 1) / 2;
        if (start_of(p, middle, is_sound) + middle < before) low = middle;
        else high = middle - 1;
    }
    const Index start = start_of(p, low, is_sound), passed = before - low - start - (tile > 0);
    borders(p)[tile] = {min(start + (passed + 31) / 32 * 32, start_of(p, low + 1, is_sound)), low, is_sound};
}

