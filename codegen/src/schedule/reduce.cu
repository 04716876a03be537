constexpr u32 TILE = 8192;
constexpr int WORDS = (sizeof(Result) + 3) / 4;
typedef Array<u32, WORDS> Words;

// Up to TILE elements of one output's sequence.
struct Piece {
    Index first;
    u32 length;
    «u64 rank;  // of its first element, among all sequences laid end to end»
};

// One step of folding by halves: x[left] takes in x[left + half], if the piece is that long.
«// Faults while combining rank after those of the inputs, lowest level of the tree first.»
template <bool FULL>
__device__ __forceinline__ Result merge(const Piece& piece, Result a, Result b, u32 left, u32 half«, Faults& faults») {
    return FULL || left + half < piece.length ? combine(a, b«, faults, combining_key(__clz(half) - 18, piece.rank + left)») : a;
}

// Loads N packs that lie `gap` elements apart, and folds them into one. A read past the piece's end reads its last
// element instead, and that value is never combined.
template <int V, int N, bool FULL>
__device__ __forceinline__ Array<Result, V> fold_packs(
    const Params& p, const Piece& piece, u32 start, u32 gap«, Faults& faults») {
    Index position[N];
    Inputs<V> in[N];
    Array<Result, V> x[N];
#pragma unroll
    for (int n = 0; n < N; ++n) {
        const u32 element = FULL ? start + n * gap : min(start + n * gap, piece.length - 1);
        position[n] = piece.first + element * (COLUMNS > 1 ? Index(p.inner) : 1);
        in[n] = load<V>(p, position[n]);
    }
#pragma unroll
    for (int n = 0; n < N * V; ++n) x[n / V].at[n % V] = evaluate(p, in[n / V], n % V«, faults, position[n / V] + n % V»);
    // Inner loops have constant bounds, or they would not be unrolled, and `x` would live on the stack.
#pragma unroll
    for (int half = N / 2; half > 0; half /= 2) {
#pragma unroll
        for (int n = 0; n < N / 2 * V; ++n) {
            if (n >= half * V) continue;
            Result& into = x[n / V].at[n % V];
            into = merge<FULL>(piece, into, x[n / V + half].at[n % V], start + n / V * gap + n % V, half * gap«, faults»);
        }
    }
    return x[0];
}

// Folds every MEMBERS-th element of the piece, in chunks of ITEMS elements. The chunks are taken in bit-reversed order.
// Each result then merges with those that are waiting, in the way that a binary counter carries.
__device__ __forceinline__ Result fold_chunks(const Params& p, const Piece& piece, u32 member«, Faults& faults») {
    constexpr int LEVELS = MEMBERS * ITEMS >= 1024 ? 4 : 11;
    const u32 chunks = u32(p.chunks), gap = MEMBERS * chunks;
    Result value, waiting[LEVELS];
#pragma unroll 1
    for (u32 chunk = 0; chunk < chunks; ++chunk) {
        u32 left = member + MEMBERS * __umulhi(__brev(chunk), chunks);
        value = fold_packs<1, ITEMS, false>(p, piece, left, gap«, faults»).at[0];
        bool carry = true;
#pragma unroll
        for (int level = 0; level < LEVELS; ++level) {
            if (carry && (chunk >> level & 1)) {
                left -= gap >> (level + 1);
                value = merge<false>(piece, waiting[level], value, left, gap >> (level + 1)«, faults»);
            } else if (carry) {
                waiting[level] = value;
                carry = false;
            }
        }
    }
    return value;
}

// Folds the values of the team's threads together, and then the elements of the one pack that is left. Member 0 gets
// the result.
template <int V, bool FULL>
__device__ __forceinline__ Result fold_members(
    const Piece& piece, Array<Result, V> x, u32 member«, Faults& faults, const FaultLog& log») {
    __shared__ u32 exchange[V][WORDS][MEMBERS * COLUMNS > 32 ? THREADS : 1];
#pragma unroll
    for (u32 half = MEMBERS / 2; half > 0; half /= 2) {
        «faults.pool(log);»
        const u32 distance = half * COLUMNS;
        Array<Words, V> other;
#pragma unroll
        for (int n = 0; n < V * WORDS; ++n) {
            const u32 word = bits_as<Words>(x.at[n / WORDS]).at[n % WORDS];
            if (distance < 32) other.at[n / WORDS].at[n % WORDS] = __shfl_down_sync(~0u, word, distance);
            else if (member >= half && member < 2 * half) exchange[n / WORDS][n % WORDS][threadIdx.x] = word;
        }
        if (distance >= 32) __syncthreads();
        if (member >= half) continue;
#pragma unroll
        for (int element = 0; element < V; ++element) {
            for (int word = 0; word < WORDS && distance >= 32; ++word) {
                other.at[element].at[word] = exchange[element][word][threadIdx.x + distance];
            }
            x.at[element] = merge<FULL>(piece, x.at[element], bits_as<Result>(other.at[element]), member * V + element, half * V«, faults»);
        }
    }
#pragma unroll
    for (int half = V / 2; half > 0; half /= 2) {
#pragma unroll
        for (int element = 0; element < V / 2; ++element) {
            if (member == 0 && element < half) x.at[element] = merge<FULL>(piece, x.at[element], x.at[element + half], element, half«, faults»);
        }
    }
    return x.at[0];
}

