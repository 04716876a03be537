//: Divisor
// Divides by a multiply and a shift, for dividends below half of Index's range.
struct Divisor {
    u64 value, magic, shift;

    __device__ Index quotient(Index n) const {
        if constexpr (sizeof(Index) == 4) return (__umulhi(n, u32(magic)) + n) >> u32(shift);
        else return (__umul64hi(n, magic) + n) >> u32(shift);
    }

    // Divides n in place, and returns the remainder.
    __device__ Index split(Index& n) const {
        const Index whole = n;
        n = quotient(whole);
        return whole - n * Index(value);
    }
};

//: Chunk
// A type that moves this many bytes in one access.
template <int BYTES> struct Chunk;
template <> struct Chunk<1> { typedef u8 Type; };
template <> struct Chunk<2> { typedef u16 Type; };
template <> struct Chunk<4> { typedef u32 Type; };
template <> struct Chunk<8> { typedef uint2 Type; };
template <> struct Chunk<16> { typedef uint4 Type; };

//: load_pack
template <int V, typename T>
__device__ inline Array<T, V> load_pack(const T* from) {
    if constexpr (V == 1) {
        return {{*from}};
    } else {
        return bits_as<Array<T, V>>(__ldca((const typename Chunk<V * sizeof(T)>::Type*)from));
    }
}

//: store_pack
template <int V, typename T>
__device__ inline void store_pack(T* to, const Array<T, V>& pack) {
    if constexpr (V == 1) {
        *to = pack.at[0];
    } else {
        typedef typename Chunk<V * sizeof(T)>::Type Whole;
        *(Whole*)to = bits_as<Whole>(pack);
    }
}

