//! Arrays of length 0, and other values of no bytes, in every place where a value can stand.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_language::device;

type Nothing = [f32; 0];

#[helper]
fn horner<const N: usize>(x: f32, higher: [f32; N]) -> f32 {
    higher.iter().fold(1.0, |sum, coefficient| sum * x + coefficient.sqrt())
}

#[test]
fn empty_locals_and_constants_act_as_in_rust() {
    const NONE: [f64; 0] = [];
    const ROWS: [[u8; 0]; 3] = [[]; 3];
    const PAIRS: [(u8, Nothing); 2] = [(4, []), (5, [])];

    #[elementwise]
    #[allow(clippy::clone_on_copy, clippy::zero_repeat_side_effects, clippy::out_of_bounds_indexing)]
    fn kernel(case: u8) -> f32 {
        let (x, index) = (f32::from(case), usize::from(case));
        let mut none: Nothing = [];
        let mut pair: (f32, Nothing) = (x, []);
        let mut nested: [Nothing; 2] = [[], none];
        match case {
            0 => x + none.len() as f32 + horner(x, []) + horner(x, none.clone()),
            1 => {
                nested[index] = [x; 0];
                none = if x > 0.0 { nested[index] } else { [] };
                pair.1 = none;
                pair.0 + nested.iter().map(|row| horner(x, *row) + 2.0).sum::<f32>()
            }
            2 => NONE.iter().product::<f64>() as f32 + ROWS[index].len() as f32 + f32::from(PAIRS[index - 1].0),
            3 => f32::from(none == pair.1 && nested == [none; 2] && none.is_empty()),
            4 => {
                for item in none {
                    pair.0 += item.abs();
                }
                pair.0 + [(); 3].iter().map(|()| x).sum::<f32>()
            }
            5 => none[index].sqrt(),
            6 => {
                nested[0][index] = x;
                horner(x, nested[0])
            }
            _ => horner(x, nested[index]),
        }
    }
    assert_eq!(agree!(kernel, 0..8), 3);
}

#[test]
fn empty_arguments_take_no_room_from_their_neighbours() -> Result<()> {
    #[elementwise]
    fn polynomial<const N: usize>(x: f32, higher: [f32; N], _rows: [[u8; 0]; 20], offset: f32) -> f32 {
        x * horner(x, higher) + offset
    }
    let x = device().array([2], &[1.0, 2.0])?;
    assert_eq!(polynomial::on::<0>(&x, [], [[]; 20], 0.5).run()?.to_vec()?, [1.5, 2.5]);
    assert_eq!(polynomial::on::<1>(&x, [9.0], [[]; 20], 0.5).run()?.to_vec()?, [4.5, 10.5]);
    Ok(())
}

#[elementwise]
fn with_nothing(position: usize) -> (Nothing, f32) {
    ([], position as f32)
}

/// No `Array` can hold empty elements, but an expression can give them. The second holds each position along the first axis.
fn operands(shape: &[usize]) -> (Expr<'static, Nothing>, Expr<'static, f32>) {
    with_nothing::on(device().positions(shape, 0)).unzip()
}

#[test]
fn empty_results_pass_between_kernels() -> Result<()> {
    #[elementwise]
    fn triple(nothing: Nothing) -> [Nothing; 3] {
        [nothing; 3]
    }
    #[elementwise]
    fn consume(rows: [Nothing; 3], x: f32) -> f32 {
        horner(x, rows[1]) + x
    }
    let (nothing, x) = operands(&[3]);
    assert_eq!(consume::on(triple::on(nothing), x).run()?.to_vec()?, [1.0, 2.0, 3.0]);
    with_nothing::on(device().positions([40, 40], 0)).check()
}

#[test]
fn empty_members_are_reduced_and_scanned() -> Result<()> {
    #[reduction(identity = ([], 0.0))]
    fn total(a: (Nothing, f32), b: (Nothing, f32)) -> (Nothing, f32) {
        (b.0, a.1 + b.1)
    }
    let ones = || (operands(&[20_000]).0, 1.0);
    assert_eq!(total::on(ones()).all().unzip().1.value()?, 20_000.0);
    assert_eq!(total::on(ones()).exclusive_scan(0).unzip().1.run()?.to_vec()?[19_999], 19_999.0);
    Ok(())
}

#[test]
fn empty_values_are_read_through_windows_and_in_pairs() -> Result<()> {
    #[stencil]
    fn step(nothing: Window<Nothing, 2>, x: f32) -> f32 {
        x + horner(x, nothing[[-1, 0]])
    }
    #[pairwise(init = 0.0)]
    fn row_sum(sum: f32, nothing: Nothing, x: f32) -> f32 {
        sum + x * horner(x, nothing)
    }
    let (nothing, x) = operands(&[2, 3]);
    let stepped = step::on(nothing.clone().window(Boundary::Constant([])), x.clone());
    assert_eq!(stepped.run()?.to_vec()?, [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]);
    assert_eq!(row_sum::on(nothing, x).run()?.to_vec()?, [0.0, 3.0, 0.0, 3.0]);
    Ok(())
}
