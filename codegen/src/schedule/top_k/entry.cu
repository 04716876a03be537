// One candidate. Its rank is its value, recoded so that a lower number is better. Its tag is twice its index, plus 1 if
// the value is a negative zero. That bit is needed to give the value back, since both zeros have one rank.
struct Entry {
    Rank rank;
    u64 tag;
};
#define NONE Entry{~Rank(0), ~0ull}

__device__ __forceinline__ Entry entry_for(Value value, u64 index) {
    const Rank bits = bits_as<Rank>(value), size = bits & (SIGN - 1);
    if (!INFINITE) return {bits ^ FLIPPED, 2 * index};
    return {(size > INFINITE ? ~Rank(0) : size == bits ? SIGN + size : SIGN - size) ^ FLIPPED, 2 * index + (bits == SIGN)};
}

__device__ inline Value value_of(Entry entry) {
    const Rank rising = entry.rank ^ FLIPPED;
    if (!INFINITE || rising == ~Rank(0)) return bits_as<Value>(rising);
    return bits_as<Value>(rising < SIGN || entry.tag % 2 ? SIGN | (SIGN - rising) : rising - SIGN);
}

__device__ __forceinline__ bool beats(Entry a, Entry b) { return a.rank < b.rank || (a.rank == b.rank && a.tag < b.tag); }

__device__ __forceinline__ void deliver(const Params& p, Entry entry, Index outer, u32 place, Index column) {
    const usize at = (outer * p.k + place) * p.pitch + column;
    p.out0[at] = value_of(entry);
    p.indices[at] = entry.tag / 2;
}

__device__ __forceinline__ Entry entry_of(Entry entry, u32 lane) {
    return {from_lane(entry.rank, lane), from_lane(entry.tag, lane)};
}

