//! Rounding over many inputs, against the definitions of the modes.

use crate::support::{run, shape};

/// Double precision decides on which side of a single-precision number these results lie.
#[test]
fn directed_modes_give_the_neighbours_of_the_exact_result() {
    type Exact = fn(f64, f64) -> f64;
    let operations: [(&str, Exact); 5] = [
        ("__fadd_$(x, y)", |x, y| x + y),
        ("__fmul_$(x, y)", |x, y| x * y),
        ("__fdiv_$(x, y)", |x, y| x / y),
        ("__fsqrt_$(fabsf(x))", |x, _| x.abs().sqrt()),
        ("__fmaf_$(x, 3.0f, y)", |x, y| x * 3.0 + y),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let inputs = Vec::from_iter(
        (0..4096).map(|_| f32::from_bits(random.u32(0x3c00_0000..0x4300_0000) | random.u32(0..2) << 31)),
    );
    for (call, exact) in operations {
        let [down, up, to_zero] = ["rd", "ru", "rz"].map(|mode| call.replace('$', mode));
        let source = format!(
            "KERNEL k(float4* p) {{ p += threadIdx.x; float x = p->x, y = p->y; *p = make_float4({down}, {up}, {to_zero}, 0); }}"
        );
        let results = run(&source, shape(1, 1024), &inputs).unwrap();
        for (input, result) in inputs.chunks(4).zip(results.chunks(4)) {
            let exact = exact(input[0].into(), input[1].into());
            let nearest = exact as f32;
            let below = if f64::from(nearest) > exact { nearest.next_down() } else { nearest };
            let above = if f64::from(nearest) < exact { nearest.next_up() } else { nearest };
            assert_eq!(result[..3], [below, above, if exact < 0.0 { above } else { below }], "{call} of {input:?}");
        }
    }
}

fn half_value(bits: u32) -> f32 {
    let (exponent, fraction) = (bits >> 10, bits & 0x3ff);
    let significand = if exponent == 0 { fraction } else { fraction + 0x400 };
    significand as f32 * 2f32.powi(exponent.max(1) as i32 - 25)
}

#[test]
fn every_half_widens_exactly_and_every_tie_goes_to_even() {
    let source = r#"KERNEL k(uint2* p) {
        unsigned short i = blockIdx.x * blockDim.x + threadIdx.x, narrow; float wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(i));
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(__uint_as_float(p[i].x)));
        p[i] = make_uint2(__float_as_uint(wide), narrow);
    }"#;
    let ties = (0..0x7c00).flat_map(|bits| [half_value(bits).midpoint(half_value(bits + 1)).to_bits(), 0]);
    let results = run(source, shape(31, 1024), &Vec::from_iter(ties)).unwrap();
    for (bits, result) in (0u32..).zip(results.chunks(2)) {
        assert_eq!(result, [half_value(bits).to_bits(), bits.next_multiple_of(2)], "{bits:#x}");
    }
}
