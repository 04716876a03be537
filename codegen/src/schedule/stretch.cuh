//: stretch_key
// Orders the faults of a stretch of a loop as single steps would meet them: by step, then by pass, then by position.
__device__ inline u64 stretch_key(u64 row, u64 rank, u64 position) { return row << 38 | rank << 32 | position; }

