// A block's tile of STRIP sequences passes through shared memory, on its way in and on its way out. Each side is then
// moved in the order in which it lies in global memory, while a thread still scans WIDTH neighbouring elements.
constexpr u32 PITCH = (TILE + TILE / 32) | 1;
__shared__ u32 staged[WORDS][STRIP * PITCH];

struct Cell {
    u32 column, element;

    // The first cell of this thread's pack number `n`, and then its other cells.
    template <bool IS_ACROSS, int V>
    __device__ static Cell of(int n, int within = 0) {
        const u32 number = (threadIdx.x + n * THREADS) * V + within;
        return IS_ACROSS ? Cell{number % STRIP, number / STRIP} : Cell{u32(number / TILE), u32(number % TILE)};
    }

    __device__ u32 place() const { return column * PITCH + element + element / 32; }

    __device__ __forceinline__ void put(Result value) const {
        const Words words = bits_as<Words>(value);
#pragma unroll
        for (int word = 0; word < WORDS; ++word) staged[word][place()] = words.at[word];
    }

    __device__ __forceinline__ Result get() const {
        Words words;
#pragma unroll
        for (int word = 0; word < WORDS; ++word) words.at[word] = staged[word][place()];
        return bits_as<Result>(words);
    }
};

// `left` is the strip's first column. A pack that is outside the domain reads the nearest one that is inside.
__device__ __forceinline__ void fetch(Sequence& s, Result (&x)[PACKS][WIDTH], Index first, Index left) {
    constexpr int V = READ_WIDTH, LOADS = WIDTH / V;
    const Params& p = s.p;
    const Index own_column = s.column;
    const auto move_to = [&](int n) {
        const Cell cell = Cell::of<READS_ACROSS, V>(n);
        s.column = min(left + cell.column, Index(p.inner) - (READS_ACROSS ? V : 1));
        return min(first / TILE * TILE + cell.element, Index(p.length) - (READS_ACROSS ? 1 : V));
    };
    Inputs<V> in[LOADS];
#pragma unroll
    for (int n = 0; n < LOADS; ++n) {
        const Index element = move_to(n);
        in[n] = load<V, true>(p, s.position<READS_ACROSS>(element, p.length));
    }
#pragma unroll
    for (int n = 0; n < LOADS; ++n) {
        «const Index element = move_to(n);»
        settle(in[n]);
#pragma unroll
        for (int within = 0; within < V; ++within) Cell::of<READS_ACROSS, V>(n, within).put(s.value(in[n], within«, element»));
    }
    s.column = own_column;
    «s.faults.pool(p.log);»
    __syncthreads();
#pragma unroll
    for (u32 n = 0; n < WIDTH; ++n) x[0][n] = Cell{column_in_strip(), u32(first % TILE) + n}.get();
}

__device__ __forceinline__ void deliver(Sequence s, Result (&x)[WIDTH], Index first, Index left, bool) {
    constexpr int V = WRITE_WIDTH;
    const Params& p = s.p;
#pragma unroll
    for (u32 n = 0; n < WIDTH; ++n) Cell{column_in_strip(), u32(first % TILE) + n}.put(x[n]);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < WIDTH / V; ++n) {
        Result results[V];
#pragma unroll
        for (int within = 0; within < V; ++within) results[within] = Cell::of<WRITES_ACROSS, V>(n, within).get();
        const Cell cell = Cell::of<WRITES_ACROSS, V>(n);
        const Index element = first / TILE * TILE + cell.element;
        s.column = left + cell.column;
        store<V, true>(p, s.position<WRITES_ACROSS>(element, p.length), results, s.column < p.inner && element < p.length);
    }
}

