//! Any Rust name can be used, whatever it means to CUDA, to NVRTC's predefined macros or to generated code.

#![allow(nonstandard_style, clippy::pedantic)]

use kernelsmith::prelude::*;
use kernelsmith_language::device;

macro_rules! with_names {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Element)]
        struct Fault {
            $($name: u8,)*
        }

        #[elementwise]
        fn variables(x: u32) -> u32 {
            let mut hash = x;
            $(let $name = hash.wrapping_mul(31) ^ 5; hash = $name / x;)*
            let fields = Fault { $($name: $name as u8,)* };
            for i in (0..x).rev() {
                $(hash = hash.rotate_left(3) ^ $name ^ fields.$name as u32 ^ i;)*
            }
            hash
        }
    };
}

with_names! {
    auto double float int long short signed unsigned void char class new delete this template typename operator
    namespace goto switch default register volatile inline asm and or not xor union r#struct r#const r#if
    threadIdx blockIdx blockDim gridDim warpSize __global__ __device__ __shared__ __syncthreads __restrict__
    __CUDA_ARCH__ __CUDACC__ __LINE__ __cplusplus _Pragma NULL INFINITY NAN CUDART_VERSION cudaStreamLegacy
    cudaSuccess linux unix assert offsetof va_arg printf memcpy size_t float4 dim3 fmaf sqrtf min max ks user
    fault result chosen range counter item index operand end_1 next_1 x_2 x_ _x x__2 Params THREADS p u32 größe
    数 __constant0 __probe0 __item E P s
}

#[test]
fn variables_and_fields() {
    assert_eq!(agree!(variables, 0..4), 1);
}

macro_rules! functions {
    ($($name:ident)*) => {
        $(#[helper]
        fn $name(x: u32) -> u32 {
            x.wrapping_mul(3) ^ 1
        })*

        #[elementwise]
        fn __global__(mut x: u32) -> u32 {
            $(x = $name(x);)*
            x
        }
    };
}

functions! {
    double int template threadIdx __syncthreads sqrtf min memcpy main ks user fault evaluate load store größe
    path line file cold warn
}

#[test]
fn helpers_and_kernels() -> kernelsmith::Result<()> {
    #[elementwise]
    fn float((a, b): (f32, f32), argument0: f32, values: f32) -> f32 {
        (a - b).sqrt() * argument0 + values
    }
    assert_eq!(agree!(__global__, 0..4), 0);
    assert_eq!(float::on((&device().array([1], &[5.0])?, 1.0), 3.0, 0.5).value()?, 6.5);
    Ok(())
}
