//: Points
// A list of the points at which a value is read or written, with a row for each step of a stretch. Each of its entries
// stands for `length` neighbouring cells, so a row has `count` points in all.
struct Points {
    usize per_step, count;
    Divisor length, height, width;

    // One point of one step. Its coordinates within a plane count from the tile's corner.
    struct Point {
        bool is_in_tile;
        Index entry, column;
        Coordinate z, y, x;
    };

    __device__ __forceinline__ Point find(const usize* entries, const Place& place, usize row, Index number) const {
        Point point = {false, number};
        if (number >= count) return point;
        point.column = length.split(point.entry);
        // After a fault an entry may be anything.
        const usize cell = entries[row * per_step + point.entry] * length.value + point.column;
        if (cell >= place.extent.shape[0] * place.extent.shape[1] * place.extent.shape[2]) return point;
        Index rest = Index(cell);
        point.x = local(place, 2, width.split(rest)), point.y = local(place, 1, height.split(rest)), point.z = rest;
        point.is_in_tile = Index(point.y) < HEIGHT && Index(point.x) < WIDTH;
        return point;
    }

    __device__ static __forceinline__ Coordinate local(const Place& place, int axis, Coordinate at) {
        const Coordinate local = at - place.corner[axis], length = place.length(axis);
        return !place.is_periodic(axis) ? local : local < 0 ? local + length : local >= length ? local - length : local;
    }

    // Gives a bit for each plane, modulo 32, in which any of the launch's steps has a point in the tile. Most tiles
    // have none, and pay only for this one look at the list.
    __device__ __forceinline__ u32 planes_hit(const usize* entries, const Place& place, usize first_row, usize steps) const {
        u32 planes = 0;
#pragma unroll 1
        for (int step = 0; step < (per_step ? int(steps) : 1); ++step) {
#pragma unroll 1
            for (Index number = threadIdx.x; number < count; number += THREADS) {
                const Point point = find(entries, place, first_row + step, number);
                if (point.is_in_tile) planes |= 1u << point.z % 32;
            }
        }
        if (!__syncthreads_or(planes)) return 0;
        if (RANK < 3) return 1;
        u32& pooled = shared_cell<u32>(0, 0);
        if (threadIdx.x == 0) pooled = 0;
        __syncthreads();
        if (planes) atomicOr(&pooled, planes);
        __syncthreads();
        return pooled;
    }

    // The points of one step in one plane.
    struct Visit {
        const Points& points;
        const usize* entries;
        u32 planes;
        usize row;
        Coordinate z;

        __device__ bool may_hit(const Place& place) const { return planes >> (place.coordinate(0, z) & 31) & 1; }

        __device__ __forceinline__ Point find(const Place& place, Index number) const {
            Point point = points.find(entries, place, row, number);
            point.is_in_tile &= point.z == place.coordinate(0, z);
            return point;
        }
    };

    __device__ Visit visit(const usize* entries, u32 planes, usize row, Coordinate z) const { return {*this, entries, planes, row, z}; }
};

//: sample_points
// Writes to the tape the value at each point that this block owns.
template <typename T>
__device__ __forceinline__ void sample_points(const Cells<T>& cells, const Place& place, Points::Visit visit, T* tape) {
    if (!visit.may_hit(place) || !place.owns(0, visit.z)) return;
    share_cells(cells, place);
#pragma unroll 1
    for (Index number = threadIdx.x; number < visit.points.count; number += THREADS) {
        const Points::Point point = visit.find(place, number);
        if (point.is_in_tile && place.is_in_middle(1, place.corner[1] + point.y) && place.is_in_middle(2, place.corner[2] + point.x)) {
            tape[visit.row * visit.points.count + number] = shared_cell<T>(point.y, point.x);
        }
    }
}

//: update_points
// Combines a value into each point of the tile, halo and all. One warp does it, so that the updates of a cell keep
// their order.
template <typename T, typename Combine>
__device__ __forceinline__ void update_points(
    Cells<T>& cells, const Place& place, Points::Visit visit, const T* values, const isize* stride, Combine combine) {
    if (!visit.may_hit(place)) return;
    share_cells(cells, place);
#pragma unroll 1
    for (Index first = 0; first < visit.points.count && threadIdx.x < 32; first += 32) {
        const Points::Point point = visit.find(place, first + threadIdx.x);
        const u32 alike = __match_any_sync(~0u, point.is_in_tile ? int(point.y * WIDTH + point.x) : -1);
        const int turn = point.is_in_tile ? __popc(alike & ((1u << threadIdx.x) - 1)) : -1;
#pragma unroll 1
        for (int round = 0; __any_sync(~0u, turn >= round); ++round) {
            if (turn == round) {
                T& cell = shared_cell<T>(point.y, point.x);
                cell = combine(cell, values[isize(visit.row) * stride[0] + isize(point.entry) * stride[1] + isize(point.column) * stride[2]]);
            }
            __syncwarp();
        }
    }
    take_back_cells(cells, place);
}
