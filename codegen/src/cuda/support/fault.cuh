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
};

//: Faults
// A thread's fault with the lowest key.
struct Faults {
    static constexpr u32 INHERITED = 0xffff;
    u64 key = ~0ull;
    Fault lowest = {};
    bool inherited = false;

    // Inputs left by a failed launch are meaningless, and could keep a loop from ending.
    __device__ explicit Faults(const FaultLog& log) {
        if (OPEN_LOOPS && log.ring) {
            const volatile u64* ring = log.ring;
            inherited = ring[8 + 8 * log.record] < log.launch;
            for (int word = 0; word < 4; ++word) {
                if (log.upstream[word]) inherited |= (~ring[word] & log.upstream[word]) != 0;
            }
        }
    }

    __device__ Fault begin() const { return {inherited ? INHERITED : 0, 0, 0, 0}; }

    __device__ void keep(const Fault& fault, u64 at) {
        if (fault.site && at < key) key = at, lowest = fault;
    }

    // Each word holds the key above 16 bits of payload, so every minimum belongs to the lowest key.
    __device__ void report(const FaultLog& log) const {
        if (!lowest.site || inherited) return;
        u64* record = log.ring + 8 + 8 * log.record;
        if (atomicMin(record, log.launch) < log.launch) return;
        atomicAnd(log.ring + log.record / 64, ~(1ull << log.record % 64));
        const u64 index = lowest.index;
        const u64 payload[7] = {lowest.site, lowest.kernel, lowest.origin, index, index >> 16, index >> 32, index >> 48};
        for (int word = 0; word < 7; ++word) atomicMin(record + 1 + word, key << 16 | u16(payload[word]));
    }
};

