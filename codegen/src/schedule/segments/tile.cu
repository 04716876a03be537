// A tile's values in shared memory. A gap after each 32 keeps the chunks of a long segment out of each other's banks.
struct Tile : Folder {
    u32 (&words)[WORDS][CAPACITY + CAPACITY / 32];
    Index number, base, first, end;  // its chunks cover the positions from `first` to `end`, and `base` is at words[0]

    __device__ u32 place_of(Index position) const { return u32(position - base) + u32(position - base) / 32; }

    __device__ __forceinline__ void put(Index position, Result value) {
        const Words own = bits_as<Words>(value);
#pragma unroll
        for (int word = 0; word < WORDS; ++word) words[word][place_of(position)] = own.at[word];
    }

    __device__ __forceinline__ Result get(Index position) const {
        Words own;
#pragma unroll
        for (int word = 0; word < WORDS; ++word) own.at[word] = words[word][place_of(position)];
        return bits_as<Result>(own);
    }

    // Folds the chunk that starts here, and leaves its total in its last place. A scan leaves every running result, and an
    // exclusive one puts the identity after them, where the next segment's first result is taken from.
    __device__ __forceinline__ Result fold_chunk(Index chunk, Index segment_end) {
        const Index stop = min(chunk + 32, segment_end - SPARED);
        Result running = get(chunk);
#pragma unroll 2
        for (Index position = chunk + 1; position < stop; ++position) {
            running = join(running, get(position), position, 0);
            if (SCANS) put(position, running);
        }
        if (!SCANS && stop < segment_end) put(stop - 1, running);
        if (SPARED && segment_end <= chunk + 32) put(segment_end - 1, $IDENTITY);
        return running;
    }

    // The result of all that comes before a later chunk in its segment, if that is needed. A whole warp calls this.
    __device__ __forceinline__ Result carry_into(Index chunk, Index start, Index segment_end, bool exists, bool is_needed) {
        const Index run = chunk - (chunk - start) % 1024, position = SCANS ? chunk : segment_end - 1;
        const bool has_more = exists && chunk + 32 + SPARED < segment_end, ends_run = has_more && chunk + 32 == run + 1024;
        const bool hands_on = ends_run || (has_more && chunk + 32 == end);
        Result sum = {};
        // Later tiles are given what they need before this one waits for the tile before it.
#pragma unroll 1
        for (int waits = 0; waits < 2; ++waits) {
            if ((is_needed || hands_on) && (run < first) == waits) {
                Index next = waits ? first : run + 32;
                sum = waits ? wait_for(number - 1) : get(run + 31);
#pragma unroll 1
                for (; next < chunk; next += 32) sum = join(sum, get(next + 31), next + 31, 1);
                if (hands_on) {
                    publish(ends_run ? slot_of_run(2, chunk + 31) : number, chunk == run ? sum : join(sum, get(chunk + 31), chunk + 31, 1));
                }
            }
            __syncwarp();
        }
#pragma unroll 1
        for (u32 lanes = __ballot_sync(~0u, ends_run); lanes; lanes &= lanes - 1) {
            publish_above(from_lane(start, __ffs(lanes) - 1), from_lane(chunk, __ffs(lanes) - 1) + 32);
        }
        Result carry = sum;
#pragma unroll 1
        for (u32 lanes = __ballot_sync(~0u, is_needed && run > start); lanes;) {
            const u32 leader = __ffs(lanes) - 1;
            const Index wanted = from_lane(run, leader);
            const Result before = result_before(from_lane(start, leader), wanted, SCANS ? wanted : from_lane(position, leader));
            const bool is_own = is_needed && run == wanted;
            if (is_own) carry = chunk == run ? before : join(before, sum, position, JOINING - 1);
            lanes &= ~__ballot_sync(~0u, is_own);
        }
        return carry;
    }
};

