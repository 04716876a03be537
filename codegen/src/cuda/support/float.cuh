//: float_truncate
// The instruction saturates, whereas C's own conversion is undefined out of range.
__device__ inline void float_truncate(float x, i32& to) { asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(to) : "f"(x)); }
__device__ inline void float_truncate(double x, i32& to) { asm("cvt.rzi.s32.f64 %0, %1;" : "=r"(to) : "d"(x)); }
__device__ inline void float_truncate(float x, u32& to) { asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(to) : "f"(x)); }
__device__ inline void float_truncate(double x, u32& to) { asm("cvt.rzi.u32.f64 %0, %1;" : "=r"(to) : "d"(x)); }
__device__ inline void float_truncate(float x, i64& to) { asm("cvt.rzi.s64.f32 %0, %1;" : "=l"(to) : "f"(x)); }
__device__ inline void float_truncate(double x, i64& to) { asm("cvt.rzi.s64.f64 %0, %1;" : "=l"(to) : "d"(x)); }
__device__ inline void float_truncate(float x, u64& to) { asm("cvt.rzi.u64.f32 %0, %1;" : "=l"(to) : "f"(x)); }
__device__ inline void float_truncate(double x, u64& to) { asm("cvt.rzi.u64.f64 %0, %1;" : "=l"(to) : "d"(x)); }

//: float_to_int
template <typename T, typename F>
__device__ inline T float_to_int(F x) {
    if constexpr (sizeof(T) < 4) {
        return T(int_clamp(float_to_int<i32>(x), i32(Int<T>::MIN), i32(Int<T>::MAX)));
    } else {
        T whole;
        float_truncate(x, whole);
        return x != x ? T(0) : whole;
    }
}

//: float_to_bits
// The bits pass through `opaque`. Otherwise the optimiser would turn work on the sign bit into `neg` or `abs`, and
// those instructions may turn a NaN into any other.
__device__ inline u32 float_to_bits(float a) { return opaque(__float_as_uint(a)); }
__device__ inline u64 float_to_bits(double a) { return opaque(u64(__double_as_longlong(a))); }

//: float_from_bits
__device__ inline float float_from_bits(u32 bits) { return __uint_as_float(opaque(bits)); }
__device__ inline double float_from_bits(u64 bits) { return __longlong_as_double(i64(opaque(bits))); }

//: Float
template <typename T> struct Float;
template <> struct Float<float> { static constexpr float MIN_POSITIVE = 0x1p-126f, MAX = 0x1.fffffep127f; };
template <> struct Float<double> { static constexpr double MIN_POSITIVE = 0x1p-1022, MAX = 0x1.fffffffffffffp1023; };

//: SIGN_BIT
template <typename T>
constexpr auto SIGN_BIT = typename Sized<sizeof(T)>::Unsigned(1) << (8 * sizeof(T) - 1);

//: float_neg
// Rust changes the sign alone, even of a NaN.
template <typename T>
__device__ inline T float_neg(T a) { return float_from_bits(float_to_bits(a) ^ SIGN_BIT<T>); }

//: float_abs
template <typename T>
__device__ inline T float_abs(T a) { return float_from_bits(float_to_bits(a) & ~SIGN_BIT<T>); }

//: float_copysign
template <typename T>
__device__ inline T float_copysign(T a, T sign) {
    return float_from_bits((float_to_bits(a) & ~SIGN_BIT<T>) | (float_to_bits(sign) & SIGN_BIT<T>));
}

//: float_is_nan
template <typename T>
__device__ inline bool float_is_nan(T a) { return a != a; }

//: float_is_finite
template <typename T>
__device__ inline bool float_is_finite(T a) { return ::fabs(a) <= Float<T>::MAX; }

//: float_is_infinite
template <typename T>
__device__ inline bool float_is_infinite(T a) { return ::fabs(a) > Float<T>::MAX; }

//: float_is_normal
template <typename T>
__device__ inline bool float_is_normal(T a) { return float_is_finite(a) && ::fabs(a) >= Float<T>::MIN_POSITIVE; }

