//! Stencils, against arrays that are padded first, one axis at a time, as `numpy.pad` does it.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

type Sides = (Boundary<i32>, Boundary<i32>);

const KINDS: [Boundary<i32>; 5] =
    [Boundary::Constant(-7), Boundary::Clamp, Boundary::Wrap, Boundary::ReflectHalf, Boundary::ReflectWhole];

/// Walks out from an end one cell at a time, turning or jumping as the boundary says.
fn walk(
    boundary: Boundary<i32>,
    length: isize,
    mut at: isize,
    mut direction: isize,
    steps: isize,
) -> std::result::Result<usize, i32> {
    for _ in 0..steps {
        match boundary {
            _ if (0..length).contains(&(at + direction)) => at += direction,
            Boundary::Constant(value) => return Err(value),
            Boundary::Wrap => at = length - 1 - at,
            Boundary::ReflectHalf => direction = -direction,
            Boundary::ReflectWhole if length > 1 => (direction, at) = (-direction, at - direction),
            _ => {}
        }
    }
    Ok(at as usize)
}

fn padded(values: &[i32], shape: &[usize], sides: &[Sides], at: &[isize]) -> i32 {
    let mut inside = vec![0; shape.len()];
    for axis in (0..shape.len()).rev() {
        let (length, index) = (shape[axis] as isize, at[axis]);
        let found = match index {
            ..0 => walk(sides[axis].0, length, 0, -1, -index),
            _ if index >= length => walk(sides[axis].1, length, length - 1, 1, index - length + 1),
            _ => Ok(index as usize),
        };
        match found {
            Ok(index) => inside[axis] = index,
            Err(constant) => return constant,
        }
    }
    values[flat(&inside, shape)]
}

/// What the `weigh` kernels compute: each neighbour in turn, with a weight of its own.
fn expected(values: &[i32], shape: &[usize], sides: &[Sides], radius: &[usize]) -> Vec<i32> {
    let offsets = coordinates(&radius.iter().map(|radius| 2 * radius + 1).collect::<Vec<_>>());
    let cell = |at: &Vec<usize>| {
        offsets.iter().fold(0, |sum, offset| {
            let place: Vec<_> =
                (0..at.len()).map(|axis| (at[axis] + offset[axis]) as isize - radius[axis] as isize).collect();
            weigh(sum, padded(values, shape, sides, &place))
        })
    };
    coordinates(shape).iter().map(cell).collect()
}

#[helper]
fn weigh(sum: i32, value: i32) -> i32 {
    sum.wrapping_mul(31).wrapping_add(value)
}

#[stencil]
fn weigh_line<const R: isize>(u: Window<i32, 1>) -> i32 {
    (-R..=R).fold(0, |sum, dx| weigh(sum, u[[dx]]))
}

#[stencil]
fn weigh_plane(u: Window<i32, 2>) -> i32 {
    let mut sum = 0;
    for dy in -1..=1 {
        for dx in -2..3 {
            sum = weigh(sum, u[[dy, dx]]);
        }
    }
    sum
}

#[stencil]
fn weigh_cube(u: Window<i32, 3>) -> i32 {
    (0..27).fold(0, |sum, n| weigh(sum, u[[n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1]]))
}

/// Every kind on every side of every axis, in changing company.
fn mixtures<const N: usize>() -> impl Iterator<Item = [Sides; N]> {
    let side = |turn: usize, place: usize| match KINDS[(turn + turn / 5 * place) % 5] {
        Boundary::Constant(value) => Boundary::Constant(value - place as i32),
        other => other,
    };
    (0..10).map(move |turn| std::array::from_fn(|axis| (side(turn, 2 * axis), side(turn, 2 * axis + 1))))
}

fn assert_boundaries<const N: usize>(
    shapes: &[[usize; N]],
    radius: [usize; N],
    kernel: fn(&Array<i32>, [Sides; N]) -> Expr<i32>,
) -> Result<()> {
    let device = device();
    for shape in shapes {
        let values = integers(shape.iter().product(), 0..1000, 1);
        let array = device.array(shape, &values)?;
        for sides in mixtures::<N>().step_by(if values.len() > 2000 { 3 } else { 1 }) {
            assert_same(&read(kernel(&array, sides))?, &expected(&values, shape, &sides, &radius), (shape, sides));
        }
    }
    Ok(())
}

#[test]
fn lines_follow_every_boundary() -> Result<()> {
    assert_boundaries(&[[0], [1], [2], [3], [17], [2048], [4500]], [4], |u, sides| weigh_line::on::<4>(u.window(sides)))
}

#[test]
fn planes_follow_every_boundary() -> Result<()> {
    assert_boundaries(&[[1, 1], [1, 9], [7, 1], [2, 3], [4, 0], [70, 135]], [1, 2], |u, sides| {
        weigh_plane::on(u.window(sides))
    })
}

