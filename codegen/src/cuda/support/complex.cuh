//: Complex
// Each formula rounds where the num-complex crate does.
template <typename T>
struct Complex { T re, im; };

//: complex_norm_sqr
template <typename T>
__device__ inline T complex_norm_sqr(Complex<T> a) { return a.re * a.re + a.im * a.im; }

//: complex_add
template <typename T>
__device__ inline Complex<T> complex_add(Complex<T> a, Complex<T> b) { return {a.re + b.re, a.im + b.im}; }
template <typename T>
__device__ inline Complex<T> complex_add(Complex<T> a, T b) { return {a.re + b, a.im}; }
template <typename T>
__device__ inline Complex<T> complex_add(T a, Complex<T> b) { return {a + b.re, b.im}; }

//: complex_sub
template <typename T>
__device__ inline Complex<T> complex_sub(Complex<T> a, Complex<T> b) { return {a.re - b.re, a.im - b.im}; }
template <typename T>
__device__ inline Complex<T> complex_sub(Complex<T> a, T b) { return {a.re - b, a.im}; }
template <typename T>
__device__ inline Complex<T> complex_sub(T a, Complex<T> b) { return {a - b.re, T(0) - b.im}; }

//: complex_mul
template <typename T>
__device__ inline Complex<T> complex_mul(Complex<T> a, Complex<T> b) {
    const T re = a.re * b.re - a.im * b.im;
    return {re, a.re * b.im + a.im * b.re};
}
template <typename T>
__device__ inline Complex<T> complex_mul(Complex<T> a, T b) { return {a.re * b, a.im * b}; }
template <typename T>
__device__ inline Complex<T> complex_mul(T a, Complex<T> b) { return {a * b.re, a * b.im}; }

//: complex_div
template <typename T>
__device__ inline Complex<T> complex_div(Complex<T> a, Complex<T> b) {
    const T norm = complex_norm_sqr(b);
    return {(a.re * b.re + a.im * b.im) / norm, (a.im * b.re - a.re * b.im) / norm};
}
template <typename T>
__device__ inline Complex<T> complex_div(Complex<T> a, T b) { return {a.re / b, a.im / b}; }
template <typename T>
__device__ inline Complex<T> complex_div(T a, Complex<T> b) {
    const T norm = complex_norm_sqr(b);
    return {a * b.re / norm, T(0) - a * b.im / norm};
}

//: complex_rem
template <typename T>
__device__ inline Complex<T> complex_rem(Complex<T> a, T b) { return {::fmod(a.re, b), ::fmod(a.im, b)}; }
template <typename T>
__device__ inline Complex<T> complex_rem(Complex<T> a, Complex<T> b) {
    const Complex<T> quotient = complex_div(a, b);
    return complex_sub(a, complex_mul(b, complex_sub(quotient, complex_rem(quotient, T(1)))));
}
template <typename T>
__device__ inline Complex<T> complex_rem(T a, Complex<T> b) { return complex_rem(Complex<T>{a, 0}, b); }

//: complex_neg
template <typename T>
__device__ inline Complex<T> complex_neg(Complex<T> a) { return {float_neg(a.re), float_neg(a.im)}; }

//: complex_conj
template <typename T>
__device__ inline Complex<T> complex_conj(Complex<T> a) { return {a.re, float_neg(a.im)}; }

//: complex_scale
template <typename T>
__device__ inline Complex<T> complex_scale(Complex<T> a, T b) { return {a.re * b, a.im * b}; }

//: complex_unscale
template <typename T>
__device__ inline Complex<T> complex_unscale(Complex<T> a, T b) { return {a.re / b, a.im / b}; }

//: complex_inv
template <typename T>
__device__ inline Complex<T> complex_inv(Complex<T> a) {
    return complex_unscale(Complex<T>{a.re, -a.im}, complex_norm_sqr(a));
}

//: complex_l1_norm
template <typename T>
__device__ inline T complex_l1_norm(Complex<T> a) { return ::fabs(a.re) + ::fabs(a.im); }

//: complex_norm
template <typename T>
__device__ inline T complex_norm(Complex<T> a) { return ::hypot(a.re, a.im); }

//: complex_arg
template <typename T>
__device__ inline T complex_arg(Complex<T> a) { return ::atan2(a.im, a.re); }

//: complex_is_nan
template <typename T>
__device__ inline bool complex_is_nan(Complex<T> a) { return a.re != a.re || a.im != a.im; }

//: complex_is_finite
template <typename T>
__device__ inline bool complex_is_finite(Complex<T> a) { return float_is_finite(a.re) && float_is_finite(a.im); }

//: complex_ln
template <typename T>
__device__ inline Complex<T> complex_ln(Complex<T> a) { return {::log(complex_norm(a)), complex_arg(a)}; }

//: complex_exp
template <typename T>
__device__ inline Complex<T> complex_exp(Complex<T> a) {
    const bool no_angle = !float_is_finite(a.im);
    if (a.re < -Float<T>::MAX && no_angle) return {0, 0};
    if (a.re > Float<T>::MAX && no_angle) return {a.re, a.im - a.im};
    if (!(a.re <= Float<T>::MAX) && a.im == 0) return a;
    return complex_scale(Complex<T>{::cos(a.im), ::sin(a.im)}, ::exp(a.re));
}

