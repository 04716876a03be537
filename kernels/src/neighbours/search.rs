//! The table of a cell list, and the search that a kernel makes in it.

use kernelsmith::prelude::*;

use super::grid::Grid;
use crate::small::Vector;

/// The most points that are tested at once. Each has a bit of a word.
const GROUP: u32 = u64::BITS;
/// No slot has this number.
const NOWHERE: u32 = u32::MAX;

/// One element of a cell list's table. A kernel takes the table as a `View<Slot<T, N>, 1>`, and passes it to its [`Search`].
#[derive(Clone, Copy, Debug, Element)]
#[repr(C, align(16))]
pub struct Slot<T, const N: usize> {
    point: Vector<T, N>,
    /// A point's index, or the number of the slot of a bucket's first point.
    number: u32,
}

/// A point within the radius of a search.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[non_exhaustive]
pub struct Neighbour<T, const N: usize> {
    /// Its place in the array of points.
    pub index: usize,
    /// The way to it from the centre of the search. In a periodic box, that is the way to its nearest image. The offsets
    /// between two points of a list are exactly each other's negatives.
    pub offset: Vector<T, N>,
    /// The offset's [`Vector::length_squared`], which is at most the square of the radius.
    pub squared_distance: T,
}

/// A search for the neighbours of one point.
///
/// They come in groups, so a kernel has two loops. The threads of a GPU then test distances together, and take the
/// neighbours that passed together. How the neighbours are cut into groups may change, but their order will not.
#[derive(Clone, Copy, Debug, Element)]
pub struct Search<T, const N: usize> {
    grid: Grid<T, N>,
    centre: Vector<T, N>,
    index: usize,
    /// The slot that is left out, and the centre's bucket.
    own: u32,
    home: u32,
    /// Along each axis, whether the centre's cell is the first of the box, and whether it is the last.
    is_first: [bool; N],
    is_last: [bool; N],
    /// How many of the cells around the centre have been entered.
    entered: u32,
    /// The slots of those cells that have not been tested yet.
    next: u32,
    end: u32,
    image: Image<T, N>,
}

/// How the points of a cell are seen from a centre. Across the side of a box, the one that is near the far side is moved
/// back by the box's length. That is exact, which adding the length would not be.
#[derive(Clone, Copy, Debug, Element)]
struct Image<T, const N: usize> {
    shift: Vector<T, N>,
    centre: Vector<T, N>,
}

/// Some of the neighbours that a [`Search`] has found. There may be none.
#[derive(Clone, Copy, Debug, Element)]
pub struct Group<T, const N: usize> {
    image: Image<T, N>,
    first: u32,
    /// A bit for each slot from the first on, which is set if that holds a neighbour that has not been taken.
    members: u64,
}

#[helper]
impl<T: Float, const N: usize> Image<T, N> {
    fn offset_of(&self, point: Vector<T, N>) -> Vector<T, N> {
        (point - self.shift) - self.centre
    }
}

#[helper]
impl<T: Float, const N: usize> Group<T, N> {
    /// Takes the next neighbour.
    pub fn next(&mut self, table: View<Slot<T, N>, 1>) -> Option<Neighbour<T, N>> {
        if self.members == 0 {
            return None;
        }
        let slot = table[self.first.wrapping_add(self.members.trailing_zeros()) as usize];
        self.members &= self.members.wrapping_sub(1);
        let offset = self.image.offset_of(slot.point);
        Some(Neighbour { index: slot.number as usize, offset, squared_distance: offset.length_squared() })
    }

    pub(super) fn remaining(&self) -> u32 {
        self.members.count_ones()
    }
}

#[helper]
impl<T: Float, const N: usize> Search<T, N> {
    /// The index of the point that it is centred on. For a query, that is its place in row-major order.
    #[must_use]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Finds some more neighbours. It gives `None` once all have been found.
    pub fn next_group(&mut self, table: View<Slot<T, N>, 1>) -> Option<Group<T, N>> {
        if self.next >= self.end {
            if self.entered >= const { 3u32.pow(N as u32) } {
                return None;
            }
            self.enter(table);
        }
        let (first, image, squared_radius) = (self.next, self.image, self.grid.squared_radius);
        let (count, mut members) = (self.end.wrapping_sub(first).min(GROUP), 0u64);
        for place in (0..count).rev() {
            let offset = image.offset_of(table[(first as usize).wrapping_add(place as usize)].point);
            members = members.wrapping_add(members) | u64::from(offset.length_squared() <= squared_radius);
        }
        let own = self.own.wrapping_sub(first);
        if own < count {
            members &= !1u64.wrapping_shl(own);
        }
        self.next = first.wrapping_add(count);
        Some(Group { image, first, members })
    }

