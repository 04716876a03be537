//! A few elements with their type erased.

use half::{bf16, f16};
use kernelsmith_codegen::types::{Scalar, Type};
use smallvec::{SmallVec, smallvec};

use super::element::Element;

/// The strictest alignment that an element may have.
pub const MAX_ALIGNMENT: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Aligned([u8; MAX_ALIGNMENT]);

/// The bytes are aligned for any element. Padding is set to zero, so every byte can be read.
#[derive(Clone)]
pub struct Bytes {
    chunks: SmallVec<[Aligned; 1]>,
    length: usize,
}

impl Bytes {
    #[inline]
    pub fn zeroed(length: usize) -> Self {
        Self { chunks: smallvec![Aligned([0; MAX_ALIGNMENT]); length.div_ceil(MAX_ALIGNMENT)], length }
    }

    pub fn of<T: Element>(value: &T) -> Self {
        let mut bytes = Self::zeroed(size_of::<T>());
        bytes.set(0, value);
        bytes
    }

    pub fn set<T: Element>(&mut self, index: usize, value: &T) {
        let target = &mut self.as_mut_slice()[index * size_of::<T>()..][..size_of::<T>()];
        let ty = T::ty();
        // A lone scalar is by far the usual case, and here its size is a constant.
        if let Some(scalar) = ty.scalar() {
            return target.copy_from_slice(&scalar_bits(value, 0, scalar).to_le_bytes()[..size_of::<T>().min(8)]);
        }
        let mut bits = Vec::new();
        ty.read_scalars(0, &|offset, scalar| scalar_bits(value, offset, scalar), &mut bits);
        ty.write_scalars(0, &mut bits.iter(), target);
    }

    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the chunks are at least `length` initialised bytes.
        unsafe { std::slice::from_raw_parts(self.chunks.as_ptr().cast(), self.length) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: as in `as_slice`.
        unsafe { std::slice::from_raw_parts_mut(self.chunks.as_mut_ptr().cast(), self.length) }
    }
}

/// Reads a scalar that `T::ty()` places at this offset.
pub fn scalar_bits<T: Element>(value: &T, offset: usize, scalar: Scalar) -> u64 {
    assert!(offset + scalar.size() <= size_of::<T>());
    // SAFETY: in bounds, and `Element` promises that a scalar is there.
    unsafe { read_bits(std::ptr::from_ref(value).cast::<u8>().add(offset), scalar) }
}

/// # Safety
/// `from` points to an initialised value of this scalar type.
pub unsafe fn read_bits(from: *const u8, scalar: Scalar) -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the caller's promise; no scalar is longer than the buffer.
    unsafe { from.copy_to_nonoverlapping(bytes.as_mut_ptr(), scalar.size()) };
    u64::from_le_bytes(bytes)
}

/// The number that these bits stand for, if the type is a float of any width.
pub fn float(scalar: Scalar, bits: u64) -> Option<f64> {
    match scalar {
        Scalar::F16 => Some(f16::from_bits(bits as u16).into()),
        Scalar::Bf16 => Some(bf16::from_bits(bits as u16).into()),
        Scalar::F32 => Some(f32::from_bits(bits as u32).into()),
        Scalar::F64 => Some(f64::from_bits(bits)),
        _ => None,
    }
}

/// A scalar as Rust would print it.
pub fn show(scalar: Scalar, bits: u64) -> String {
    match float(scalar, bits) {
        Some(value) if scalar == Scalar::F64 => format!("{value:?}"),
        Some(value) => format!("{:?}", value as f32),
        None if scalar == Scalar::Bool => (bits != 0).to_string(),
        None => scalar.integer(bits).to_string(),
    }
}

/// Appends the [scalars](Type::scalars) of an element.
///
/// # Safety
/// `from` points to a value of this type.
pub unsafe fn read_element(ty: &Type, from: *const u8, bits: &mut Vec<u64>) {
    // SAFETY: the caller's promise, and no padding is read.
    ty.read_scalars(0, &|offset, scalar| unsafe { read_bits(from.add(offset), scalar) }, bits);
}

/// Writes an element from the next of these [scalars](Type::scalars).
///
/// # Safety
/// `to` has room for a value of this type.
pub unsafe fn write_element(ty: &Type, to: *mut u8, bits: &mut std::slice::Iter<u64>) {
    // SAFETY: the caller's promise, and the bytes are initialised before they are borrowed.
    let bytes = unsafe {
        to.write_bytes(0, ty.size());
        std::slice::from_raw_parts_mut(to, ty.size())
    };
    ty.write_scalars(0, bits, bytes);
}
