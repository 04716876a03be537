//! Compares a device's results with the reference's.

use kernelsmith_codegen::types::{Scalar, Type};

use crate::ground::bytes::{float, read_element, show};

/// The first scalar that differs.
pub struct Difference {
    /// Which element holds it, in row-major order.
    pub position: usize,
    pub found: String,
    pub expected: String,
}

fn agree(scalar: Scalar, found: u64, expected: u64, tolerance: Option<f64>) -> bool {
    let close = |(found, expected): (f64, f64)| {
        let within =
            |tolerance: f64| expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        (found.is_nan() && expected.is_nan()) || tolerance.is_some_and(within)
    };
    found == expected || float(scalar, found).zip(float(scalar, expected)).is_some_and(close)
}

/// Any NaN equals any other. With no tolerance, all other bits must be equal. With one, a float may
/// be off by that much times the greater of 1 and the expected magnitude.
///
/// # Safety
/// Both pointers lead to `count` initialised elements of this type.
pub unsafe fn first_difference(
    ty: &Type,
    count: usize,
    [found, expected]: [*const u8; 2],
    tolerance: Option<f64>,
) -> Option<Difference> {
    let (size, scalars, mut bits) = (ty.size(), ty.scalars(), Vec::new());
    (0..count).find_map(|position| {
        bits.clear();
        for start in [found, expected] {
            // SAFETY: the caller's promise.
            unsafe { read_element(ty, start.add(position * size), &mut bits) };
        }
        scalars.iter().zip(&bits).zip(&bits[scalars.len()..]).find_map(|((&scalar, &a), &b)| {
            let difference = || Difference { position, found: show(scalar, a), expected: show(scalar, b) };
            (!agree(scalar, a, b, tolerance)).then(difference)
        })
    })
}
