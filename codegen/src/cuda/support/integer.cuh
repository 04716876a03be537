//: Sized
template <int BYTES> struct Sized;
template <> struct Sized<1> { typedef i8 Signed; typedef u8 Unsigned; typedef u32 Word; };
template <> struct Sized<2> { typedef i16 Signed; typedef u16 Unsigned; typedef u32 Word; };
template <> struct Sized<4> { typedef i32 Signed; typedef u32 Unsigned; typedef u32 Word; };
template <> struct Sized<8> { typedef i64 Signed; typedef u64 Unsigned; typedef u64 Word; };

//: Int
template <typename T>
struct Int : Sized<sizeof(T)> {
    static constexpr u32 BITS = 8 * sizeof(T);
    static constexpr bool SIGNED = T(-1) < T(1);
    static constexpr T MAX = T(~0ull >> (64 - BITS + SIGNED));
    static constexpr T MIN = T(~MAX);
};

//: opaque
// Gives the same number, at no cost, but the optimiser forgets how it was made. So it cannot rewrite the code
// around it as `neg.s16`, `abs.s16`, `min.s32` or `max.s32`, all of which ptxas is known to miscompile.
template <typename T>
__device__ inline auto opaque(T a) {
    auto word = +a;
    if constexpr (sizeof(word) == 8) asm("" : "+l"(word));
    else asm("" : "+r"(word));
    return word;
}

//: int_narrow
// Narrows a result to its type. ptxas gives +32768 for the 16-bit negation of -32768, so `opaque` keeps the arithmetic
// in 32 bits until the result is complete.
template <typename T, typename Word>
__device__ inline T int_narrow(Word word) { if constexpr (sizeof(T) == 2) return T(opaque(word)); else return T(word); }

//: int_word
// Arithmetic is done on unsigned words: C leaves signed overflow undefined, and promotes narrow types to int.
template <typename T>
__device__ inline auto int_word(T a) { return typename Int<T>::Word(typename Int<T>::Unsigned(a)); }

//: int_is_negative
template <typename T>
__device__ inline bool int_is_negative(T a) { if constexpr (Int<T>::SIGNED) return a < 0; else return false; }

//: int_is_positive
template <typename T>
__device__ inline bool int_is_positive(T a) { return a > 0; }

//: int_cast_signed
template <typename T>
__device__ inline auto int_cast_signed(T a) { return int_narrow<typename Int<T>::Signed>(a); }

//: int_cast_unsigned
template <typename T>
__device__ inline auto int_cast_unsigned(T a) { return int_narrow<typename Int<T>::Unsigned>(a); }

//: int_not
template <typename T>
__device__ inline T int_not(T a) { return T(~a); }

//: int_bitand
template <typename T>
__device__ inline T int_bitand(T a, T b) { return T(a & b); }

//: int_bitor
template <typename T>
__device__ inline T int_bitor(T a, T b) { return T(a | b); }

//: int_bitxor
template <typename T>
__device__ inline T int_bitxor(T a, T b) { return T(a ^ b); }

//: int_less
// ptxas fuses two signed minimums or maximums into one VIMNMX3 instruction, and drops the negation of an operand as it
// does so. When the comparison is of an opaque copy, ptxas makes a minimum or maximum only at a later stage, and only
// where nothing is negated.
template <typename T>
__device__ inline bool int_less(T a, T b) { if constexpr (Int<T>::SIGNED) return opaque(a) < b; else return a < b; }

//: int_min
template <typename T>
__device__ inline T int_min(T a, T b) { return int_less(b, a) ? b : a; }

//: int_max
template <typename T>
__device__ inline T int_max(T a, T b) { return int_less(b, a) ? a : b; }

//: int_bounds_cross
template <typename T>
__device__ inline bool int_bounds_cross(T, T low, T high) { return low > high; }

//: int_clamp
template <typename T>
__device__ inline T int_clamp(T a, T low, T high) { return int_min(int_max(a, low), high); }

//: int_signum
template <typename T>
__device__ inline T int_signum(T a) { return T((a > 0) - (a < 0)); }

//: int_wrapping_add
template <typename T>
__device__ inline T int_wrapping_add(T a, T b) { return int_narrow<T>(int_word(a) + int_word(b)); }

//: int_wrapping_add_signed
template <typename T, typename S>
__device__ inline T int_wrapping_add_signed(T a, S b) { return int_wrapping_add(a, T(b)); }

