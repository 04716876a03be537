//! The loops of a scatter that are compiled anew for each `#[reduction]`, under the same rules as those in `entry`.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::entry::{Combine, in_turn};
use super::processor::dispatch;
use super::strands::{Argument, Cell, Output};

#[derive(Clone, Copy)]
pub(crate) struct Scattering {
    pub batch: unsafe fn(&Batch),
}

impl Scattering {
    pub fn of<K: Combine>() -> Self {
        Self { batch: |batch| dispatch(Loop::<K>(batch, PhantomData)) }
    }
}

/// Runs of `width` values that lie end to end, each to be combined into a row of the target.
pub(crate) struct Batch<'a> {
    pub targets: &'a [*mut u8],
    pub values: &'a [*mut u8],
    pub rows: &'a [usize],
    pub pitch: usize,
    pub width: usize,
}

/// Made only from a batch whose strands have the function's types, and hold all that it reaches.
struct Loop<'a, K>(&'a Batch<'a>, PhantomData<K>);

/// # Safety
/// The strands hold a value at `index`.
#[inline(always)]
unsafe fn read<V: Argument>(strands: V::Reader, index: usize) -> V {
    // SAFETY: the caller's promise.
    unsafe { V::read(strands, index, Cell::default()) }
}

impl<K: Combine> WithSimd for Loop<'_, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Batch { targets, values, rows, pitch, width } = *self.0;
        // SAFETY: see `Loop`.
        let (old, new) =
            unsafe { (K::Value::reader(&mut in_turn(targets), 0), K::Value::reader(&mut in_turn(values), 0)) };
        let writer = K::Value::writer(&mut in_turn(targets));
        macro_rules! each_run {
            ($width:expr) => {
                for (run, row) in rows.iter().enumerate() {
                    for column in 0..$width {
                        let index = row * pitch + column;
                        // SAFETY: see `Loop`.
                        unsafe { K::combine(read(old, index), read(new, run * $width + column)).write(writer, index) }
                    }
                }
            };
        }
        if width == 1 { each_run!(1) } else { each_run!(width) }
    }
}
