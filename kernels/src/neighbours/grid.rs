//! The cells that space is cut into, and the buckets that hold their points.
//!
//! There may be far more cells than points, so cells can share a bucket. A cell's bucket is a weighted sum of its
//! coordinates, modulo the number of buckets. The weights are chosen so that no two cells of one search share one. A search
//! then meets each point at most once, and the points of distant cells fail its test of distance.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::small::Vector;

/// A cell is this much wider than the radius, so that no rounding puts a neighbour two cells away.
const SLACK: f64 = 1.0 + 1.0 / 1024.0;
/// A cell's coordinate is at most this far from 0, where `f64` still holds it to well within the slack. The outermost cells
/// of an open axis take in all the space beyond them.
const FARTHEST: i64 = 1 << 40;
/// With fewer buckets than this, it can take long to find weights.
const FEWEST_BUCKETS: u32 = 256;
/// The weights of the axes before the last, as fractions of the number of buckets. Their multiples, and the sums of those,
/// spread evenly. They are the inverse of the golden ratio, and that of the plastic ratio and its square.
const SPREADS: [&[f64]; 3] = [&[], &[0.618_033_988_749_895], &[0.754_877_666_246_693, 0.569_840_290_998_053]];

#[derive(Clone, Copy, Debug, Element)]
pub(super) struct Grid<T, const N: usize> {
    pub(super) squared_radius: T,
    /// An open axis has an infinite length.
    pub(super) lengths: [T; N],
    cells_per_unit: [f64; N],
    /// Along each axis, the coordinate of the last cell of the box. An open axis never gets there.
    pub(super) last_cells: [u64; N],
    pub(super) buckets: u32,
    /// How many buckets on the next cell along each axis is. For the last axis that is 1.
    pub(super) weights: [u32; N],
    /// How many buckets on from the first cell of each axis its last cell is.
    pub(super) spans: [u32; N],
}

impl<T: Float, const N: usize> Grid<T, N> {
    pub(super) fn new(points: usize, radius: T, lengths: [T; N]) -> Result<Self> {
        check(radius, lengths)?;
        let width = radius.to_f64() * SLACK;
        let cells = lengths.map(|length| {
            length.is_finite().then(|| ((length.to_f64() / width) as u64).clamp(1, FARTHEST.cast_unsigned()))
        });
        let (buckets, weights) = choose_buckets(cells, ((points / 2) as u32).max(FEWEST_BUCKETS));
        let last_cells = cells.map(|cells| cells.map_or(u64::MAX, |cells| cells - 1));
        let cells_per_unit =
            |axis: usize| cells[axis].map_or(1.0 / width, |cells| cells as f64 / lengths[axis].to_f64());
        let span =
            |axis: usize| (u128::from(last_cells[axis]) * u128::from(weights[axis]) % u128::from(buckets)) as u32;
        let (cells_per_unit, spans) = (std::array::from_fn(cells_per_unit), std::array::from_fn(span));
        Ok(Self { squared_radius: radius * radius, lengths, cells_per_unit, last_cells, buckets, weights, spans })
    }
}