//: int_wrapping_sub
template <typename T>
__device__ inline T int_wrapping_sub(T a, T b) { return int_narrow<T>(int_word(a) - int_word(b)); }

//: int_wrapping_sub_signed
template <typename T, typename S>
__device__ inline T int_wrapping_sub_signed(T a, S b) { return int_wrapping_sub(a, T(b)); }

//: int_wrapping_add_unsigned
template <typename T, typename U>
__device__ inline T int_wrapping_add_unsigned(T a, U b) { return int_wrapping_add(a, T(b)); }

//: int_wrapping_sub_unsigned
template <typename T, typename U>
__device__ inline T int_wrapping_sub_unsigned(T a, U b) { return int_wrapping_sub(a, T(b)); }

//: int_wrapping_mul
template <typename T>
__device__ inline T int_wrapping_mul(T a, T b) { return int_narrow<T>(int_word(a) * int_word(b)); }

//: int_wrapping_neg
template <typename T>
__device__ inline T int_wrapping_neg(T a) { return int_narrow<T>(0 - int_word(a)); }

//: int_wrapping_abs
template <typename T>
__device__ inline T int_wrapping_abs(T a) { return int_is_negative(a) ? int_wrapping_neg(a) : a; }

//: int_unsigned_abs
template <typename T>
__device__ inline auto int_unsigned_abs(T a) { return int_cast_unsigned(int_wrapping_abs(a)); }

//: int_abs_diff
template <typename T>
__device__ inline auto int_abs_diff(T a, T b) {
    return int_cast_unsigned(a < b ? int_wrapping_sub(b, a) : int_wrapping_sub(a, b));
}

//: int_wrapping_shl
template <typename T, typename S>
__device__ inline T int_wrapping_shl(T a, S count) { return T(int_word(a) << (u32(count) % Int<T>::BITS)); }

//: int_wrapping_shr
template <typename T, typename S>
__device__ inline T int_wrapping_shr(T a, S count) { return T(a >> (u32(count) % Int<T>::BITS)); }

//: int_shift_overflows
template <typename T, typename S>
__device__ inline bool int_shift_overflows(T, S count) { return u64(count) >= Int<T>::BITS; }

//: int_divides_by_zero
template <typename T>
__device__ inline bool int_divides_by_zero(T, T b) { return b == 0; }

//: int_div_overflows
template <typename T>
__device__ inline bool int_div_overflows(T a, T b) { return Int<T>::SIGNED && a == Int<T>::MIN && b == T(-1); }

//: int_safe_divisor
// Replaces a divisor for which C's division is undefined. The compiler could otherwise assume that the division is
// defined, and drop the check before it.
template <typename T>
__device__ inline T int_safe_divisor(T a, T b) { return b == 0 || int_div_overflows(a, b) ? T(1) : b; }

//: int_wrapping_div
template <typename T>
__device__ inline T int_wrapping_div(T a, T b) { return int_narrow<T>(a / int_safe_divisor(a, b)); }

//: int_wrapping_rem
template <typename T>
__device__ inline T int_wrapping_rem(T a, T b) { return T(a % int_safe_divisor(a, b)); }

//: int_wrapping_div_euclid
template <typename T>
__device__ inline T int_wrapping_div_euclid(T a, T b) {
    const T quotient = int_wrapping_div(a, b);
    if (!int_is_negative(int_wrapping_rem(a, b))) return quotient;
    return T(b > 0 ? quotient - 1 : quotient + 1);
}

//: int_wrapping_rem_euclid
template <typename T>
__device__ inline T int_wrapping_rem_euclid(T a, T b) {
    const T rest = int_wrapping_rem(a, b);
    return int_is_negative(rest) ? int_wrapping_add(rest, int_wrapping_abs(b)) : rest;
}

//: int_div_ceil
template <typename T>
__device__ inline T int_div_ceil(T a, T b) { return T(int_wrapping_div(a, b) + (int_wrapping_rem(a, b) != 0)); }

//: int_is_multiple_of
template <typename T>
__device__ inline bool int_is_multiple_of(T a, T b) { return b == 0 ? a == 0 : int_wrapping_rem(a, b) == 0; }

//: int_midpoint
template <typename T>
__device__ inline T int_midpoint(T a, T b) {
    const T floor = T((a & b) + ((a ^ b) >> 1));
    return T(floor + (int_is_negative(floor) ? (a ^ b) & 1 : 0));
}