#[test]
fn cubes_follow_every_boundary() -> Result<()> {
    assert_boundaries(&[[1, 1, 1], [2, 1, 3], [9, 10, 35], [35, 3, 2]], [1, 1, 1], |u, sides| {
        weigh_cube::on(u.window(sides))
    })
}

#[stencil]
fn corners<const R: isize>(u: Window<i32, 3>, own: i32) -> i32 {
    weigh(weigh(weigh(own, u[[-R, 1, -R]]), u[[R, -R, 1]]), u[[0, R, R]])
}

#[test]
fn cubes_of_several_tiles_are_right_at_any_radius() -> Result<()> {
    let (device, shape) = (device(), [19, 67, 131]);
    let array = device.array(shape, &integers(shape.iter().product(), 0..1000, 5))?;
    let sides = mixtures::<3>().nth(7).unwrap();
    corners::on::<2>(array.window(sides), &array).check()?;
    let slab = array.slice_axis(0, ..3)?;
    corners::on::<40>(slab.window(sides), &slab).check()
}

#[stencil]
fn sum_line<const R: isize>(u: Window<i32, 1>) -> i32 {
    (-R..=R).map(|dx| u[[dx]]).sum()
}

#[test]
fn short_axes_match_numpy_pad() -> Result<()> {
    let device = device();
    let (three, one) = (device.array([3], &[1, 2, 3])?, device.array([1], &[5])?);
    let cases = [
        (Boundary::Constant(0), [6, 6, 6]),
        (Boundary::Clamp, [16, 18, 20]),
        (Boundary::ReflectHalf, [20, 18, 16]),
        (Boundary::ReflectWhole, [17, 18, 19]),
        (Boundary::Wrap, [18, 18, 18]),
    ];
    for (boundary, sums) in cases {
        assert_eq!(read(sum_line::on::<4>(three.window(boundary)))?, sums, "{boundary:?}");
    }
    assert_eq!(read(sum_line::on::<1>(one.window(Boundary::ReflectWhole)))?, [15]);
    Ok(())
}

#[stencil]
fn ends<const R: isize>(u: Window<i32, 1>) -> i32 {
    weigh(u[[-R]], u[[R]])
}

#[test]
fn any_radius_runs_whatever_shared_memory_it_needs() -> Result<()> {
    let (values, sides) = (integers(2500, 0..1000, 2), [(Boundary::Wrap, Boundary::ReflectHalf)]);
    let array = device().array([2500], &values)?;
    // A tile of exactly 48 KiB, one just over, one near the card's limit, and one past it.
    let runs = [
        (5120, ends::on::<5120>(array.window(sides))),
        (5121, ends::on::<5121>(array.window(sides))),
        (27_000, ends::on::<27_000>(array.window(sides))),
        (32_768, ends::on::<32_768>(array.window(sides))),
    ];
    for (radius, expr) in runs {
        let found = read(expr)?;
        for at in [0, 1, 1250, 2499] {
            let [low, high] = [at - radius, at + radius].map(|at| padded(&values, &[2500], &sides, &[at]));
            assert_eq!(found[at as usize], weigh(low, high), "radius {radius} at {at}");
        }
    }
    assert!(ends::on::<32_769>(array.window(sides)).run().unwrap_err().to_string().contains("the limit is 32768"));
    Ok(())
}

#[stencil(radius = 2)]
fn blend(a: Window<i32, 2>, shift: isize, b: Window<u8, 2>, table: View<i32, 1>) -> (i32, usize) {
    let [row, column] = a.position();
    (a[[shift, 0]] + table[[b[[0, 1]] as usize]], row * a.shape()[1] + column)
}

#[test]
fn several_windows_mix_with_values_views_and_positions() -> Result<()> {
    let (device, shape) = (device(), [40, 67]);
    let (a, b) = (integers(2680, 0..1000, 3), integers(2680, 0..4, 4));
    let shifts: Vec<_> = (0..67).map(|column| column % 5 - 2).collect();
    let (transposed, bytes) = (
        device.array(shape, &a)?.t().to_array()?,
        device.array(shape, &b.iter().map(|b| *b as u8).collect::<Vec<_>>())?,
    );
    let (by, table) = (device.array([67], &shifts)?, device.array([4], &[0, 10_000, 20_000, 30_000])?);
    let edges = [Boundary::Clamp, Boundary::Wrap];
    let (sums, places) = blend::on(transposed.t().window(Boundary::Wrap), &by, bytes.window(edges), &table).run()?;
    let cell = |at: &Vec<usize>| {
        a[(at[0] + 40).strict_add_signed(shifts[at[1]]) % 40 * 67 + at[1]] + 10_000 * b[at[0] * 67 + (at[1] + 1) % 67]
    };
    assert_same(&sums.to_vec()?, &coordinates(&shape).iter().map(cell).collect::<Vec<_>>(), "sums");
    assert_same(&places.to_vec()?, &(0..2680).collect::<Vec<_>>(), "places");
    Ok(())
}

