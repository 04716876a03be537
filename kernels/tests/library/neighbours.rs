use kernelsmith::prelude::*;
use kernelsmith_kernels::neighbours::{CellList, Search, Slot, count};
use kernelsmith_kernels::random::{self, Key};
use kernelsmith_kernels::small::Vector;

use crate::{array, error, row, values};

const OPEN: f64 = f64::INFINITY;

/// It depends on the order of the indices.
#[helper]
fn digest(so_far: u64, index: usize) -> u64 {
    so_far.wrapping_mul(1_000_003).wrapping_add(index as u64 + 1)
}

#[derive(Clone, Copy, Debug, Element)]
struct Found<T, const N: usize> {
    digest: u64,
    offsets: Vector<T, N>,
    squares: f64,
}

#[gather]
fn survey<T: Float, const N: usize>(mut search: Search<T, N>, table: View<Slot<T, N>, 1>) -> Found<T, N> {
    let mut found = Found { digest: search.index() as u64, offsets: Vector::ZERO, squares: 0.0 };
    while let Some(mut group) = search.next_group(table) {
        while let Some(neighbour) = group.next(table) {
            found.digest = digest(found.digest, neighbour.index);
            found.offsets += neighbour.offset;
            found.squares += neighbour.squared_distance.to_f64();
        }
    }
    found
}

/// Coordinates are multiples of 1/64, so every offset is exact, and many distances equal the radius.
fn scattered<const N: usize>(count: usize, reach: [i32; N], seed: u64) -> Vec<[f64; N]> {
    let coordinate =
        |point: usize, axis: usize| random::integer(Key::new(seed), N * point + axis, -reach[axis], reach[axis]);
    (0..count).map(|point| std::array::from_fn(|axis| f64::from(coordinate(point, axis)) / 64.0)).collect()
}

/// Tries every point, and puts those that are near enough in the documented order.
fn by_all_pairs<const N: usize>(
    centre: [f64; N],
    points: &[[f64; N]],
    radius: f64,
    lengths: [f64; N],
) -> Vec<(usize, [f64; N])> {
    let least = radius * (1.0 + 1.0 / 1024.0);
    let widths = lengths.map(|length| if length == OPEN { least } else { length / (length / least).floor().max(1.0) });
    let nearest = |gap: f64, length: f64| if length == OPEN { gap } else { gap - length * (gap / length).round() };
    let offset = |point: &[f64; N]| std::array::from_fn(|axis| nearest(point[axis] - centre[axis], lengths[axis]));
    let mut near: Vec<(usize, [f64; N])> = points.iter().map(offset).enumerate().collect();
    near.retain(|(_, offset)| offset.iter().map(|gap| gap * gap).sum::<f64>() <= radius * radius);
    // A point on the side of a cell belongs to the cell after it, however the division rounds.
    let cell = |offset: [f64; N], axis: usize| ((centre[axis] + offset[axis]) / widths[axis] + 1e-9).floor() as i64;
    near.sort_by_key(|(_, offset)| std::array::from_fn::<_, N, _>(|axis| cell(*offset, axis)));
    near
}

#[track_caller]
fn check<T: Float, const N: usize>(points: &[[f64; N]], queries: Option<&[[f64; N]]>, radius: f64, lengths: [f64; N]) {
    let on_device = |points: &[[f64; N]]| row(&Vec::from_iter(points.iter().map(|point| Vector(point.map(T::of)))));
    let (stored, centres) = (on_device(points), on_device(queries.unwrap_or(points)));
    let cells = CellList::periodic(&stored, T::of(radius), lengths.map(T::of));
    let found =
        if queries.is_some() { cells.for_each_query(&centres, survey::on) } else { cells.for_each_point(survey::on) };
    let found = found.run().unwrap().to_vec().unwrap();
    assert_eq!(found.len(), centres.len());
    for (index, (found, centre)) in found.into_iter().zip(queries.unwrap_or(points)).enumerate() {
        let mut near = by_all_pairs(*centre, points, radius, lengths);
        near.retain(|(other, _)| queries.is_some() || *other != index);
        let offsets = near.iter().fold(Vector::ZERO, |sum, (_, offset)| sum + Vector(*offset));
        let squares: f64 = near.iter().map(|(_, offset)| Vector(*offset).length_squared()).sum();
        let expected = (near.iter().fold(index as u64, |all, (other, _)| digest(all, *other)), offsets.0, squares);
        let found = (found.digest, found.offsets.0.map(T::to_f64), found.squares);
        assert_eq!(found, expected, "around {centre:?}, within {radius} in {lengths:?}");
    }
}

