//! Where the PTX manual does not say which NaN an instruction gives, no program can rely on one.

use std::collections::HashSet;

use crate::child::under;
use crate::support::{run, shape};

/// What an instruction makes of 64 positive NaNs. It reads and writes `x`, which has this many bits.
fn results(instruction: &str, bits: u32, quiet_nan: u64) -> Vec<u64> {
    let source = format!(
        r#"KERNEL k(unsigned long long* p) {{
            asm("{{ .reg .b{bits} x; .reg .f32 wide; cvt.u{bits}.u64 x, %0; {instruction}; cvt.u64.u{bits} %0, x; }}"
                : "+l"(p[threadIdx.x]));
        }}"#
    );
    run(&source, shape(1, 64), &Vec::from_iter((0..64).map(|payload| quiet_nan | payload))).unwrap()
}

#[test]
fn an_unspecified_nan_has_any_sign_and_payload() {
    let formats: [(u32, u64, &[&str]); 4] = [
        (
            32,
            0x7fc0_0000,
            &["neg.f32 x, x", "abs.f32 x, x", "mul.rn.f32 x, x, x", "max.f32 x, x, x", "ex2.approx.f32 x, x"],
        ),
        (64, 0x7ff8 << 48, &["neg.f64 x, x"]),
        (
            16,
            0x7e00,
            &["neg.f16 x, x", "abs.f16 x, x", "add.f16 x, x, x", "cvt.f32.f16 wide, x; cvt.rn.f16.f32 x, wide"],
        ),
        (16, 0x7fc0, &["neg.bf16 x, x", "fma.rn.bf16 x, x, x, x"]),
    ];
    for (bits, quiet_nan, instructions) in formats {
        let sign = 1 << (bits - 1);
        for instruction in instructions {
            let found = results(instruction, bits, quiet_nan);
            assert!(found.iter().all(|nan| nan & quiet_nan == quiet_nan), "{instruction} gave {found:x?}");
            let signs = HashSet::<_>::from_iter(found.iter().map(|nan| nan & sign));
            let kept = (0..).zip(&found).filter(|(payload, nan)| *nan & !sign == quiet_nan | payload).count();
            assert!(signs.len() == 2 && kept < 8, "{instruction} gave {found:x?}");
        }
    }
}

#[test]
fn the_seed_alone_chooses_the_nans() {
    let printed = |seed: u32| {
        let child = under(&format!("--seed {seed}"), || {
            std::fs::write("nans", format!("{:x?}", results("neg.f32 x, x", 32, 0x7fc0_0000))).unwrap();
        });
        child.map(|child| child.file("nans"))
    };
    let Some(first) = printed(1) else { return };
    assert_eq!(printed(1), Some(first.clone()));
    assert_ne!(printed(2), Some(first));
}
