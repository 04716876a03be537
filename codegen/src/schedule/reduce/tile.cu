// Up to TILE elements of one sequence, or of each sequence of a pack that lies across them. If a tile is split between
// blocks, this block's piece is every SPLITS-th of its elements. Where STACKED rows are taken as one line, each column
// of that line is a sequence here, and its tiles are shorter by that factor.
struct Piece {
    Index first, step;
    u32 length;
    «u64 position, position_step, position_across;  // as above, in the pass's own order, which a fault names»
    «u64 rank, rank_across;  // of its first element, among all sequences laid end to end»
};

// The elements of one sequence in a pack of V, and the partial results that the pack turns into.
template <int V> constexpr int ALONG = ACROSS ? 1 : V;
template <int V> constexpr int HELD = ANY_ORDER && !ACROSS ? 1 : V;
template <int V> using Pack = Array<Result, HELD<V>>;

// One step of folding by halves: the pack at `left` takes in the one at `left + half`, if the piece is that long.
«// Faults while combining rank after those of the inputs, lowest level of the tree first.»
template <bool FULL, int N>
__device__ __forceinline__ void merge(
    const Piece& piece, Array<Result, N>& a, const Array<Result, N>& b, u32 left, u32 half«, Faults& faults») {
    if (!FULL && left + half >= piece.length) return;
#pragma unroll
    for (int n = 0; n < N; ++n) {
        «const u64 rank = piece.rank + left * SPLITS + (ACROSS ? n * piece.rank_across : n);»
        a.at[n] = combine(a.at[n], b.at[n]«, faults, combining_key(__clz(half * SPLITS) - 18, rank)»);
    }
}

// Folds the elements of a pack that lies along its sequence.
template <int N>
__device__ __forceinline__ Result fold_pack(Array<Result, N> x«, const Piece& piece, Faults& faults») {
#pragma unroll
    for (int half = N / 2; half > 0; half /= 2) {
#pragma unroll
        for (int n = 0; n < N / 2; ++n) {
            if (n < half) x.at[n] = combine(x.at[n], x.at[n + half]«, faults, combining_key(__clz(half) - 18, piece.rank + n)»);
        }
    }
    return x.at[0];
}

template <int V>
__device__ __forceinline__ Inputs<V> fetch(const Params& p, const Piece& piece, u32 element) {
    return load<V, V == WIDTH>(p, piece.first + element * (ACROSS ? piece.step : 1));
}

template <int V>
__device__ __forceinline__ Pack<V> compute(const Params& p, const Piece& piece, Inputs<V>& in, u32 element«, Faults& faults») {
    if constexpr (V == WIDTH) settle(in);
$RECALLS
    Array<Result, V> x;
#pragma unroll
    for (int n = 0; n < V; ++n) {
        «const u64 position = piece.position + element * piece.position_step + n * (ACROSS ? piece.position_across : piece.position_step);»
        x.at[n] = evaluate(p, in, n«, faults, position»);
    }
    if constexpr (HELD<V> < V) return {{fold_pack(x«, piece, faults»)}};
    else return x;
}

// Loads N packs that lie `gap` elements apart, and folds them into one. A warp skips a load that is wholly past the
// piece's end. Any other lane that is past it reads the last pack instead, and that value is never combined.
template <int V, int N, bool FULL>
__device__ __forceinline__ Pack<V> fold_packs(const Params& p, const Piece& piece, u32 start, u32 gap«, Faults& faults») {
    const u32 warp_start = start - threadIdx.x % 32 / COLUMNS % MEMBERS * ALONG<V>;
    const auto is_needed = [&](int n) { return FULL || n == 0 || warp_start + n * gap < piece.length; };
    const auto element = [&](int n) { return FULL ? start + n * gap : min(start + n * gap, piece.length - ALONG<V>); };
    Inputs<V> in[N];
    Pack<V> x[N];
#pragma unroll
    for (int n = 0; n < N; ++n) {
        if (is_needed(n)) in[n] = fetch<V>(p, piece, element(n));
    }
#pragma unroll
    for (int n = 0; n < N; ++n) {
        if (is_needed(n)) x[n] = compute(p, piece, in[n], element(n)«, faults»);
    }
    // Inner loops have constant bounds, or they would not be unrolled, and `x` would live on the stack.
#pragma unroll
    for (int half = N / 2; half > 0; half /= 2) {
#pragma unroll
        for (int n = 0; n < N / 2; ++n) {
            if (n < half) merge<FULL>(piece, x[n], x[n + half], start + n * gap, half * gap«, faults»);
        }
    }
    return x[0];
}

