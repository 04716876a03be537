//: Field
enum Edge : u8 { CONSTANT, CLAMP, WRAP, REFLECT_HALF, REFLECT_WHOLE };

// The array behind a window, and what lies beyond the low and the high side of each of its axes.
template <typename T, int N>
struct Field {
    const T* data;
    Edge edge[4][2];
    T outside[N][2];
};

