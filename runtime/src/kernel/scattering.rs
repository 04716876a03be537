//! The loops of a scatter that are compiled anew for each `#[reduction]`, under the same rules as those in `entry`.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::entry::{Combine, in_turn};
use super::processor::dispatch;
use super::strands::{Argument, Cell, Output};

#[derive(Clone, Copy)]
pub(crate) struct Scattering {
    pub runs: unsafe fn(&Runs),
    /// Unless it `skips` them, it stops at the first row that is outside the target, and gives `false` if there was one.
    pub singles: unsafe fn(&Singles) -> bool,
}

impl Scattering {
    pub fn of<K: Combine>() -> Self {
        Self {
            runs: |runs| dispatch(Loop::<K, _>(runs, PhantomData)),
            singles: |singles| dispatch(Loop::<K, _>(singles, PhantomData)),
        }
    }
}

/// Runs of `width` values that lie end to end, each to be combined into a row of the target if it has that row.
pub(crate) struct Runs<'a> {
    pub targets: &'a [*mut u8],
    pub target_rows: usize,
    pub values: &'a [*mut u8],
    pub rows: &'a [usize],
    pub pitch: usize,
    pub width: usize,
}

/// Values that lie `step` apart, each to be combined into a target whose rows are single elements.
pub(crate) struct Singles<'a> {
    pub targets: &'a [*mut u8],
    pub target_rows: usize,
    pub values: &'a [*mut u8],
    pub step: usize,
    pub rows: Rows<'a>,
    pub skips: bool,
}

/// The row that each update goes to, not yet checked.
#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [usize]),
}

/// Made only from work whose strands have the function's types, and hold all that it reaches.
struct Loop<'a, K, Work>(&'a Work, PhantomData<K>);

/// # Safety
/// The targets hold a value at `place`, and the values hold one at `index`.
#[inline(always)]
unsafe fn update<K: Combine>(
    (old, writer): (<K::Value as Argument>::Reader, <K::Value as Output>::Writer),
    place: usize,
    values: <K::Value as Argument>::Reader,
    index: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (old, new) = (K::Value::read(old, place, Cell::default()), K::Value::read(values, index, Cell::default()));
        K::combine(old, new).write(writer, place);
    }
}

impl<K: Combine> WithSimd for Loop<'_, K, Runs<'_>> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Runs { targets, target_rows, values, rows, pitch, width } = *self.0;
        // SAFETY: see `Loop`.
        unsafe {
            let targets = (K::Value::reader(&mut in_turn(targets)), K::Value::writer(&mut in_turn(targets)));
            let values = K::Value::reader(&mut in_turn(values));
            for (run, row) in rows.iter().enumerate().filter(|(_, row)| **row < target_rows) {
                for column in 0..width {
                    update::<K>(targets, row * pitch + column, values, run * width + column);
                }
            }
        }
    }
}

impl<K: Combine> WithSimd for Loop<'_, K, Singles<'_>> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> bool {
        let Singles { targets, target_rows, values, step, rows, skips } = *self.0;
        // SAFETY: see `Loop`.
        let (old, values) =
            unsafe { (K::Value::reader(&mut in_turn(targets)), K::Value::reader(&mut in_turn(values))) };
        let targets = (old, K::Value::writer(&mut in_turn(targets)));
        macro_rules! each {
            ($rows:expr) => {
                for (index, row) in $rows.enumerate() {
                    if row < target_rows {
                        // SAFETY: the row was just checked. See `Loop` for the value.
                        unsafe { update::<K>(targets, row, values, index * step) }
                    } else if !skips {
                        return false;
                    }
                }
            };
        }
        match rows {
            Rows::Narrow(rows) => each!(rows.iter().map(|row| *row as usize)),
            Rows::Wide(rows) => each!(rows.iter().copied()),
        }
        true
    }
}