// Folds every MEMBERS-th pack of the piece, in chunks of ITEMS packs. The chunks are taken in bit-reversed order. Each
// result then merges with those that are waiting, in the way that a binary counter carries.
template <int V>
__device__ __forceinline__ Pack<V> fold_chunks(const Params& p, const Piece& piece, u32 member«, Faults& faults») {
    constexpr u32 SPAN = MEMBERS * ALONG<V>;
    constexpr int LEVELS = halvings(LONGEST / (SPAN * ITEMS));
    const u32 chunks = LEVELS > 0 ? 1u << (32 - __clz((piece.length - 1) / (SPAN * ITEMS))) : 1, gap = SPAN * chunks;
    Pack<V> value, waiting[LEVELS + 1];
#pragma unroll 1
    for (u32 chunk = 0; chunk < chunks; ++chunk) {
        u32 left = member * ALONG<V> + SPAN * __umulhi(__brev(chunk), chunks);
        value = fold_packs<V, ITEMS, false>(p, piece, left, gap«, faults»);
        bool carries = true;
        // Every level that the carry reaches is overwritten. If only the last were, the compiler would merge those
        // stores into one with a computed index, and put `waiting` on the stack.
#pragma unroll
        for (int level = 0; level < LEVELS; ++level) {
            if (!carries) continue;
            Pack<V> earlier = waiting[level];
            waiting[level] = value;
            carries = chunk >> level & 1;
            if (!carries) continue;
            left -= gap >> (level + 1);
            merge<false>(piece, earlier, value, left, gap >> (level + 1)«, faults»);
            value = earlier;
        }
    }
    return value;
}

// Folds the packs of the team's threads together, and gives member 0 a result for each of their sequences.
template <int V, bool FULL>
__device__ __forceinline__ Array<Result, ACROSS ? V : 1> fold_members(
    const Piece& piece, Pack<V> x, u32 member«, Faults& faults, const FaultLog& log») {
    __shared__ u32 exchange[HELD<V>][WORDS][MEMBERS * COLUMNS > 32 ? THREADS : 1];
#pragma unroll
    for (u32 half = MEMBERS / 2; half > 0; half /= 2) {
        «faults.pool(log);»
        const u32 distance = half * COLUMNS;
        Array<Words, HELD<V>> words;
#pragma unroll
        for (int n = 0; n < HELD<V> * WORDS; ++n) {
            const u32 word = bits_as<Words>(x.at[n / WORDS]).at[n % WORDS];
            if (distance < 32) words.at[n / WORDS].at[n % WORDS] = __shfl_down_sync(~0u, word, distance);
            else if (member >= half && member < 2 * half) exchange[n / WORDS][n % WORDS][threadIdx.x] = word;
        }
        if (distance >= 32) __syncthreads();
        if (member >= half) continue;
        Pack<V> other;
#pragma unroll
        for (int n = 0; n < HELD<V>; ++n) {
#pragma unroll
            for (int word = 0; word < WORDS; ++word) {
                if (distance >= 32) words.at[n].at[word] = exchange[n][word][threadIdx.x + distance];
            }
            other.at[n] = bits_as<Result>(words.at[n]);
        }
        merge<FULL>(piece, x, other, member * ALONG<V>, half * ALONG<V>«, faults»);
    }
    if constexpr (ACROSS) return x;
    else return {{member == 0 ? fold_pack(x«, piece, faults») : x.at[0]}};
}

// What one thread folds for one unit, and where the result goes.
struct Task {
    Piece piece;
    Index output;
    bool stores;
};

// A unit is a strip of neighbouring sequences, or one sequence if packs lie along it. Threads that are left over repeat
// the last unit or column, and store nothing.
__device__ __forceinline__ Task task_for(const Params& p, Index unit, Index start, u32 length, u32 member) {
    const Index inner = ACROSS ? Index(p.inner) : 1;
    Index outer = min(unit, Index(p.units) - 1);
    const Index wanted = ACROSS ? (p.strips.split(outer) * COLUMNS + threadIdx.x % COLUMNS) * WIDTH : 0;
    const Index column = ACROSS ? min(wanted, inner - WIDTH) : 0, output = outer * inner + column;
    Task task = {{(outer * (Index(p.length) / STACKED) + start) * inner + column, inner * SPLITS, length}, output, member == 0 && unit < p.units && wanted == column};
    «Index own_outer = output;»
    «const u64 own_column = p.own_inner.split(own_outer), own_inner = p.own_inner.value;»
    «task.piece.position = (own_outer * p.length + start) * own_inner + own_column;»
    «task.piece.position_step = own_inner * SPLITS, task.piece.position_across = own_inner > 1 ? 1 : p.length;»
    «task.piece.rank = output * p.length + start, task.piece.rank_across = p.length;»
    return task;
}

