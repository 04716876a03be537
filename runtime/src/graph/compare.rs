//! Compares a device's results with the host reference.

use kernelsmith_codegen::geometry::unravel;
use kernelsmith_codegen::types::Scalar;

use super::node::Lane;
use crate::data::bytes::{float, read_bits};
use crate::data::host_memory::HostMemory;
use crate::data::layout::Layout;
use crate::{Error, Result, plan};

fn agree(scalar: Scalar, found: u64, expected: u64, tolerance: Option<f64>) -> bool {
    let close = |(found, expected): (f64, f64)| {
        let within =
            |tolerance: f64| expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        (found.is_nan() && expected.is_nan()) || tolerance.is_some_and(within)
    };
    found == expected || float(scalar, found).zip(float(scalar, expected)).is_some_and(close)
}

fn show(scalar: Scalar, bits: u64) -> String {
    match float(scalar, bits) {
        Some(value) if scalar == Scalar::F64 => format!("{value:?}"),
        Some(value) => format!("{:?}", value as f32),
        None if scalar == Scalar::Bool => (bits != 0).to_string(),
        None => scalar.integer(bits).to_string(),
    }
}

fn download(layout: &Layout) -> Result<HostMemory> {
    let memory = HostMemory::new(layout.storage.bytes)?;
    // SAFETY: a result fills its storage, which is this large.
    unsafe { layout.read(memory.pointer())? };
    Ok(memory)
}

pub fn compare(lanes: &[Lane], tolerance: Option<f64>) -> Result<()> {
    let found = plan::run(lanes)?.iter().map(download).collect::<Result<Vec<_>>>()?;
    for (result, (found, expected)) in found.iter().zip(plan::reference(lanes)?).enumerate() {
        let (ty, mut scalars) = (&expected.storage.ty, Vec::new());
        ty.for_each_scalar(0, &mut |offset, scalar| scalars.push((offset, scalar)));
        let (size, starts) = (ty.size(), [found.pointer(), expected.address() as *mut u8]);
        for position in 0..expected.count() {
            for &(offset, scalar) in &scalars {
                // SAFETY: both hold this many elements of this type.
                let [a, b] = starts.map(|start| unsafe { read_bits(start.add(position * size + offset), scalar) });
                if !agree(scalar, a, b, tolerance) {
                    let position = unravel(position, &expected.shape).to_vec();
                    return Err(Error::Mismatch {
                        result,
                        position,
                        found: show(scalar, a),
                        expected: show(scalar, b),
                    });
                }
            }
        }
    }
    Ok(())
}