// Asking for one block lets ptxas use every register. Large values spill without that, and so do narrow ones
// if several blocks must fit. Before sm_80, an SM holds too few threads for several.
constexpr bool SEVERAL_FIT = __CUDA_ARCH__ >= 800 && sizeof(Result) >= 4 && sizeof(Inputs<1>) >= 4;
constexpr int LEAST_BLOCKS = sizeof(Result) > 16 || (RESIDENT_BLOCKS > 1 && !SEVERAL_FIT) ? 1 : RESIDENT_BLOCKS;

// A team of threads takes one unit, which is one tile of COLUMNS neighbouring sequences. Threads that are left over
// repeat the last unit, and store nothing.
extern "C" __global__ void __launch_bounds__(THREADS, LEAST_BLOCKS) $ENTRY0(const __grid_constant__ Params p) {
    constexpr u32 TEAM = MEMBERS * COLUMNS;
    const Index length = Index(p.length), inner = Index(p.inner), tiles = Index(p.tiles.value);
    const u32 member = threadIdx.x / COLUMNS % MEMBERS;
    const Index unit = Index(blockIdx.x) * (THREADS / TEAM) + threadIdx.x / TEAM;
    Index outer = min(unit, Index(p.units) - 1);
    const Index wanted = COLUMNS > 1 ? p.strips.split(outer) * COLUMNS + threadIdx.x % COLUMNS : 0;
    const Index column = min(wanted, inner - 1), tile = p.tiles.split(outer), output = outer * inner + column;
    const Index start = tile * TILE;
    const Piece piece = {(outer * length + start) * inner + column, u32(min(length - start, Index(TILE)))«, output * length + start»};

    «Faults faults(p.log);»
    Result value;
    if (MEMBERS == THREADS && ITEMS > 2 && piece.length == TILE) {
        constexpr int PACKS = MEMBERS == THREADS && ITEMS > 2 ? TILE / THREADS / WIDTH : 1;
        const auto packs = fold_packs<WIDTH, PACKS, true>(p, piece, member * WIDTH, THREADS * WIDTH«, faults»);
        value = fold_members<WIDTH, true>(piece, packs, member«, faults, p.log»);
    } else {
        value = fold_members<1, false>(piece, {{fold_chunks(p, piece, member«, faults»)}}, member«, faults, p.log»);
    }
    «faults.report(p.log);»
    if (member != 0 || unit >= p.units || wanted != column) return;
    if (tiles == 1) store<1>(p, output, &value);
    else ((Words*)p.partials)[output * tiles + tile] = bits_as<Words>(value);
}

// A block combines the results of one output's tiles, in adjacent pairs. It does three levels of that tree between one
// barrier and the next.
extern "C" __global__ void __launch_bounds__(THREADS) $ENTRY1(const __grid_constant__ Params p) {
    const Index tiles = Index(p.tiles.value), output = blockIdx.x;
    Words* partials = (Words*)p.partials + output * tiles;
    «Faults faults(p.log);»
    for (Index gap = 1; gap < tiles; gap *= 8) {
        «faults.pool(p.log);»
        for (Index first = threadIdx.x * gap * 8; first < tiles; first += blockDim.x * gap * 8) {
            Result x[8];
#pragma unroll
            for (int n = 0; n < 8; ++n) {
                if (first + n * gap < tiles) x[n] = bits_as<Result>(partials[first + n * gap]);
            }
#pragma unroll
            for (int span = 1; span < 8; span *= 2) {
#pragma unroll
                for (int n = 0; n < 8; n += 2 * span) {
                    «const u64 level = 77 - __clzll(span * gap), rank = output * p.length + (first + n * gap) * u64(TILE);»
                    if (first + (n + span) * gap < tiles) x[n] = combine(x[n], x[n + span]«, faults, combining_key(level, rank)»);
                }
            }
            if (gap * 8 >= tiles) store<1>(p, output, x);
            else partials[first] = bits_as<Words>(x[0]);
        }
        __syncthreads();
    }
    «faults.report(p.log);»
}