// Writes results to the output, or else to the partial results of the tile or the piece that has this number.
template <int V>
__device__ __forceinline__ void deliver(const Params& p, const Task& task, Index part, const Array<Result, V>& results) {
    constexpr bool IS_PIECE = SPLITS * STACKED > 1;
    if (!IS_PIECE && p.tiles == 1) return store<V, true>(p, task.output, results.at, task.stores);
    Array<Words, V> words;
#pragma unroll
    for (int n = 0; n < V; ++n) words.at[n] = bits_as<Words>(results.at[n]);
    Words* const partials = (Words*)p.partials + (IS_PIECE ? p.first_piece : 0) + part * p.outputs * STACKED;
    if constexpr (V > 1) Spread<4 * V, WORDS>::store(partials, task.output, words, task.stores);
    else if (task.stores) partials[task.output] = words.at[0];
}

// Asking for one block lets ptxas use every register. Large values spill without that, and so do narrow ones
// if several blocks must fit. Before sm_80, an SM holds too few threads for several.
constexpr bool SEVERAL_FIT = __CUDA_ARCH__ >= 800 && sizeof(Result) >= 4 && sizeof(Inputs<1>) >= 4;
constexpr int LEAST_BLOCKS = sizeof(Result) > 16 || (RESIDENT_BLOCKS > 1 && !SEVERAL_FIT) ? 1 : RESIDENT_BLOCKS;

// A block takes one piece of each of its units. A team of threads takes one unit, or BATCH of them if they are short.
extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) $ENTRY0(const __grid_constant__ Params p) {
    constexpr u32 TEAM = MEMBERS * COLUMNS, TEAMS = THREADS / TEAM;
    static_assert(BATCH == 1 || (ITEMS == 1 && LONGEST == MEMBERS * WIDTH));
    const u32 member = threadIdx.x / COLUMNS % MEMBERS;
    Index part = blockIdx.x;
    const Index unit = p.groups.split(part) * (TEAMS * BATCH) + threadIdx.x / TEAM;
    const Index lines = Index(p.length) / STACKED, start = part / SPLITS * (TILE / STACKED) + part % SPLITS;
    if (SPLITS > 1 && start >= lines) return;
    const u32 length = (u32(min(lines - start, Index(TILE / STACKED - part % SPLITS))) + SPLITS - 1) / SPLITS;
$KEEPING
    «Faults faults(p.log);»
    if constexpr (BATCH > 1) {
        const u32 element = min(member * WIDTH, length - WIDTH);
        Task tasks[BATCH];
        Inputs<WIDTH> in[BATCH];
#pragma unroll
        for (int n = 0; n < BATCH; ++n) {
            tasks[n] = task_for(p, unit + n * TEAMS, 0, length, member);
            in[n] = fetch<WIDTH>(p, tasks[n].piece, element);
        }
#pragma unroll
        for (int n = 0; n < BATCH; ++n) {
            const Pack<WIDTH> x = compute(p, tasks[n].piece, in[n], element«, faults»);
            store<ACROSS ? WIDTH : 1, true>(p, tasks[n].output, fold_members<WIDTH, false>(tasks[n].piece, x, member«, faults, p.log»).at, tasks[n].stores);
        }
    } else {
        const Task task = task_for(p, unit, start, length, member);
        if (WHOLE_PACKS > 0 && length == TILE) {
            constexpr int PACKS = WHOLE_PACKS > 0 ? WHOLE_PACKS : 1;
            const auto x = fold_packs<WIDTH, PACKS, true>(p, task.piece, member * WIDTH, THREADS * WIDTH«, faults»);
            deliver(p, task, part, fold_members<WIDTH, true>(task.piece, x, member«, faults, p.log»));
        } else {
            constexpr int V = RAGGED ? 1 : WIDTH;
            const auto x = fold_chunks<V>(p, task.piece, member«, faults»);
            deliver(p, task, part, fold_members<V, false>(task.piece, x, member«, faults, p.log»));
        }
    }
    «faults.report(p.log);»
}

