//: Fault
// The first check that failed at one position. The thread runs on after it, because a trap would make every later call
// in the CUDA context fail. `site` and `kernel` count from 1, so 0 means that there is no fault.
struct Fault {
    u32 site, kernel, axis;
    u64 index;

    __device__ void require(bool holds, u32 at, u64 bad_index = 0, u32 bad_axis = 0) {
        if (!holds && !site) *this = {at, 0, bad_axis, bad_index};
    }

    // Called after each kernel, so that a fault is put down to the kernel that raised it.
    __device__ void blame(u32 number) {
        if (site && !kernel) kernel = number;
    }
};

//: combining_key
// Orders the faults in a reduction's tree: by level, and then by the left operand's place.
__device__ inline u64 combining_key(u32 level, u64 rank) { return u64(level) << 42 | rank; }

//: scanning_key
// Orders the faults in a scan: by the first output that needs the operation, and then by level.
__device__ inline u64 scanning_key(u64 output, u32 level) { return 1ull << 47 | output << 6 | level; }

//: FaultLog
// The earliest fault of one run. Each payload word holds the fault's key in its high 48 bits, and 16 bits of data below
// that. A key orders the faults of one pass, and the fault with the lowest key is reported.
struct FaultRecord {
    u64 order, pass, step, payload[7];
};

// Where a launch reports its faults. The ring is device memory that starts as all ones. Its first eight words have a bit
// for each record, which a fault clears, and the records follow them. After those comes a mailbox, from which the
// launches of a CUDA graph take `given` and `upstream`, since those differ from run to run.
struct FaultLog {
    u64* ring;
    u64 given, order, pass, step;
    u64 upstream[8];

    __device__ FaultRecord* records() const { return (FaultRecord*)(ring + 8); }
    __device__ const u64* mailbox() const { return (const u64*)(records() + 513); }
    __device__ u64 number() const { return ~given ? given : mailbox()[0]; }
    __device__ FaultRecord* record() const { return records() + number(); }

    // Whether an earlier launch that this one depends on has failed.
    __device__ bool follows_fault() const {
        if (!ring) return false;
        const volatile u64* words = ring;
        bool failed = ((const volatile FaultRecord*)record())->order < order;
        for (int word = 0; word < 8; ++word) {
            const u64 watched = ~given ? upstream[word] : mailbox()[1 + word];
            failed |= watched && (~words[word] & watched);
        }
        return failed;
    }
};

//: Faults
// What one thread knows about faults: the lowest key that has failed, and the fault itself if this thread raised it.
struct Faults {
    static constexpr u32 INHERITED = 0xffff;
    u64 key = ~0ull;
    Fault lowest = {};

    __device__ explicit Faults(const FaultLog& log) {
        if (OPEN_LOOPS && log.follows_fault()) key = 0;
    }

    // Starts the work that has this key. Values that follow a fault are meaningless, and could keep a loop from ending.
    // So work after a known fault starts as already failed, and leaves such loops at once.
    __device__ Fault begin(u64 at) const { return {OPEN_LOOPS && at >= key ? INHERITED : 0, 0, 0, 0}; }

    __device__ void keep(const Fault& fault, u64 at) {
        if (fault.site && at < key) key = at, lowest = fault;
    }

    // Writes this thread's fault to the record, unless an earlier one is there. The key is in the high bits of every
    // payload word, so the minimum of each word comes from the same fault, with no need for a lock.
    __device__ void report(const FaultLog& log) const {
        if (!lowest.site) return;
        FaultRecord* record = log.record();
        if (atomicMin(&record->order, log.order) < log.order) return;
        atomicAnd(log.ring + log.number() / 64, ~(1ull << log.number() % 64));
        atomicMin(&record->pass, log.pass);
        atomicMin(&record->step, log.step);
        const u64 index = lowest.index;
        const u64 payload[7] = {lowest.site, lowest.kernel, lowest.axis, index, index >> 16, index >> 32, index >> 48};
        for (int word = 0; word < 7; ++word) atomicMin(record->payload + word, key << 16 | u16(payload[word]));
    }

    // Tells every thread of the block about the lowest fault so far. The whole block calls this before its threads take
    // in each other's values, which may be meaningless.
    __device__ void pool(const FaultLog& log) {
        if (!OPEN_LOOPS || !log.ring) return;
        report(log);
        __syncthreads();
        const u64 reported = ((const volatile FaultRecord*)log.record())->payload[0] >> 16;
        if (reported < key) key = reported, lowest = {};
    }
};