#[test]
fn neighbours_in_a_plane_come_in_the_documented_order() {
    let points = scattered(500, [400, 300], 1);
    // The boxes have from one cell to more than there are buckets, and the points lie beyond most of them.
    for lengths in [[OPEN; 2], [7.0, 4.25], [1.5 + 1.0 / 1024.0, 2.0], [OPEN, 3.0], [2.5, OPEN], [193.0, 193.0]] {
        check::<f32, 2>(&points, None, 0.75, lengths);
    }
    check::<f32, 2>(&points, Some(&scattered(100, [600, 600], 2)), 0.75, [7.0, OPEN]);
}

#[test]
fn neighbours_in_space_come_in_the_documented_order() {
    let points = scattered(600, [200, 150, 250], 3);
    for lengths in [[OPEN; 3], [5.0, 2.25, 3.5], [4.0, OPEN, 1e6]] {
        check::<f64, 3>(&points, None, 1.0, lengths);
    }
}

#[test]
fn a_cell_holds_any_number_of_points_and_they_may_lie_anywhere() {
    let mut points = scattered(300, [3, 3], 4);
    points.extend([[1e30, 0.0], [1e30, 0.25], [-1e30, -1e20], [65_536.0, 0.0], [65_536.5, 0.0], [-0.0, 0.0]]);
    let stored = row(&Vec::from_iter(points.iter().map(|point| Vector(point.map(|coordinate| coordinate as f32)))));
    let counts = values(CellList::open(&stored, 0.5).for_each_point(count::on));
    assert_eq!(counts, [&[300; 300][..], &[1, 1, 0, 1, 1, 300]].concat());
    check::<f32, 2>(&points[..300], None, 1.0 / 32.0, [OPEN; 2]);
    check::<f32, 2>(&[], None, 1.0, [OPEN; 2]);
    check::<f32, 2>(&[], Some(&[[1.0, 2.0]]), 1.0, [3.0; 2]);
}

#[elementwise]
fn crowded_move_on(point: Vector<f32, 2>, neighbours: u32) -> Vector<f32, 2> {
    point + Vector([neighbours as f32, 0.0])
}

#[test]
fn a_list_is_made_again_at_each_step_of_a_loop() {
    let start = row(&[0.0, 0.5, 3.0].map(|x| Vector([x, 0.0f32])));
    let end = iterate(3, &start, |points, _| {
        crowded_move_on::on(points.clone(), CellList::open(points, 0.5).for_each_point(count::on))
    });
    // The first two travel together, until the second of them also meets the third.
    assert_eq!(values(end), [3.0, 4.5, 4.0].map(|x| Vector([x, 0.0])));
}

#[test]
fn bad_arguments_are_named() {
    let points = row(&[Vector([0.0f32, 0.0]), Vector([1.0, f32::NAN])]);
    let message = |cells: CellList<f32, 2>| error(cells.for_each_point(count::on));
    for radius in [0.0, -1.0, f32::NAN, f32::INFINITY, 1e30, 1e-30] {
        assert!(
            message(CellList::open(&points, radius))
                .starts_with(&format!("the radius is {radius:?}, and must be positive"))
        );
    }
    assert_eq!(
        message(CellList::periodic(&points, 1.0, [2.0, 9.0])),
        "the box has lengths [2.0, 9.0], and each must be over twice the radius of 1.0"
    );
    assert!(message(CellList::periodic(&points, 1.0, [f32::NAN, 9.0])).starts_with("the box has lengths [NaN, 9.0]"));
    assert!(message(CellList::open(&array([1, 1], &[Vector([0.0; 2])]), 1.0)).ends_with("was given shape [1, 1]"));
    let endless = points.slice_axis(0, ..1).unwrap().broadcast([1 << 32]).unwrap();
    assert!(message(CellList::open(&endless, 1.0)).starts_with("a cell list takes up to 2³¹ points"));
    let fault = message(CellList::open(&points, 1.0));
    assert!(fault.contains("must be finite") && fault.contains("[1]"), "{fault}");

    let (cells, weights) = (CellList::open(&points, 1.0), row(&[1u32, 2]));
    let misaligned = error(cells.for_each_point(|search, table| count::on(search, table) * &weights));
    assert!(misaligned.contains("pass other arrays as views"), "{misaligned}");
}