#[test]
fn a_stencil_updates_its_value_parameter() -> Result<()> {
    let device = device();
    let (u, mut previous) = (device.array([1, 3], &[2.0, 4.0, 8.0])?, device.array([1, 3], &[1.0; 3])?);
    wave::update(u.window(Boundary::Constant(0.0)), &mut previous)?;
    assert_eq!(previous.to_vec()?, [1.0, 4.0, 1.0]);
    Ok(())
}

#[stencil]
fn above(u: Window<u8, 2>) -> u8 {
    u[[-1, 0]]
}

#[test]
fn a_grid_of_more_than_65535_tiles_reaches_its_last_row() -> Result<()> {
    let height = 32 * 65_536 + 5;
    let column = device().array([height, 1], &(0..height).map(|row| (row % 251) as u8).collect::<Vec<_>>())?;
    let shifted = above::on(column.window(Boundary::Clamp)).run()?;
    assert_eq!(shifted.slice_axis(0, height - 1..)?.to_vec()?, [((height - 2) % 251) as u8]);
    Ok(())
}

#[test]
fn windows_of_the_wrong_shape_are_refused() -> Result<()> {
    let device = device();
    let (line, plane, taller) = (device.zeros::<f32>([4])?, device.zeros([1, 4])?, device.zeros([3, 4])?);
    let message = |expr: Expr<f32>| expr.run().unwrap_err().to_string();
    assert_eq!(
        message(wave::on(line.window(Boundary::Clamp), 0.0)),
        "`u` of `wave` takes rank 2, and was given shape [4]"
    );
    assert!(message(wave::on(plane.window(Boundary::Clamp), &taller)).contains("cannot be broadcast to [3, 4]"));
    assert!(message(wave::on(plane.window([Boundary::Clamp]), 0.0)).contains("boundaries for 1 axes"));
    Ok(())
}

#[stencil(radius = 9)]
fn weigh_within(u: Window<i32, 2>) -> i32 {
    let ([height, width], mut sum) = (u.radius(), 0);
    for dy in -(height as isize)..=height as isize {
        for dx in -(width as isize)..=width as isize {
            sum = weigh(sum, u[[dy, dx]]);
        }
    }
    sum
}

#[test]
fn a_call_can_narrow_a_stated_radius() -> Result<()> {
    let (shape, sides) = ([11, 70], [(Boundary::Wrap, Boundary::Constant(3)); 2]);
    let values = integers(770, 0..1000, 2);
    let array = device().array(shape, &values)?;
    for radius in [[0, 2], [3, 1]] {
        let found = read(weigh_within::on(array.window(sides).within(radius)))?;
        assert_same(&found, &expected(&values, &shape, &sides, &radius), radius);
    }
    assert_same(&read(weigh_within::on(array.window(sides)))?, &expected(&values, &shape, &sides, &[9, 9]), "all");
    Ok(())
}

#[stencil(radius = 4)]
fn look_ahead(u: Window<i32, 1>, distance: isize) -> i32 {
    u[[distance]]
}

#[test]
fn a_narrowed_radius_is_held_to() -> Result<()> {
    let array = device().array([3], &[5, 6, 7])?;
    let window = |radius: &[usize]| array.window(Boundary::Wrap).within(radius);
    assert_eq!(read(look_ahead::on(window(&[1]), 1))?, [6, 7, 5]);
    assert_eq!(fault_of(look_ahead::on(window(&[1]), 2)).position, [0]);
    let message = |expr: Expr<i32>| read(expr).unwrap_err().to_string();
    assert_eq!(
        message(look_ahead::on(window(&[5]), 1)),
        "cannot run `look_ahead`: `within` was given 5, and it states a radius of 4"
    );
    assert_eq!(message(look_ahead::on(window(&[1, 1]), 1)), "the radius [1, 1] does not fit shape [3]");
    assert_eq!(
        message(weigh_line::on::<2>(window(&[1]))),
        "cannot run `weigh_line`: it states no radius for `within` to narrow"
    );
    Ok(())
}

#[stencil]
fn mark(u: Window<i32, 2>, source: [usize; 2]) -> i32 {
    let at = u.position();
    let marks = i32::from(u.position() == [1, 40]) + 2 * i32::from(source == at) + 4 * i32::from(at != [0, 0]);
    // This is another variable, which is no position.
    let at = u[[0, 0]];
    marks + 8 * i32::from(at == 7)
}

#[test]
fn a_position_is_equal_only_to_its_own_cell() -> Result<()> {
    let sevens = device().full([3, 70], 7)?;
    let mut expected = [12; 210];
    (expected[0], expected[70 + 40], expected[2 * 70 + 69]) = (8, 13, 14);
    assert_same(&read(mark::on(sevens.window(Boundary::Clamp), [2, 69]))?, &expected, "marks");
    Ok(())
}