//: float_is_subnormal
template <typename T>
__device__ inline bool float_is_subnormal(T a) { return a != 0 && ::fabs(a) < Float<T>::MIN_POSITIVE; }

//: float_is_sign_negative
template <typename T>
__device__ inline bool float_is_sign_negative(T a) { return float_to_bits(a) >> (8 * sizeof(T) - 1); }

//: float_is_sign_positive
template <typename T>
__device__ inline bool float_is_sign_positive(T a) { return !float_is_sign_negative(a); }

//: float_signum
template <typename T>
__device__ inline T float_signum(T a) { return a != a ? a : ::copysign(T(1), a); }

//: float_bounds_cross
template <typename T>
__device__ inline bool float_bounds_cross(T, T low, T high) { return !(low <= high); }

//: float_clamp
template <typename T>
__device__ inline T float_clamp(T a, T low, T high) { return a < low ? low : a > high ? high : a; }

//: float_fract
template <typename T>
__device__ inline T float_fract(T a) { return a - ::trunc(a); }

//: float_recip
template <typename T>
__device__ inline T float_recip(T a) { return T(1) / a; }

//: float_rem_euclid
template <typename T>
__device__ inline T float_rem_euclid(T a, T b) {
    const T rest = ::fmod(a, b);
    return rest < 0 ? rest + ::fabs(b) : rest;
}

//: float_div_euclid
template <typename T>
__device__ inline T float_div_euclid(T a, T b) {
    const T quotient = ::trunc(a / b);
    return ::fmod(a, b) < 0 ? (b > 0 ? quotient - 1 : quotient + 1) : quotient;
}

//: float_midpoint
template <typename T>
__device__ inline T float_midpoint(T a, T b) {
    if constexpr (sizeof(T) == 4) return T((double(a) + double(b)) / 2);
    else return ::fabs(a) <= Float<T>::MAX / 2 && ::fabs(b) <= Float<T>::MAX / 2 ? (a + b) / 2 : a / 2 + b / 2;
}

//: float_next_up
template <typename T>
__device__ inline T float_next_up(T a) {
    if (a != a || a > Float<T>::MAX) return a;
    const auto bits = float_to_bits(a == 0 ? T(0) : a);
    return float_from_bits(a < 0 ? bits - 1 : bits + 1);
}

//: float_next_down
template <typename T>
__device__ inline T float_next_down(T a) { return float_neg(float_next_up(float_neg(a))); }

//: float_to_degrees
template <typename T>
__device__ inline T float_to_degrees(T a) { return a * T(57.29577951308232); }

//: float_to_radians
template <typename T>
__device__ inline T float_to_radians(T a) { return a * (T(3.141592653589793) / T(180)); }

//: float_log
template <typename T>
__device__ inline T float_log(T a, T base) { return ::log(a) / ::log(base); }

//: float_asinh
template <typename T>
__device__ inline T float_asinh(T a) {
    const T size = ::fabs(a), inverse = 1 / size;
    return ::copysign(::log1p(size + size / (::hypot(T(1), inverse) + inverse)), a);
}

//: float_acosh
template <typename T>
__device__ inline T float_acosh(T a) { return ::log(a + ::sqrt(a - 1) * ::sqrt(a + 1)); }

//: float_atanh
template <typename T>
__device__ inline T float_atanh(T a) { return T(0.5) * ::log1p(2 * a / (1 - a)); }

//: float_sin_cos
template <typename T>
__device__ inline auto float_sin_cos(T a) { return Tuple2<T, T>{::sin(a), ::cos(a)}; }

//: float_powi
template <typename T>
__device__ inline T float_powi(T base, i32 exponent) {
    T power = 1;
    for (u32 rest = int_unsigned_abs(exponent); rest; rest >>= 1, base *= base) {
        if (rest & 1) power *= base;
    }
    return exponent < 0 ? T(1) / power : power;
}

//: float_fast_sqrt
__device__ inline float float_fast_sqrt(float a) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(a));
    return a;
}

