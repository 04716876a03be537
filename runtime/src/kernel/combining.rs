//! The loops that are compiled anew for each `#[reduction]`, under the same rules as those in `entry`.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::entry::{BlockFn, Combine, Pointwise, block, in_turn};
use super::processor::dispatch;
use super::scattering::Scattering;
use super::strands::{Argument, Cell, Output};

#[derive(Clone, Copy)]
pub(crate) struct Combining {
    /// One level of folding by halves.
    pub pairs: BlockFn,
    /// Three levels at once.
    pub eights: BlockFn,
    pub scan: unsafe fn(&Lattice),
    pub scatter: Scattering,
    /// Writes the identity to strands that have room for one value.
    pub identity: unsafe fn(&[*mut u8]),
}

impl Combining {
    pub fn of<K: Combine>() -> Self {
        Self {
            pairs: block::<Pairs<K>>,
            eights: block::<Eights<K>>,
            scan: |lattice| dispatch(Loop::<K, _>(lattice, PhantomData)),
            scatter: Scattering::of::<K>(),
            // SAFETY: the caller's promise.
            identity: |strands| unsafe { K::identity().write(K::Value::writer(&mut in_turn(strands)), 0) },
        }
    }
}

/// Evenly spaced runs of `width` values. Each run is combined with the run that lies `distance` values before
/// it.
pub(crate) struct Lattice<'a> {
    pub strands: &'a [*mut u8],
    pub first: usize,
    pub distance: usize,
    pub counts: [usize; 2],
    pub strides: [usize; 2],
    pub width: usize,
}

/// Made only from work whose strands have the function's types, and hold all that it reaches.
struct Loop<'a, K, Work>(&'a Work, PhantomData<K>);

/// # Safety
/// The strands hold a value at `index`.
#[inline(always)]
unsafe fn read<V: Argument>(strands: V::Reader, index: usize) -> V {
    // SAFETY: the caller's promise.
    unsafe { V::read(strands, index, Cell::default()) }
}

impl<K: Combine> WithSimd for Loop<'_, K, Lattice<'_>> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Lattice { strands, first, distance, counts, strides, width } = *self.0;
        // SAFETY: see `Loop`.
        let (reader, writer) =
            unsafe { (K::Value::reader(&mut in_turn(strands), 0), K::Value::writer(&mut in_turn(strands))) };
        macro_rules! each_run {
            ($width:expr) => {
                for start in (0..counts[0]).map(|outer| first + outer * strides[0]) {
                    for start in (0..counts[1]).map(|run| start + run * strides[1]) {
                        for index in start..start + $width {
                            // SAFETY: see `Loop`.
                            unsafe {
                                K::combine(read(reader, index - distance), read(reader, index)).write(writer, index)
                            }
                        }
                    }
                }
            };
        }
        if width == 1 { each_run!(1) } else { each_run!(width) }
    }
}

pub(super) struct Pairs<K>(PhantomData<K>);

impl<K: Combine> Pointwise for Pairs<K> {
    type Arguments = (K::Value, K::Value);
    type Output = K::Value;

    #[inline(always)]
    fn call((a, b): Self::Arguments) -> K::Value {
        K::combine(a, b)
    }
}

struct Eights<K>(PhantomData<K>);

impl<K: Combine> Pointwise for Eights<K> {
    type Arguments = (K::Value, K::Value, K::Value, K::Value, K::Value, K::Value, K::Value, K::Value);
    type Output = K::Value;

    #[inline(always)]
    fn call(x: Self::Arguments) -> K::Value {
        let even = K::combine(K::combine(x.0, x.4), K::combine(x.2, x.6));
        K::combine(even, K::combine(K::combine(x.1, x.5), K::combine(x.3, x.7)))
    }
}
