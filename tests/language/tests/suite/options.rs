//! `Option`, `?` and `let else`.

use kernelsmith::prelude::*;
use kernelsmith::{Boundary, Error, Result};
use kernelsmith_language::device;

fn pairs() -> impl Iterator<Item = [Option<i32>; 2]> {
    let values = [None, Some(0), Some(3), Some(-8)];
    values.into_iter().flat_map(move |a| values.map(|b| [a, b]))
}

#[helper]
fn exact_half(n: i32) -> Option<i32> {
    (n % 2 == 0).then_some(n / 2)
}

#[test]
#[expect(clippy::map_flatten)]
fn each_method_gives_what_stds_does() {
    #[elementwise]
    fn each([a, b]: [Option<i32>; 2]) -> [Option<i32>; 17] {
        let (mut taken, mut replaced) = (a, a);
        [
            a.map(|a| a + 1),
            a.and(b),
            a.and_then(exact_half),
            a.or(b),
            a.or_else(|| b.map(i32::abs)),
            a.xor(b),
            Some(a.unwrap_or_default()),
            a.filter(|a| *a > 0),
            a.zip(b).map(|(a, b)| a - b),
            a.map(exact_half).flatten(),
            (a.is_some() != b.is_none()).then(|| a.unwrap_or(5) + b.unwrap_or_else(|| a.map_or(1, |a| a * 2))),
            a.is_some_and(|a| a < 0).then_some(b.map_or_else(|| 9, |b| b - 1)),
            a.is_none_or(|a| a == 3).then_some(i32::from(a == b) + i32::from(b != Some(3))),
            taken.take(),
            taken,
            replaced.replace(7),
            replaced,
        ]
    }
    assert_eq!(agree!(each, pairs()), 0);
}

#[test]
fn unwrapping_none_is_a_fault_that_quotes_the_call() -> Result<()> {
    #[elementwise]
    fn each([a, b]: [Option<i32>; 2]) -> i32 {
        a.unwrap() + b.expect("attempt to divide by zero")
    }
    assert_eq!(agree!(each, pairs()), 7);
    let outcome = each::on(&device().array([1], &[[Some(1), None]])?).value();
    assert!(matches!(&outcome, Err(Error::Fault(fault)) if fault.to_string().contains("expect(")), "{outcome:?}");
    Ok(())
}

#[test]
#[expect(clippy::unnested_or_patterns)]
fn a_question_mark_leaves_the_function_or_the_closure() {
    #[helper]
    fn count_down(steps: &mut i32, n: Option<i32>) -> Option<(i32, bool)> {
        *steps += 1;
        let halved = exact_half(n?)?;
        *steps += 1;
        Some((halved, halved < 0))
    }
    #[elementwise]
    fn each([a, b]: [Option<i32>; 2]) -> Option<[i32; 2]> {
        let (sum, mut steps) = (0, 0);
        let ratio = || Some(a?.checked_div(b?)? as f32);
        let Some((halved, true | false)) = count_down(&mut steps, b) else {
            return Some([steps, ratio()? as i32]);
        };
        let (Some(n @ 1..) | Some(n @ -8)) = a else { return None };
        Some([sum + halved + steps, n])
    }
    assert_eq!(agree!(each, pairs()), 0);
}

#[test]
fn an_option_may_hold_a_tuple_or_a_reference() {
    #[elementwise]
    fn each(list: [f32; 3]) -> [f32; 3] {
        let mut best = None;
        for (index, item) in list.into_iter().enumerate() {
            match best {
                Some((_, least)) if least <= item => {}
                _ if item > 0.0 => best = Some((index, item)),
                Some(_) | None => {}
            }
        }
        let found = list.iter().find(|item| **item < 0.0);
        [best.map_or(-1.0, |(index, _)| index as f32), *found.unwrap_or(&0.5), f32::from(best == Some((1, 1.0)))]
    }
    assert_eq!(agree!(each, [[3.0, 1.0, 2.0], [-1.0, -2.0, 0.0], [1.0, -4.0, 0.5]]), 0);
}

#[test]
fn an_option_may_hold_a_window() -> Result<()> {
    #[stencil]
    fn ahead(u: Window<i32, 1>) -> i32 {
        let chosen = if u[[0]] > 1 { Some(u) } else { None };
        if let Some(window) = chosen { window[[2]] } else { -1 }
    }
    let u = device().array([5], &[1, 2, 3, 4, 5])?;
    assert_eq!(ahead::on(u.window(Boundary::Constant(0))).run()?.to_vec()?, [-1, 4, 5, 0, 0]);
    Ok(())
}
