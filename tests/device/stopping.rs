//! Loops that stop on a test, against plain loops on the host.

use kernelsmith::prelude::*;
use kernelsmith::{FaultKind, Loop, Result, Segments};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::blocking::{field, mix};
use crate::support::*;

#[stencil]
fn spread(u: Window<u32, 1>, older: u32, step: usize) -> u32 {
    mix(mix(u[[-1]], u[[1]]), older ^ step as u32)
}

#[reduction(identity = 0)]
fn parity(a: u32, b: u32) -> u32 {
    a ^ b
}

#[elementwise]
fn is_multiple(value: u32, of: u32) -> bool {
    (value >> 4).is_multiple_of(of)
}

#[elementwise]
fn has_reached(step: usize, last: usize) -> bool {
    step >= last
}

fn parity_of(values: &[u32]) -> u32 {
    values.iter().fold(0, |a, b| a ^ b)
}

fn spread_by_hand(u: &[u32], older: &[u32], step: usize) -> Vec<u32> {
    let at = |index: usize| u[index % u.len()];
    (0..u.len()).map(|i| mix(mix(at(i + u.len() - 1), at(i + 1)), older[i] ^ step as u32)).collect()
}

/// The state has three parts that rotate and one that never changes, so it ends in many different places.
#[test]
fn it_stops_where_a_plain_loop_does_and_leaves_later_rows_blank() -> Result<()> {
    let (device, mut random, mut endings) = (device(), StdRng::seed_from_u64(7), [0; 3]);
    for case in 0..60 {
        let (length, every) = (random.random_range(1..40), random.random_range(1..5));
        let (limit, rarity) = ([0, 1, 2, 5, 30, 150][case % 6], [1, 4, 40, u32::MAX][random.random_range(0..4)]);
        let arrays =
            (0..4).map(|part| field(&device, &[length], 4 * case as u64 + part)).collect::<Result<Vec<_>>>()?;
        let mut expected = arrays.iter().map(Array::to_vec).collect::<Result<Vec<_>>>()?;
        let (mut steps, mut rows, mut numbers) = (0, Vec::new(), Vec::new());
        while steps < limit && !is_multiple(parity_of(&expected[0]), rarity) {
            expected[2] = spread_by_hand(&expected[0], &expected[2], steps);
            expected[..3].rotate_right(1);
            steps += 1;
            if steps % every == 0 {
                rows.extend(&expected[1]);
                numbers.push(steps - 1);
            }
        }
        rows.resize(limit / every * length, 77);
        numbers.resize(limit / every, usize::MAX);
        endings[if steps == limit { 0 } else { 1 + steps.min(1) }] += 1;

        let start = (&arrays[0], &arrays[1], &arrays[2], &arrays[3]);
        let looped = Loop::new(limit, start, |(a, b, c, fixed), step| {
            (spread::on(a.window(Boundary::Wrap), c, step), a, b, fixed)
        })
        .record_until(
            every,
            (77, usize::MAX),
            |(_, b, ..), step| (b, step),
            |(a, ..), _| is_multiple::on(parity::on(a).all(), rarity),
        );
        for (state, traces, count) in [looped.reference()?, looped.run()?] {
            let found = [state.0, state.1, state.2, state.3].map(|part| part.to_vec().unwrap());
            assert_eq!((count.to_vec()?, &found[..]), (vec![steps], &expected[..]), "case {case}");
            assert_eq!(traces.0.shape(), [limit / every, length]);
            assert_eq!((&traces.0.to_vec()?, &traces.1.to_vec()?), (&rows, &numbers), "case {case}");
        }
    }
    assert!(endings.iter().all(|cases| *cases >= 5), "at the limit, at once and on the way: {endings:?}");
    Ok(())
}

#[test]
fn a_flag_in_the_state_or_a_plain_value_may_be_the_test() -> Result<()> {
    let device = device();
    let (start, is_done) = (device.array([2], &[1u32, 2])?, device.full([1, 1], false)?);
    let doubling = || Loop::new(9, (&start, &is_done), |(x, _), step| (x * 2, has_reached::on(step, 3)));
    let found = |looped: Expr<((u32, bool), usize)>| {
        let ((end, _), steps) = looped.run()?;
        Result::<_>::Ok((end.to_vec()?, steps.to_vec()?[0]))
    };
    assert_eq!(found(doubling().until(|(_, is_done), _| is_done))?, (vec![16, 32], 4));
    assert_eq!(found(doubling().until(|_, _| true))?, (vec![1, 2], 0));
    assert_eq!(found(doubling().until(|_, _| &is_done))?, (vec![512, 1024], 9));

    let (mut table, mut flag, mut steps) = (device.zeros([2, 2])?, device.zeros([1, 1])?, device.zeros([])?);
    doubling().until(|(_, is_done), _| is_done).run_into(((table.index_axis_mut(1, 1)?, &mut flag), &mut steps))?;
    assert_eq!((table.to_vec()?, steps.to_vec()?), (vec![0, 16, 0, 32], vec![4]));
    Ok(())
}

