//: Range
// A range as an iterator. It holds its last value and not the end after that, so that no bound can overflow.
template <typename T>
struct Range {
    T value, last;
    u64 step;
    bool down, more;

    __device__ static Range exclusive(T start, T end) { return {start, T(u64(end) - 1), 1, false, start < end}; }
    __device__ static Range inclusive(T start, T end) { return {start, end, 1, false, start <= end}; }
    __device__ Range rev() const { return {last, value, step, !down, more}; }
    __device__ T moved(u64 distance) const { return T(down ? u64(value) - distance : u64(value) + distance); }

    __device__ Range step_by(usize count) const {
        const u64 steps = (down ? u64(value) - u64(last) : u64(last) - u64(value)) / step;
        if (count == 0 || count > steps) return {value, value, step, down, more};
        return {value, moved(steps / count * count * step), count * step, down, more};
    }

    __device__ void advance() {
        more = value != last;
        value = moved(step);
    }
};

