static_assert(READS_ACROSS == (STRIP > 1) && WRITES_ACROSS == READS_ACROSS);

// Whether a warp moves its part of a tile as whole packs. `first` is this thread's first element.
__device__ __forceinline__ bool has_whole_packs(const Params& p, Index first) {
    return !RAGGED || first / (PACKS * SPAN) < Index(p.length) / (PACKS * SPAN);
}

// Reads a thread's values: from the input at level 0, and from the totals of the level below at any other. A read past
// the sequence's end reads its last pack or element instead, and that value is never combined.
__device__ __forceinline__ void fetch(Sequence& s, Result (&x)[PACKS][WIDTH], Index first, Index) {
    const Params& p = s.p;
    const auto element = [&](int n) { return min(first + n / WIDTH * SPAN + n % WIDTH, Index(p.length) - 1); };
    if (!LOOKS_BACK && WARPS > 1 && p.level > 0) {
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) {
            x[n / WIDTH][n % WIDTH] = bits_as<Result>(((Words*)p.partials)[p.own + s.position<true>(element(n), p.length)]);
        }
    } else if (has_whole_packs(p, first)) {
        const auto start = [&](int pack) { return min(first + pack * SPAN, Index(p.length) - WIDTH); };
        Inputs<WIDTH> in[PACKS];
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) in[pack] = load<WIDTH, true>(p, s.position<true>(start(pack), p.length));
#pragma unroll
        for (int pack = 0; pack < PACKS; ++pack) {
            settle(in[pack]);
#pragma unroll
            for (int n = 0; n < WIDTH; ++n) x[pack][n] = s.value(in[pack], n«, start(pack)»);
        }
    } else {
        Inputs<1> in[PACKS * WIDTH];
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) in[n] = load<1>(p, s.position<true>(element(n), p.length));
#pragma unroll
        for (int n = 0; n < PACKS * WIDTH; ++n) x[n / WIDTH][n % WIDTH] = s.value(in[n], 0«, element(n)»);
    }
}

// Writes one pack of results: to the output at level 0, and over this level's totals at any other.
__device__ __forceinline__ void deliver(const Sequence& s, Result (&x)[WIDTH], Index first, Index, bool stores) {
    const Params& p = s.p;
    const Index start = s.position<true>(first, p.length);
    const bool is_output = LOOKS_BACK || p.level == 0;
    if (is_output && has_whole_packs(p, first)) return store<WIDTH, true>(p, start, x, stores && first < Index(p.length));
#pragma unroll
    for (int n = 0; n < WIDTH; ++n) {
        if (!stores || first + n >= Index(p.length)) continue;
        if (is_output) store<1>(p, start + n, x + n);
        else ((Words*)p.partials)[p.own + start + n] = bits_as<Words>(x[n]);
    }
}