fn check<T: Float, const N: usize>(radius: T, lengths: [T; N]) -> Result<()> {
    let square = (radius * radius).to_f64();
    let smallest = if size_of::<T>() == size_of::<f32>() { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let message = if !(1..=SPREADS.len()).contains(&N) {
        format!("a cell list takes points of 1, 2 or 3 dimensions, and these have {N}")
    } else if !(radius > T::ZERO && (smallest..=f64::MAX).contains(&square)) {
        format!("the radius is {radius:?}, and must be positive, with a square that neither overflows nor underflows")
    } else if !lengths.iter().all(|length| *length > radius + radius) {
        format!("the box has lengths {lengths:?}, and each must be over twice the radius of {radius:?}")
    } else {
        return Ok(());
    };
    Err(Error::argument(message))
}

/// The number of buckets, and each axis's weight. `cells` has the number of cells along each periodic axis.
fn choose_buckets<const N: usize>(cells: [Option<u64>; N], wanted: u32) -> (u32, [u32; N]) {
    let product = |cells: &[Option<u64>]| cells.iter().try_fold(1u64, |all, cells| all.checked_mul((*cells)?));
    if let Some(all) = product(&cells).filter(|all| *all <= u64::from(wanted)) {
        return (all as u32, std::array::from_fn(|axis| product(&cells[axis + 1..]).unwrap_or(1) as u32));
    }
    let weighted = |buckets: u32| {
        let weight = |axis: usize| SPREADS[N - 1].get(axis).map_or(1, |spread| (spread * f64::from(buckets)) as u32);
        (buckets, std::array::from_fn(weight))
    };
    (wanted..).map(weighted).find(|(buckets, weights)| keeps_apart(cells, *buckets, *weights)).expect("most numbers do")
}

/// Whether all the different cells of any one search have different buckets.
fn keeps_apart<const N: usize>(cells: [Option<u64>; N], buckets: u32, weights: [u32; N]) -> bool {
    // Each entry has how many buckets apart two cells are, and whether they are the same cell.
    let mut gaps = vec![(0, true)];
    for (cells, weight) in cells.into_iter().zip(weights) {
        let cells = cells.map_or(i128::MAX, i128::from);
        let across_the_box = [cells - 1, cells - 2].into_iter().filter(|_| cells < i128::MAX);
        let apart = [0, 1, 2].into_iter().chain(across_the_box).filter(|apart| (0..cells).contains(apart));
        let steps = Vec::from_iter(apart.flat_map(|apart| [apart, -apart]));
        let widen = |(gap, is_same): (i128, bool)| {
            steps.iter().map(move |step| (gap + step * i128::from(weight), is_same && *step == 0))
        };
        gaps = gaps.into_iter().flat_map(widen).collect();
    }
    gaps.into_iter().all(|(gap, is_same)| is_same || gap % i128::from(buckets) != 0)
}

#[helper]
impl<T: Float, const N: usize> Grid<T, N> {
    /// The same place, inside the box.
    pub(super) fn wrapped(&self, point: Vector<T, N>) -> Vector<T, N> {
        Vector(std::array::from_fn(|axis| {
            let (coordinate, length) = (point.0[axis], self.lengths[axis]);
            assert!(coordinate.is_finite(), "a point's coordinates must be finite");
            if length.is_finite() && (coordinate < T::ZERO || coordinate >= length) {
                let rest = coordinate % length;
                if rest < T::ZERO { rest + length } else { rest }
            } else {
                coordinate
            }
        }))
    }

    /// The cell of a point that is inside the box. Along an open axis, the first cell has the coordinate 1.
    pub(super) fn cell(&self, point: Vector<T, N>) -> [u64; N] {
        std::array::from_fn(|axis| {
            let whole = (point.0[axis].to_f64() * self.cells_per_unit[axis]).floor() as i64;
            let start = if self.lengths[axis].is_finite() { 0 } else { const { FARTHEST + 1 } };
            let coordinate = whole.clamp(const { -FARTHEST }, FARTHEST).wrapping_add(start);
            (coordinate as u64).min(self.last_cells[axis])
        })
    }

    pub(super) fn bucket(&self, cell: [u64; N]) -> u32 {
        let (buckets, mut sum) = (u64::from(self.buckets.max(1)), 0u64);
        for (coordinate, weight) in cell.into_iter().zip(self.weights) {
            sum = sum.wrapping_add((coordinate % buckets).wrapping_mul(u64::from(weight)));
        }
        (sum % buckets) as u32
    }
}

#[elementwise]
pub(super) fn bucket_of<T: Float, const N: usize>(point: Vector<T, N>, grid: Grid<T, N>) -> u32 {
    grid.bucket(grid.cell(grid.wrapped(point)))
}
