__device__ __forceinline__ Index block_number(const Params&) { return blockIdx.x; }

// On the way up the levels this writes a tile's total, and on the way down it reads what those totals have become.
template <bool FINISH>
__device__ __forceinline__ Ends ends_of(Sequence& s, Index tile, Result total, bool publishes) {
    const auto upper = [&](Index tile) -> Words& { return ((Words*)s.p.partials)[s.p.upper + s.position<true>(tile, s.p.upper_length)]; };
    Ends ends = {total, total};
    if (!FINISH && publishes) upper(tile) = bits_as<Words>(total);
    if (FINISH && tile > 0) ends.before = bits_as<Result>(upper(tile - 1));
    if (FINISH && tile < s.p.upper_length) ends.last = bits_as<Result>(upper(tile));
    return ends;
}

