//: f16
struct f16 {
    u16 bits;
    static constexpr u16 EXPONENT = 0x7c00;

    __device__ float widen() const {
        float wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
        return wide;
    }

    __device__ static f16 narrow(float wide) {
        u16 bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(wide));
        return {bits};
    }
};

//: bf16
struct bf16 {
    u16 bits;
    static constexpr u16 EXPONENT = 0x7f80;

    __device__ float widen() const { return __uint_as_float(u32(bits) << 16); }

    // Rounds to nearest even on the bits, since the instruction for it needs sm_80.
    __device__ static bf16 narrow(float wide) {
        const u32 bits = __float_as_uint(wide);
        return {u16(wide != wide ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
    }
};

//: half_to_f32
template <typename T>
__device__ inline float half_to_f32(T a) { return a.widen(); }

//: half_from_f32
template <typename T>
__device__ inline T half_from_f32(float a) { return T::narrow(a); }

//: half_to_bits
template <typename T>
__device__ inline u16 half_to_bits(T a) { return a.bits; }

//: half_from_bits
template <typename T>
__device__ inline T half_from_bits(u16 bits) { return {bits}; }

//: half_add
template <typename T>
__device__ inline T half_add(T a, T b) { return T::narrow(a.widen() + b.widen()); }

//: half_sub
template <typename T>
__device__ inline T half_sub(T a, T b) { return T::narrow(a.widen() - b.widen()); }

//: half_mul
template <typename T>
__device__ inline T half_mul(T a, T b) { return T::narrow(a.widen() * b.widen()); }

//: half_div
template <typename T>
__device__ inline T half_div(T a, T b) { return T::narrow(a.widen() / b.widen()); }

//: half_rem
template <typename T>
__device__ inline T half_rem(T a, T b) { return T::narrow(::fmodf(a.widen(), b.widen())); }

//: half_neg
template <typename T>
__device__ inline T half_neg(T a) { return {u16(a.bits ^ 0x8000)}; }

//: half_eq
template <typename T>
__device__ inline bool half_eq(T a, T b) { return a.widen() == b.widen(); }

//: half_ne
template <typename T>
__device__ inline bool half_ne(T a, T b) { return a.widen() != b.widen(); }

//: half_lt
template <typename T>
__device__ inline bool half_lt(T a, T b) { return a.widen() < b.widen(); }

//: half_le
template <typename T>
__device__ inline bool half_le(T a, T b) { return a.widen() <= b.widen(); }

//: half_gt
template <typename T>
__device__ inline bool half_gt(T a, T b) { return a.widen() > b.widen(); }

//: half_ge
template <typename T>
__device__ inline bool half_ge(T a, T b) { return a.widen() >= b.widen(); }

//: half_is_nan
template <typename T>
__device__ inline bool half_is_nan(T a) { return (a.bits & 0x7fff) > T::EXPONENT; }

//: half_is_infinite
template <typename T>
__device__ inline bool half_is_infinite(T a) { return (a.bits & 0x7fff) == T::EXPONENT; }

//: half_is_finite
template <typename T>
__device__ inline bool half_is_finite(T a) { return (a.bits & 0x7fff) < T::EXPONENT; }

//: half_is_normal
template <typename T>
__device__ inline bool half_is_normal(T a) { return half_is_finite(a) && (a.bits & T::EXPONENT); }

//: half_is_sign_negative
template <typename T>
__device__ inline bool half_is_sign_negative(T a) { return a.bits >> 15; }

//: half_is_sign_positive
template <typename T>
__device__ inline bool half_is_sign_positive(T a) { return !(a.bits >> 15); }

//: half_copysign
template <typename T>
__device__ inline T half_copysign(T a, T b) { return {u16((a.bits & 0x7fff) | (b.bits & 0x8000))}; }

//: half_signum
template <typename T>
__device__ inline T half_signum(T a) { return half_is_nan(a) ? a : half_copysign(T::narrow(1.0f), a); }

//: half_min
template <typename T>
__device__ inline T half_min(T a, T b) { return half_is_nan(a) || half_lt(b, a) ? b : a; }

//: half_max
template <typename T>
__device__ inline T half_max(T a, T b) { return half_is_nan(a) || half_gt(b, a) ? b : a; }

//: half_bounds_cross
template <typename T>
__device__ inline bool half_bounds_cross(T, T low, T high) { return !half_le(low, high); }

//: half_clamp
template <typename T>
__device__ inline T half_clamp(T a, T low, T high) { return half_lt(a, low) ? low : half_gt(a, high) ? high : a; }

