//! Runs of passes that work row by row. The arrays are too large for any second-level cache.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[elementwise]
fn centred(x: f32, total: f32, row: usize) -> f32 {
    x - total / 64.0 + (row % 7) as f32
}

fn normalised<'a>(x: Expr<'a, f32>, axis: usize) -> Result<Expr<'a, f32>> {
    let rows = x.device()?.positions(x.shape()?, 0);
    let centred = centred::on(x.clone(), total::on(x).keep_axis(axis), rows);
    Ok(add::on(centred.clone(), total::on(squared_error::on(centred, 1.0)).scan(axis)))
}

#[test]
fn a_chain_gives_the_bits_of_its_passes() -> Result<()> {
    // A GPU's chains do not depend on the size, and the simulator is slow.
    let scale = if device().is_cuda() { 1 } else { 40 };
    for (shape, axis) in [(vec![101 * scale, 70], 1), (vec![3, 37 * scale, 9, 7], 2)] {
        let x = device().array(&shape[..], &noise::<f32>(shape.iter().product(), 1))?;
        let result = normalised(Expr::new(&x), axis)?;
        assert!(device().is_cuda() || result.explain()?.contains("a chain of 4 passes"), "{}", result.explain()?);
        assert_same(&read(result.clone())?, &result.reference()?.to_vec()?, shape);
    }
    Ok(())
}

#[test]
fn a_chain_stores_what_is_read_after_it() -> Result<()> {
    let rows = if device().is_cuda() { 50 } else { 3001 };
    let x = device().array([rows, 100], &noise::<f32>(rows * 100, 2))?;
    let looped = iterate(2, &x, |x, _| {
        let totals = total::on(x.clone()).keep_axis(1);
        // The sum of all the totals needs every row, so it ends the chain.
        add::on(total::on(add::on(x, totals.clone())).scan(1), total::on(totals).all())
    });
    assert_same(&read(looped.clone())?, &looped.reference()?.to_vec()?, "a loop");
    Ok(())
}

#[test]
fn a_total_that_is_broadcast_across_rows_is_not_chained() -> Result<()> {
    let side = if device().is_cuda() { 60 } else { 600 };
    let x = device().array([side, side], &noise::<f32>(side * side, 3))?;
    let crossed = add::on(&x, total::on(&x).axis(1));
    assert!(!crossed.explain()?.contains("chain"));
    assert_same(&read(crossed.clone())?, &crossed.reference()?.to_vec()?, "a square");
    Ok(())
}