#[elementwise]
fn count_down(value: u32) -> u32 {
    assert!(value > 0);
    value - 1
}

#[elementwise]
fn is_below(value: u32, bound: u32, lowest_tested: u32) -> bool {
    assert!(value >= lowest_tested);
    value < bound
}

#[test]
fn only_what_a_plain_loop_would_reach_can_fail() -> Result<()> {
    let start = device().full([], 6u32)?;
    let counted = |limit, bound, lowest_tested| {
        Loop::new(limit, &start, |x, _| count_down::on(x)).until(|x, _| is_below::on(x, bound, lowest_tested)).unzip().1
    };
    assert_eq!(counted(usize::MAX, 1, 0).value()?, 6, "the next step would fail");
    assert_eq!(counted(4, 0, 3).value()?, 4, "the state at the limit would fail the test");
    start.device().synchronize()?;

    let in_step = fault_of(counted(usize::MAX, 0, 0));
    assert_eq!((in_step.kernel, in_step.step), ("count_down", Some(6)));
    let in_test = fault_of(counted(usize::MAX, 0, 3));
    assert_eq!((in_test.kernel, in_test.step), ("is_below", Some(4)));
    assert!(matches!(in_test.kind, FaultKind::Assertion { .. }));
    Ok(())
}

#[test]
fn an_endless_loop_ends_if_its_input_has_failed() -> Result<()> {
    let zero = device().full([], 0u32)?;
    let outcome = count_down::on(&zero).run().and_then(|failed| {
        Loop::new(usize::MAX, &failed, |x, _| x).until(|_, step| has_reached::on(step, usize::MAX)).value()
    });
    assert!(outcome.unwrap_err().to_string().contains("count_down"));
    Ok(())
}

#[elementwise]
fn collatz(n: u64) -> u64 {
    if n.is_multiple_of(2) { n / 2 } else { n.wrapping_mul(3).wrapping_add(1) }
}

#[elementwise]
fn is_at_most(n: u64, bound: u64) -> bool {
    n <= bound
}

fn collatz_steps<'a>(n: Expr<'a, u64>) -> Expr<'a, usize> {
    Loop::new(1000, n, |n, _| collatz::on(n)).until(|n, _| is_at_most::on(n, 1)).unzip().1
}

#[test]
fn loops_with_tests_nest_in_steps_tests_and_records() -> Result<()> {
    // These are the published numbers of steps for 1 to 10 (OEIS A006577).
    const STEPS: [usize; 10] = [0, 1, 7, 2, 5, 8, 16, 3, 19, 6];
    let device = device();
    let (one, zero) = (device.full([], 1u64)?, device.full([], 0usize)?);
    let sum = iterate(10, (&one, &zero), |(n, sum), _| (n.clone() + 1, sum + collatz_steps(n)));
    assert_eq!(sum.value()?, (11, STEPS.iter().sum()));

    let search =
        Loop::new(12, (&one, &zero), |(n, sum), _| (iterate(1, n.clone(), |n, _| n + 1), sum + collatz_steps(n)))
            .record_until(1, 99, |(n, _), _| collatz_steps(n), |(n, _), _| has_reached::on(collatz_steps(n), 17));
    search.check()?;
    let ((n, sum), trace, steps) = search.run()?;
    assert_eq!((n.to_vec()?, sum.to_vec()?, steps.to_vec()?), (vec![9], vec![STEPS[..8].iter().sum()], vec![8]));
    assert_eq!(trace.to_vec()?, [&STEPS[1..9], &[99; 4]].concat());
    Ok(())
}

#[test]
fn a_step_that_is_not_taken_may_be_endless() -> Result<()> {
    let start = device().full([], 5u64)?;
    let endless = Loop::new(3, &start, |n, _| iterate(usize::MAX, n, |n, _| collatz::on(n)));
    assert_eq!(endless.until(|n, _| is_at_most::on(n, 5)).value()?, (5, 0));
    Ok(())
}

#[pairwise(init = 0)]
fn overlap(acc: u32, x: u32, y: u32) -> u32 {
    mix(acc, x & y)
}

#[gather]
fn row_of(index: u32, table: View<u32, 2>) -> View<u32, 1> {
    table.at([index as usize % table.shape()[0]])
}

#[reduction(identity = 0)]
fn latest(a: u32, b: u32) -> u32 {
    mix(a, b)
}

/// A table, and a tally that is updated in place.
type Busy<'a> = (Expr<'a, u32>, Expr<'a, u32>);

