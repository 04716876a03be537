//: Field
enum Edge : u8 { CONSTANT, CLAMP, WRAP, REFLECT_HALF, REFLECT_WHOLE, OPEN };

// The array behind a window, and what lies beyond the low and the high side of each of its axes.
template <typename T, int N>
struct Field {
    const T* data;
    Edge edge[4][2];
    u16 apron[4][2];  // the cells that are in memory beyond an OPEN edge
    T outside[N][2];
};

