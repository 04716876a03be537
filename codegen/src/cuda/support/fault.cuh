//: Fault
// The first check that failed at one position. A trap would poison the context, so the thread runs on.
struct Fault {
    u32 site, kernel, origin;
    u64 index;

    __device__ void require(bool holds, u32 at, u64 bad_index = 0, u32 bad_origin = 0) {
        if (!holds && !site) *this = {at, 0, bad_origin, bad_index};
    }

    __device__ void blame(u32 number) {
        if (site && !kernel) kernel = number;
    }
};

//: FaultLog
// The ring starts as all ones: eight words with a bit for each record, then eight words a record.
struct FaultLog {
    u64* ring;
    u64 record, launch;
    u64 upstream[4];

    // Whether an earlier launch that this one depends on has failed.
    __device__ bool follows_fault() const {
        if (!ring) return false;
        const volatile u64* words = ring;
        bool failed = words[8 + 8 * record] < launch;
        for (int word = 0; word < 4; ++word) failed |= upstream[word] && (~words[word] & upstream[word]);
        return failed;
    }
};

//: Faults
// The lowest key known to have failed, and the fault there if it is this thread's.
struct Faults {
    static constexpr u32 INHERITED = 0xffff;
    u64 key = ~0ull;
    Fault lowest = {};

    __device__ explicit Faults(const FaultLog& log) {
        if (OPEN_LOOPS && log.follows_fault()) key = 0;
    }

    // Values that follow a fault are meaningless, and could keep a loop from ending.
    __device__ Fault begin(u64 at) const { return {OPEN_LOOPS && at >= key ? INHERITED : 0, 0, 0, 0}; }

    __device__ void keep(const Fault& fault, u64 at) {
        if (fault.site && at < key) key = at, lowest = fault;
    }

    // Each word holds the key above 16 bits of payload, so every minimum belongs to the lowest key.
    __device__ void report(const FaultLog& log) const {
        if (!lowest.site) return;
        u64* record = log.ring + 8 + 8 * log.record;
        if (atomicMin(record, log.launch) < log.launch) return;
        atomicAnd(log.ring + log.record / 64, ~(1ull << log.record % 64));
        const u64 index = lowest.index;
        const u64 payload[7] = {lowest.site, lowest.kernel, lowest.origin, index, index >> 16, index >> 32, index >> 48};
        for (int word = 0; word < 7; ++word) atomicMin(record + 1 + word, key << 16 | u16(payload[word]));
    }

    // The whole block calls this before its threads take in each other's values.
    __device__ void pool(const FaultLog& log) {
        if (!OPEN_LOOPS || !log.ring) return;
        report(log);
        __syncthreads();
        const u64 reported = ((const volatile u64*)log.ring)[8 + 8 * log.record + 1] >> 16;
        if (reported < key) key = reported, lowest = {};
    }
};

