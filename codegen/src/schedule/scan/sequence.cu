typedef words_of<Result> Words;
constexpr int WORDS = sizeof(Words) / 4;
constexpr Index SPAN = LANES * WIDTH, TILE = WARPS * PACKS * SPAN;

// A warp takes COLUMNS sequences. In a wider strip, further sets of WARPS warps take the others.
__device__ inline u32 column_in_strip() { return threadIdx.x / 32 / WARPS * COLUMNS % STRIP + threadIdx.x % COLUMNS; }

// One thread's view of a sequence. Each partial result covers a run of elements, and is known by its end, which is the
// number of the sequence's elements up to and including the run's last.
struct Sequence {
    const Params& p;
    Index outer, column;
    «Faults faults;»

    // Where an element is, if neighbouring sequences are interleaved, or else if they lie end to end.
    template <bool IS_ACROSS>
    __device__ Index position(Index element, usize length) const {
        if (STRIP == 1) return outer * Index(length) + element;
        if (IS_ACROSS) return (outer * Index(length) + element) * Index(p.inner) + column;
        return (outer * Index(p.inner) + column) * Index(length) + element;
    }

    // Computes one element of a pack of inputs. The pack starts at this element of the sequence.
    template <int V>
    __device__ __forceinline__ Result value(const Inputs<V>& in, int n«, Index element») {
        «const Sequence own = {p, outer, column + (READS_ACROSS ? n : 0), faults};»
        return evaluate(p, in, n«, faults, own.position<WRITES_ACROSS>(element + (READS_ACROSS ? 0 : n), p.elements)»);
    }

    // Combines `b`, which ends at `end`, with `a`, which ends `span` elements earlier. It gives `b` unchanged if `a`
    // would lie before the sequence, or if no output needs `b`.
    __device__ __forceinline__ Result join(Result a, Result b, Index end, Index span) {
        if (end > Index(p.limit) || end == span) return b;
        «const u64 level = end & span ? 63 : 63 - __clzll(span) + p.level;»
        «const u64 output = position<WRITES_ACROSS>((end << p.level) - !EXCLUSIVE, p.elements);»
        return combine(a, b«, faults, scanning_key(output, level)»);
    }

    // Goes up the tree. `x` starts as the totals of N runs of `span` elements each, from element `first` on. Each total
    // is replaced by that of the longest aligned run that ends at the same place. Inner loops have constant bounds, or
    // they would not be unrolled, and `x` would live on the stack.
    template <int N>
    __device__ __forceinline__ void up(Result (&x)[N], Index first, Index span) {
#pragma unroll
        for (int half = 1; half < N; half *= 2) {
#pragma unroll
            for (int n = 2; n <= N; n += 2) {
                if (n % (2 * half) == 0) x[n - 1] = join(x[(n - 1 - half) & (N - 1)], x[n - 1], first + n * span, half * span);
            }
        }
    }

    // Goes down the tree, and turns what `up` left into the scan's results. `before` is the result that ends at
    // `first`, and `last` is the result at the end of the N runs.
    template <int N>
    __device__ __forceinline__ void down(Result (&x)[N], Result before, Result last, Index first, Index span) {
        x[N - 1] = last;
#pragma unroll
        for (int half = N / 2; half > 0; half /= 2) {
            x[half - 1] = join(before, x[half - 1], first + half * span, half * span);
#pragma unroll
            for (int n = 3; n < N; ++n) {
                if (n > half && n % (2 * half) == half) x[n - 1] = join(x[(n - 1 - half) & (N - 1)], x[n - 1], first + n * span, half * span);
            }
        }
    }
};

// The results where a tile starts and ends. The first is not used at the start of a sequence.
struct Ends { Result before, last; };

// Turns a thread's results into those of an exclusive scan. `before` is the result that ends at `first`.
__device__ __forceinline__ void exclude(const Params& p, Result (&x)[WIDTH], Result before, Index first) {
#pragma unroll
    for (int n = WIDTH - 1; n > 0; --n) x[n] = x[n - 1];
    x[0] = before;
    if (first == 0) x[0] = $IDENTITY;
}

