//! What is fused and what is stored.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

fn passes<T: kernelsmith::Value>(expr: &Expr<T>) -> Result<usize> {
    Ok(expr.explain()?.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_digit())).count())
}

#[test]
fn a_chain_is_one_pass() -> Result<()> {
    let device = device();
    let a = device.array([2], &[1.0, 2.0])?;
    let chain = (0..10).fold(Expr::new(&a), |chain, _| add_one::on(chain));
    assert_eq!((passes(&chain)?, read(chain)?), (1, vec![11.0, 12.0]));
    assert!(device.statistics().launches <= 1);
    Ok(())
}

#[test]
fn a_very_long_chain_runs_and_drops() -> Result<()> {
    let device = device();
    let a = device.array([1], &[0.0])?;
    assert_eq!((0..30_000).fold(Expr::new(&a), |chain, _| add_one::on(chain)).value()?, 30_000.0);
    assert!(device.statistics().compiles <= 2);
    Ok(())
}

#[test]
fn a_shared_subexpression_is_computed_once() -> Result<()> {
    let a = device().array([1], &[1.0])?;
    let doubled = (0..200).fold(Expr::new(&a), |x, _| add::on(x.clone(), x));
    assert!(doubled.cuda_source()?.len() < 40_000);
    assert_eq!(doubled.value()?, 2f64.powi(200));
    Ok(())
}

#[elementwise]
fn slow(x: f64) -> f64 {
    (0..50).fold(x, |x, _| x * 0.5 + 1.0)
}

#[test]
fn a_broadcast_operand_is_stored_only_if_it_is_costly() -> Result<()> {
    let device = device();
    let (row, table) = (device.array([2], &[2.0, 2.0])?, device.array([2, 2], &[1.0, 2.0, 3.0, 4.0])?);
    let (cheap, costly) = (add::on(&table, add_one::on(&row)), add::on(&table, slow::on(&row)));
    assert_eq!((passes(&cheap)?, read(cheap)?), (1, vec![4.0, 5.0, 6.0, 7.0]));
    assert_eq!((passes(&costly)?, read(costly)?), (2, vec![3.0, 4.0, 5.0, 6.0]));
    Ok(())
}

#[test]
fn several_results_share_a_pass() -> Result<()> {
    let a = device().array([2], &[1.0, 2.0])?;
    let once = add_one::on(&a);
    let both = Expr::new((&once, add_one::on(&once)));
    assert_eq!(passes(&both)?, 1);
    let (once, twice, again, same) = Expr::new((&once, both.unzip().1, &once, &a)).run()?;
    assert_eq!(
        [once.to_vec()?, twice.to_vec()?, again.to_vec()?, same.to_vec()?],
        [[2.0, 3.0], [3.0, 4.0], [2.0, 3.0], [1.0, 2.0]]
    );
    Ok(())
}

#[test]
fn patterns_feed_each_other() -> Result<()> {
    let a = device().array([2, 2], &[1.0, 2.0, 3.0, 4.0])?;
    let shifted = add::on(&a, total::on(&a).all());
    let waved = wave::on(shifted.window(Boundary::Constant(0.0)), &shifted);
    let result = total::on(squared_distance::on(waved, &a)).axis(0);
    result.check()?;
    // shifted = [[11, 12], [13, 14]], and waved = [[1.5, 0.5], [-0.5, -1.5]].
    assert_eq!(read(result)?, [2.5 + 14.5, 14.5 + 42.5]);
    Ok(())
}

#[elementwise]
fn reading(step: usize) -> f32 {
    step as f32
}

#[test]
fn explain_counts_the_launches_that_a_run_makes() -> Result<()> {
    let device = device();
    let (grid, edge, trace) = (device.zeros::<f32>([100, 130])?, Boundary::Constant(0.0), device.zeros::<f32>([10])?);
    let blocked = iterate(20, &grid, |u, _| wave::on(u.window(edge), 0.0));
    let record = |trace, step: Expr<'static, usize>| scatter(step.clone(), reading::on(step)).onto(trace);
    let owned = || Expr::from(trace.to_array().unwrap());
    let graphs = [
        iterate(3, blocked, |u, _| add::on(u.clone(), total::on(u).all())),
        // A scatter copies its target only while that is one of the initial arrays.
        iterate(10, owned(), record),
        iterate(1, owned(), record),
        iterate(10, (owned(), owned()), |(a, b), step| (b, record(a, step))).unzip().0,
        iterate(4, owned(), |outer, _| iterate(5, outer, record)),
    ];
    for graph in graphs {
        let (text, before) = (graph.explain()?, device.statistics().launches);
        graph.run()?;
        let stated =
            text.lines().find_map(|line| line.strip_prefix("launches: ")).map_or(0, |count| count.parse().unwrap());
        assert_eq!(stated, device.statistics().launches - before, "{text}");
    }
    Ok(())
}