//: int_add_overflows
template <typename T>
__device__ inline bool int_add_overflows(T a, T b) { return (int_wrapping_add(a, b) < a) != int_is_negative(b); }

//: int_sub_overflows
template <typename T>
__device__ inline bool int_sub_overflows(T a, T b) { return (int_wrapping_sub(a, b) > a) != int_is_negative(b); }

//: int_neg_overflows
template <typename T>
__device__ inline bool int_neg_overflows(T a) { return a == Int<T>::MIN; }

//: int_mul_overflows
template <typename T>
__device__ inline bool int_mul_overflows(T a, T b) {
    if constexpr (sizeof(T) < 8) return u64(a) * u64(b) != u64(int_wrapping_mul(a, b));
    else if constexpr (Int<T>::SIGNED) return __mul64hi(a, b) != int_wrapping_mul(a, b) >> 63;
    else return __umul64hi(a, b) != 0;
}

//: int_overflowing_add
template <typename T>
__device__ inline auto int_overflowing_add(T a, T b) {
    return Tuple2<T, bool>{int_wrapping_add(a, b), int_add_overflows(a, b)};
}

//: int_overflowing_sub
template <typename T>
__device__ inline auto int_overflowing_sub(T a, T b) {
    return Tuple2<T, bool>{int_wrapping_sub(a, b), int_sub_overflows(a, b)};
}

//: int_overflowing_mul
template <typename T>
__device__ inline auto int_overflowing_mul(T a, T b) {
    return Tuple2<T, bool>{int_wrapping_mul(a, b), int_mul_overflows(a, b)};
}

//: int_wrapping_pow
// The loop is unrolled only four times. If it were unrolled whole for a large constant exponent, NVRTC would take
// exponential time over the squarings.
template <typename T>
__device__ inline T int_wrapping_pow(T base, u32 exponent) {
    T power = 1;
#pragma unroll 4
    for (; exponent; exponent >>= 1, base = int_wrapping_mul(base, base)) {
        if (exponent & 1) power = int_wrapping_mul(power, base);
    }
    return power;
}

//: int_pow_overflows
template <typename T>
__device__ inline bool int_pow_overflows(T base, u32 exponent) {
    bool overflows = false;
#pragma unroll 4
    for (T power = 1; exponent; exponent >>= 1, base = int_wrapping_mul(base, base)) {
        if (exponent & 1) {
            overflows |= int_mul_overflows(power, base);
            power = int_wrapping_mul(power, base);
        }
        overflows |= exponent > 1 && int_mul_overflows(base, base);
    }
    return overflows;
}

//: int_limit
template <typename T>
__device__ inline T int_limit(bool low) { return low ? T(Int<T>::MIN) : T(Int<T>::MAX); }

//: int_saturating_add
template <typename T>
__device__ inline T int_saturating_add(T a, T b) {
    return int_add_overflows(a, b) ? int_limit<T>(int_is_negative(b)) : int_wrapping_add(a, b);
}

//: int_saturating_add_signed
template <typename T, typename S>
__device__ inline T int_saturating_add_signed(T a, S b) {
    const T sum = int_wrapping_add(a, T(b));
    return (sum < a) != (b < 0) ? int_limit<T>(b < 0) : sum;
}

//: int_saturating_sub
template <typename T>
__device__ inline T int_saturating_sub(T a, T b) {
    return int_sub_overflows(a, b) ? int_limit<T>(!int_is_negative(b)) : int_wrapping_sub(a, b);
}

//: int_saturating_sub_signed
template <typename T, typename S>
__device__ inline T int_saturating_sub_signed(T a, S b) {
    const T difference = int_wrapping_sub(a, T(b));
    return (difference > a) != (b < 0) ? int_limit<T>(b >= 0) : difference;
}

//: int_saturating_add_unsigned
template <typename T, typename U>
__device__ inline T int_saturating_add_unsigned(T a, U b) {
    const T sum = int_wrapping_add(a, T(b));
    return sum < a ? int_limit<T>(false) : sum;
}

//: int_saturating_sub_unsigned
template <typename T, typename U>
__device__ inline T int_saturating_sub_unsigned(T a, U b) {
    const T difference = int_wrapping_sub(a, T(b));
    return difference > a ? int_limit<T>(true) : difference;
}

