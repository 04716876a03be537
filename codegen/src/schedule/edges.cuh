//: Field
enum Edge : u8 { CONSTANT, CLAMP, WRAP, REFLECT_HALF, REFLECT_WHOLE };

template <typename T, int N>
struct Field {
    const T* data;
    Edge edge[4][2];
    T outside[N][2];
};