    /// Moves on to the next cell, or to the next three if their points follow each other in the table.
    fn enter(&mut self, table: View<Slot<T, N>, 1>) {
        let (grid, mut bucket, mut rest) = (self.grid, self.home, self.entered);
        let (mut shift, mut centre, mut is_inside) = ([T::ZERO; N], self.centre.0, true);
        for axis in (0..N).rev() {
            let (is_before, is_after) = (rest % 3 == 0, rest % 3 == 2);
            let (leaves_first, leaves_last) = (is_before & self.is_first[axis], is_after & self.is_last[axis]);
            let step = if leaves_first | leaves_last { grid.spans[axis] } else { grid.weights[axis] };
            let forward = if is_after != (leaves_first | leaves_last) { step } else { grid.buckets.wrapping_sub(step) };
            let moved = bucket.wrapping_add(if is_before | is_after { forward } else { 0 });
            bucket = if moved >= grid.buckets { moved.wrapping_sub(grid.buckets) } else { moved };
            shift[axis] = if leaves_first { grid.lengths[axis] } else { T::ZERO };
            centre[axis] -= if leaves_last { grid.lengths[axis] } else { T::ZERO };
            is_inside &= axis.wrapping_add(1) < N || is_before & !self.is_first[axis] & !self.is_last[axis];
            rest /= 3;
        }
        let cells = if is_inside & (bucket.wrapping_add(3) <= grid.buckets) { 3 } else { 1 };
        (self.next, self.end) = (table[bucket as usize].number, table[bucket.wrapping_add(cells) as usize].number);
        self.entered = self.entered.wrapping_add(cells);
        self.image = Image { shift: Vector(shift), centre: Vector(centre) };
    }
}

/// `centre` is inside the box.
#[helper]
fn start<T: Float, const N: usize>(centre: Vector<T, N>, index: usize, own: u32, grid: Grid<T, N>) -> Search<T, N> {
    let cell = grid.cell(centre);
    let is_first = std::array::from_fn(|axis| cell[axis] == 0);
    let is_last = std::array::from_fn(|axis| cell[axis] == grid.last_cells[axis]);
    let (home, image) = (grid.bucket(cell), Image { shift: centre, centre });
    Search { grid, centre, index, own, home, is_first, is_last, entered: 0, next: 0, end: 0, image }
}

#[elementwise]
pub(super) fn around_slot<T: Float, const N: usize>(slot: Slot<T, N>, number: usize, grid: Grid<T, N>) -> Search<T, N> {
    start(slot.point, slot.number as usize, number as u32, grid)
}

#[elementwise]
pub(super) fn around_query<T: Float, const N: usize>(
    query: Vector<T, N>,
    index: usize,
    grid: Grid<T, N>,
) -> Search<T, N> {
    start(grid.wrapped(query), index, NOWHERE, grid)
}

/// `buckets` has the bucket of each point in rising order, and `order` has those points' indices.
#[gather]
pub(super) fn slot<T: Float, const N: usize>(
    number: usize,
    grid: Grid<T, N>,
    buckets: View<u32, 1>,
    order: View<usize, 1>,
    points: View<Vector<T, N>, 1>,
) -> Slot<T, N> {
    let first_point = (grid.buckets as usize).wrapping_add(1);
    if number >= first_point {
        let index = order[number.wrapping_sub(first_point)];
        return Slot { point: grid.wrapped(points[index]), number: index as u32 };
    }
    let (mut low, mut high) = (0, buckets.len());
    while low < high {
        let middle = usize::midpoint(low, high);
        (low, high) = if (buckets[middle] as usize) < number { (middle.wrapping_add(1), high) } else { (low, middle) };
    }
    Slot { point: Vector([T::ZERO; N]), number: first_point.wrapping_add(low) as u32 }
}

/// Picks a point's result out of those that are in the table's order. The indices within a bucket rise.
#[gather]
pub(super) fn result_of<T: Float, const N: usize, R: Element>(
    point: Vector<T, N>,
    index: usize,
    grid: Grid<T, N>,
    table: View<Slot<T, N>, 1>,
    results: View<R, 2>,
) -> R {
    let bucket = grid.bucket(grid.cell(grid.wrapped(point))) as usize;
    let (mut low, mut high) = (table[bucket].number as usize, table[bucket.wrapping_add(1)].number as usize);
    while low < high {
        let middle = usize::midpoint(low, high);
        (low, high) =
            if (table[middle].number as usize) < index { (middle.wrapping_add(1), high) } else { (low, middle) };
    }
    results[[low.wrapping_sub(grid.buckets as usize).wrapping_sub(1), 0]]
}
