// The kernels that stop a loop on its test. One thread runs each of them.
typedef unsigned long long u64;

enum Position : u64 { OPEN, CLOSED, CLOSED_OUTSIDE };

// Every other kernel of the loop returns at once unless its gate is open.
struct Gate {
    Position position;
    u64 steps;
};

struct Opening {
    Gate* gate;
    const Gate* outer;  // of the loop around this one, if that has a test too
};

extern "C" __global__ void open_gate_kernel(const Opening p) {
    *p.gate = {p.outer && p.outer->position != OPEN ? CLOSED_OUTSIDE : OPEN, 0};
}

struct Test {
    Gate* gate;
    const bool* stops;
};

extern "C" __global__ void test_kernel(const Test p) {
    if (p.gate->position != OPEN) return;
    if (*p.stops) {
        p.gate->position = CLOSED;
    } else {
        ++p.gate->steps;
    }
}
