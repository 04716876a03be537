//! The loop that is compiled anew for each `#[pairwise]`, under the same rules as those in `entry`.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::entry::{Fold, in_turn};
use super::processor::dispatch;
use super::strands::Output;
use crate::ground::host_memory::{CACHE_LINE, prefetch};

/// How many rows of x are folded at a time. Each row takes two vectors of accumulators, which leaves four of the 16
/// registers for the operands. With fewer rows, two multipliers would have to wait for their own results.
pub const TILE_ROWS: usize = 6;

/// A few rows of x against panels of y. A panel holds element 0 of each of its rows, then element 1, and so on.
pub(crate) struct Tile<'a> {
    /// The first row of x, and the strides between rows and along them, in elements.
    pub x: *const u8,
    pub x_strides: [isize; 2],
    /// The last row is repeated to make a multiple of [`TILE_ROWS`], which can only repeat a fault that it has.
    pub rows: usize,
    pub panels: *const u8,
    pub panel_count: usize,
    pub depth: usize,
    /// The start and length of each run of bytes that will be needed next. They are fetched a few at a time, behind the
    /// arithmetic.
    pub ahead: &'a [(*const u8, usize)],
    /// The strands of the results, whose rows are `pitch` apart. The last panel is written whole, so there must be room
    /// for it to overhang.
    pub results: &'a [*mut u8],
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Folding {
    pub tile: unsafe fn(&Tile),
    pub panel_width: usize,
}

impl Folding {
    /// The loop that suits this many rows of y.
    pub fn of<K: Fold>(_columns: usize) -> Self {
        let narrow =
            if const { size_of::<K::Folded>() <= 4 } { Self::narrow::<K, 16>() } else { Self::narrow::<K, 8>() };
        #[cfg(target_arch = "x86_64")]
        if const { size_of::<K::Folded>() <= 8 } && _columns > narrow.panel_width && pulp::x86::V4::is_available() {
            return if const { size_of::<K::Folded>() <= 4 } { Self::wide::<K, 32>() } else { Self::wide::<K, 16>() };
        }
        narrow
    }

    fn narrow<K: Fold, const WIDTH: usize>() -> Self {
        Self { tile: |tile| dispatch(TileLoop::<K, WIDTH>(tile, PhantomData)), panel_width: WIDTH }
    }

    /// A fold is limited by arithmetic and not by memory, so 512-bit vectors pay here.
    #[cfg(target_arch = "x86_64")]
    fn wide<K: Fold, const WIDTH: usize>() -> Self {
        let tile = |tile: &Tile| {
            let simd = pulp::x86::V4::try_new().expect("it is chosen only where there are such vectors");
            Simd::vectorize(simd, TileLoop::<K, WIDTH>(tile, PhantomData));
        };
        Self { tile, panel_width: WIDTH }
    }
}

/// This is only ever made from a tile that is safe to run.
struct TileLoop<'a, K, const WIDTH: usize>(&'a Tile<'a>, PhantomData<K>);

#[inline]
fn prefetch_run((start, bytes): (*const u8, usize)) {
    let lead = start.addr() % CACHE_LINE;
    (0..lead + bytes).step_by(CACHE_LINE).for_each(|offset| prefetch(start.wrapping_add(offset).wrapping_sub(lead)));
}

/// Runs a block for each row of a tile. rustc would not unroll so long a loop, and would then keep the tile in memory.
macro_rules! for_each_row {
    (|$row:ident| $body:block) => {
        for_each_row!($row, $body, 0 1 2 3 4 5)
    };
    ($row:ident, $body:block, $($number:literal)*) => {{
        const { assert!([$($number),*].len() == TILE_ROWS) };
        $({
            let $row: usize = $number;
            $body
        })*
    }};
}

impl<K: Fold, const WIDTH: usize> WithSimd for TileLoop<'_, K, WIDTH> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Tile { x, x_strides, rows, panels, panel_count, depth, ahead, results, pitch } = *self.0;
        let mut ahead = ahead.chunks(ahead.len().div_ceil(panel_count).max(1));
        let (writer, initial) = (K::Folded::writer(&mut in_turn(results)), K::initial());
        // Going backwards, what overhangs a row is overwritten by the next row's first panel.
        for top in (0..rows).step_by(TILE_ROWS) {
            let mut x_rows = [x.cast::<K::X>(); TILE_ROWS];
            for (row, x_row) in x_rows.iter_mut().enumerate() {
                *x_row = x_row.wrapping_offset((top + row).min(rows - 1) as isize * x_strides[0]);
            }
            for panel in (0..panel_count).rev() {
                ahead.next().unwrap_or_default().iter().copied().for_each(prefetch_run);
                let mut folded = [[initial; WIDTH]; TILE_ROWS];
                for k in 0..depth {
                    // SAFETY: there are this many panels, each `depth` long.
                    let ys = unsafe { *panels.cast::<[K::Y; WIDTH]>().add(panel * depth + k) };
                    for_each_row!(|row| {
                        // SAFETY: each row of x has `depth` elements at this stride.
                        let x = unsafe { *x_rows[row].offset(k as isize * x_strides[1]) };
                        for (folded, y) in folded[row].iter_mut().zip(ys) {
                            *folded = K::fold(*folded, x, y);
                        }
                    });
                }
                for_each_row!(|row| {
                    // A row that is repeated is written again to its own place.
                    let first = (top + row).min(rows - 1) * pitch + panel * WIDTH;
                    for (column, value) in folded[row].iter().enumerate() {
                        // SAFETY: the results have room for whole panels.
                        unsafe { value.write(writer, first + column) };
                    }
                });
            }
        }
    }
}