// Blocks take their tiles from a counter. Whatever order the card starts them in, every tile that a block waits for
// then belongs to a block that is already running.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    __shared__ u32 words[WORDS][CAPACITY + CAPACITY / 32], ticket;
    __shared__ Index starts[TILE + 2];
    __shared__ Border own[2];
    if (threadIdx.x == 0) {
        const u32 number = atomicAdd((u32*)p.scratch, 1);
        ticket = number, own[0] = borders(p)[number], own[1] = borders(p)[number + 1];
    }
    __syncthreads();
    const Index first = Index(own[0].position), end = Index(own[1].position), segment = Index(own[0].segment);
    const u32 segments = Index(own[1].segment) - segment + 1;
    Tile tile = {{p, Faults(p.log)}, words, ticket, first / 32 * 32, first, end};

    // A position that is not the tile's own stands for the nearest one that is.
    const auto position_of = [&](int item) { return tile.base + item * THREADS + threadIdx.x; };
    const auto nearest = [&](int item) { return min(max(position_of(item), first), end - 1); };
    if (first < end) {
        Inputs<1> in[ITEMS];
        Result values[ITEMS];
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) in[item] = load<1>(p, nearest(item));
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) values[item] = evaluate(p, in[item], 0, tile.faults, nearest(item));
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) tile.put(position_of(item), values[item]);
    }
    for (u32 k = threadIdx.x; k <= segments; k += THREADS) starts[k] = start_of(p, segment + k, own[0].is_sound);
    tile.faults.pool(p.log);
    __syncthreads();

    // A thread takes the first chunk of each segment. The first segment has started in an earlier tile, unless there is none.
    for (u32 k = threadIdx.x; k < segments; k += THREADS) {
        const Index start = starts[k], stop = starts[k + 1];
        const bool has_chunk = start < stop && start >= first && start < end;
        const Result total = has_chunk ? tile.fold_chunk(start, stop) : Result($IDENTITY);
        const bool is_whole = has_chunk ? start + 32 + SPARED >= stop : start == stop && (k > 0 || tile.number == 0);
        if (!SCANS && is_whole) store<1>(p, segment + k, &total);
        if (has_chunk && !is_whole && start + 32 == end) tile.publish(tile.number, total);
    }

    // Any later chunk follows a whole one, so at most one starts in each window of 32 positions. The last threads take those.
    constexpr u32 IDLE = THREADS - CAPACITY / 32;
    const bool is_busy_warp = threadIdx.x / 32 >= IDLE / 32;
    const Index window = tile.base + 32 * (threadIdx.x - IDLE);
    u32 k = 0;
    if (threadIdx.x >= IDLE) {
        for (u32 high = segments - 1; k < high;) {
            const u32 middle = (k + high + 1) / 2;
            if (starts[middle] <= window) k = middle;
            else high = middle - 1;
        }
    }
    const Index start = starts[k], stop = starts[k + 1], chunk = window + (start - window) % 32;
    const bool exists = threadIdx.x >= IDLE && chunk > start && chunk < stop && chunk >= first && chunk < end;
    Result total = {}, carry = {};
    if (exists) total = tile.fold_chunk(chunk, stop);
    __syncthreads();

    const bool is_needed = exists && (SCANS ? chunk + SPARED < stop : chunk + 32 >= stop);
    if (is_busy_warp) carry = tile.carry_into(chunk, start, stop, exists, is_needed);
    if constexpr (SCANS) {
        __syncthreads();
#pragma unroll 2
        for (Index position = chunk; is_needed && position < min(chunk + 32, stop - SPARED); ++position) {
            tile.put(position, tile.join(carry, tile.get(position), position, JOINING));
        }
        __syncthreads();
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            const Index position = position_of(item);
            const bool is_first = SPARED && position == 0 && tile.number == 0;
            if (is_first || (position >= first + SPARED && position < min(end + SPARED, Index(p.count)))) {
                const Result result = is_first ? Result($IDENTITY) : tile.get(position - SPARED);
                store<1>(p, position, &result);
            }
        }
    } else if (is_needed) {
        total = tile.join(carry, total, stop - 1, JOINING);
        store<1>(p, segment + k, &total);
    }
    tile.faults.report(p.log);
}