fn every_pattern<'a>((table, tally): Busy<'a>, step: Expr<'a, usize>) -> Busy<'a> {
    let table = spread::on(table.window(Boundary::Clamp), table.t(), step);
    let table = table.clone() ^ parity::on(table).keep_axis(1);
    let (largest, places) = overlap::on(table.clone(), table.clone()).top_k(1, 1).unzip();
    let table = row_of::on(largest.clone().reshape([6]), parity::on(table).scan(1)) ^ largest.clone();
    let tally = latest::on(largest.clone()).scatter(places.clone()).onto(tally);
    (table.slice_axis(0, ..2).onto(table, [3, 0]), scatter(places / 2, largest).onto(tally))
}

#[test]
fn no_pattern_does_anything_in_a_step_that_is_not_taken() -> Result<()> {
    let device = device();
    let start = (field(&device, &[6, 6], 1)?, field(&device, &[6], 2)?);
    let mut expected = Expr::new(&start).reference()?;
    for steps in 0..5 {
        let looped = Loop::new(1 << 30, (&start.0, &start.1), every_pattern);
        let ((table, tally), count) = looped.until(|_, step| has_reached::on(step, steps)).run()?;
        assert_eq!((table.to_vec()?, tally.to_vec()?), (expected.0.to_vec()?, expected.1.to_vec()?));
        assert_eq!(count.to_vec()?, [steps]);
        expected = Expr::new(every_pattern(Expr::new(&expected).unzip(), Expr::new(steps))).reference()?;
    }
    Ok(())
}

#[elementwise]
fn is_odd(value: u32) -> bool {
    value % 2 == 1
}

/// The line is long enough for a sort by digits, and for several tiles that look back.
#[test]
fn sorts_compression_and_segments_stop_with_their_loop() -> Result<()> {
    const LENGTH: usize = 17_000;
    let (device, borders) = (device(), [0, 5, 5, 9000, LENGTH]);
    let (start, offsets) = (field(&device, &[LENGTH], 3)?, device.array([5], &borders)?);
    let segments = Segments::new(&offsets, LENGTH)?;
    let looped = Loop::new(1 << 30, &start, |line, _| {
        let sorted = line.clone().sort_by_key(line.clone(), 0);
        let odd = sorted.clone().compress(is_odd::on(sorted)).padded(LENGTH).unzip().0;
        parity::on(odd ^ line).scan_segments(&segments)
    });
    let (found, count) = looped.until(|_, step| has_reached::on(step, 2)).run()?;

    let mut line = start.to_vec()?;
    for _ in 0..2 {
        let mut odd = Vec::from_iter(line.iter().copied().filter(|value| is_odd(*value)));
        odd.sort();
        line.iter_mut().zip(odd).for_each(|(value, odd)| *value ^= odd);
        (1..LENGTH).filter(|at| !borders.contains(at)).for_each(|at| line[at] ^= line[at - 1]);
    }
    assert_same(&found.to_vec()?, &line, "after two steps");
    assert_eq!(count.to_vec()?, [2]);
    Ok(())
}

#[test]
fn the_plan_names_the_test_and_bounds_the_launches() -> Result<()> {
    let device = device();
    let start = device.full([], 27u64)?;
    let looped = Loop::new(7, &start, |n, _| collatz::on(n)).record_until(2, 0, |n, _| n, |n, _| is_at_most::on(n, 1));
    let plan = looped.explain()?;
    for words in ["at most 7 steps", "tests its state", "stops if this holds", "is_at_most", "After every 2 steps"] {
        assert!(plan.contains(words), "{words} in {plan}");
    }
    assert!(looped.cuda_source()?.contains("if (*gate_is_closed) return;"));
    let before = device.statistics().launches;
    looped.run()?;
    let launches = device.statistics().launches - before;
    assert!(!device.is_cuda() || plan.contains(&format!("launches: at most {launches}\n")), "{launches} in {plan}");
    Ok(())
}

#[test]
fn misuse_is_refused() -> Result<()> {
    let start = device().array([2], &[4u64, 5])?;
    let plain = || Loop::new(3, &start, |n, _| collatz::on(n));
    let error = plain().until(|n, _| is_at_most::on(n, 1)).run().unwrap_err().to_string();
    assert!(error.contains("must give one `bool`, and gives shape [2]"), "{error}");
    let error = plain().record_every(0, |n, _| n).run().unwrap_err().to_string();
    assert!(error.contains("every 0 steps"), "{error}");
    let error = Loop::new(usize::MAX, &start, |n, _| n).record(|n, _| n).run().unwrap_err().to_string();
    assert!(error.contains("too large"), "{error}");

    // What one closure is given has no value in another.
    let smuggled = std::cell::RefCell::new(None);
    let looped = Loop::new(3, &start, |n, step| {
        smuggled.replace(Some(step));
        n
    });
    let error = looped.until(|_, _| has_reached::on(smuggled.take().unwrap(), 1)).run().unwrap_err().to_string();
    assert!(error.contains("no value outside the step"), "{error}");
    Ok(())
}