//: int_saturating_mul
template <typename T>
__device__ inline T int_saturating_mul(T a, T b) {
    return int_mul_overflows(a, b) ? int_limit<T>(int_is_negative(T(a ^ b))) : int_wrapping_mul(a, b);
}

//: int_saturating_div
template <typename T>
__device__ inline T int_saturating_div(T a, T b) {
    return int_div_overflows(a, b) ? int_limit<T>(false) : int_wrapping_div(a, b);
}

//: int_saturating_neg
template <typename T>
__device__ inline T int_saturating_neg(T a) { return a == Int<T>::MIN ? T(Int<T>::MAX) : int_wrapping_neg(a); }

//: int_saturating_abs
template <typename T>
__device__ inline T int_saturating_abs(T a) { return a < 0 ? int_saturating_neg(a) : a; }

//: int_saturating_pow
template <typename T>
__device__ inline T int_saturating_pow(T base, u32 exponent) {
    const bool negative = int_is_negative(base) && (exponent & 1);
    return int_pow_overflows(base, exponent) ? int_limit<T>(negative) : int_wrapping_pow(base, exponent);
}

//: int_count_ones
template <typename T>
__device__ inline u32 int_count_ones(T a) {
    return sizeof(T) == 8 ? __popcll(int_word(a)) : __popc(u32(int_word(a)));
}

//: int_count_zeros
template <typename T>
__device__ inline u32 int_count_zeros(T a) { return int_count_ones(T(~a)); }

//: int_leading_zeros
template <typename T>
__device__ inline u32 int_leading_zeros(T a) {
    return sizeof(T) == 8 ? __clzll(int_word(a)) : __clz(u32(int_word(a))) + Int<T>::BITS - 32;
}

//: int_leading_ones
template <typename T>
__device__ inline u32 int_leading_ones(T a) { return int_leading_zeros(T(~a)); }

//: int_trailing_zeros
template <typename T>
__device__ inline u32 int_trailing_zeros(T a) { return int_count_ones(T(~a & (int_word(a) - 1))); }

//: int_trailing_ones
template <typename T>
__device__ inline u32 int_trailing_ones(T a) { return int_trailing_zeros(T(~a)); }

//: int_rotate_left
template <typename T>
__device__ inline T int_rotate_left(T a, u32 count) {
    return T(int_word(a) << (count % Int<T>::BITS) | int_word(a) >> ((0 - count) % Int<T>::BITS));
}

//: int_rotate_right
template <typename T>
__device__ inline T int_rotate_right(T a, u32 count) { return int_rotate_left(a, 0 - count); }

//: int_reverse_bits
template <typename T>
__device__ inline T int_reverse_bits(T a) {
    if constexpr (sizeof(T) == 8) return T(__brevll(a));
    else return T(__brev(int_word(a)) >> (32 - Int<T>::BITS));
}

//: int_swap_bytes
template <typename T>
__device__ inline T int_swap_bytes(T a) {
    auto rest = int_word(a), swapped = int_word(T(0));
    for (int byte = 0; byte < int(sizeof(T)); ++byte, rest >>= 8) swapped = swapped << 8 | (rest & 255);
    return T(swapped);
}

//: int_is_power_of_two
template <typename T>
__device__ inline bool int_is_power_of_two(T a) { return int_count_ones(a) == 1; }

//: int_next_power_overflows
template <typename T>
__device__ inline bool int_next_power_overflows(T a) { return a > Int<T>::MAX / 2 + 1; }

//: int_next_power_of_two
template <typename T>
__device__ inline T int_next_power_of_two(T a) {
    return a <= 1 ? T(1) : T((Int<T>::MAX >> int_leading_zeros(T(a - 1))) + 1);
}

//: int_lacks_logarithm
template <typename T>
__device__ inline bool int_lacks_logarithm(T a) { return !(a > 0); }

//: int_ilog2
template <typename T>
__device__ inline u32 int_ilog2(T a) { return Int<T>::BITS - 1 - int_leading_zeros(a); }

//: int_isqrt
template <typename T>
__device__ inline T int_isqrt(T a) {
    u64 root = 0;
    for (u64 bit = 1ull << (Int<T>::BITS / 2 - 1); bit; bit >>= 1) {
        if ((root | bit) * (root | bit) <= int_word(a)) root |= bit;
    }
    return T(root);
}

