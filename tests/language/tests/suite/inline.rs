//! Kernels that `map!` makes of closures.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind, Result, map, math};
use kernelsmith_language::device;
use kernelsmith_language::pair::Pair;

#[test]
fn the_operands_give_the_types() -> Result<()> {
    let (x, n) = (device().array([2], &[-1.5f32, 4.0])?, device().array([2, 1], &[200u8, 7])?);
    let (sizes, counts) = map!(&x, &n, |x, n| (x.abs() + 0.1, n.wrapping_add(100))).run()?;
    assert_eq!((sizes.to_vec()?, counts.to_vec()?), ([1.5f32 + 0.1, 4.0 + 0.1].repeat(2), vec![44, 44, 107, 107]));

    let stated = map!((&x, &x), 3, |(a, _): (f32, f32), mut count: i64| -> Option<i64> {
        count += i64::from((a as u8).checked_sub(1)?);
        Some(count)
    });
    assert_eq!(stated.run()?.to_vec()?, [None, Some(6)]);
    Ok(())
}

#[test]
fn closures_call_helpers_and_fuse() -> Result<()> {
    let x = device().array([2], &[0.3f64, 2.0])?;
    let chain = map!(map!(&x, |x| Pair(x, math::erf(x))), |pair| (pair * 2.0).sum());
    assert_eq!(chain.explain()?.matches("map over").count(), 1);
    assert_eq!(chain.run()?.to_vec()?, [0.3, 2.0].map(|x| (Pair(x, math::erf(x)) * 2.0).sum()));
    Ok(())
}

struct Settings {
    name: String,
    steps: (u32, [u32; 2]),
}

impl Settings {
    fn apply<'a>(&self, x: &'a Array<u32>, shift: &[u8]) -> Expr<'a, u32> {
        let (shift, scale) = (&shift[0], self.name.len());
        map!(x, move |x| {
            let scale = scale as u32 * 10;
            assert!(x < scale, "{x} is too large");
            (x * scale + self.steps.0 + self.steps.1[x as usize % 2] + self.steps.0) << *shift
        })
    }
}

#[test]
fn captured_values_are_read_at_each_call_and_not_compiled_in() -> Result<()> {
    let x = device().array([2], &[1, 2])?;
    let first = Settings { name: "a".into(), steps: (1, [100, 200]) }.apply(&x, &[0]);
    let second = Settings { name: "abc".into(), steps: (2, [0, 1000]) }.apply(&x, &[1]);
    assert_eq!(first.cuda_source()?, second.cuda_source()?);
    assert_eq!([first.run()?.to_vec()?, second.run()?.to_vec()?], [[212, 122], [2068, 128]]);
    Ok(())
}

#[test]
fn each_instance_of_a_generic_function_has_its_own_kernel() -> Result<()> {
    fn stepped<'a, T: Number, const N: usize>(x: impl Operand<T> + 'a, step: T) -> Expr<'a, T> {
        map!(Expr::<T>::new(x), |x| (0..N).fold(x, |sum, _| sum + step + T::ONE))
    }
    let (whole, real) = (device().array([1], &[5i16])?, device().array([1], &[0.5f32])?);
    assert_eq!(stepped::<i16, 2>(stepped::<i16, 3>(&whole, 1), 9).value()?, 31);
    assert_eq!(stepped::<f32, 2>(&real, 0.25).value()?, 3.0);
    Ok(())
}

#[test]
fn a_fault_names_its_line_in_the_closure() -> Result<()> {
    let (n, total) = (device().array([3], &[4, 0, 2])?, (12, 0));
    let line = line!() + 3;
    let shares = map!(&n, |n| {
        let half = total.0 / 2;
        total.0 / n + half
    });
    let Err(Error::Fault(fault)) = shares.run().and_then(|shares: Array<i32>| shares.to_vec()) else {
        panic!("no fault")
    };
    assert_eq!((&fault.kind, &fault.position[..], fault.line), (&FaultKind::DivisionByZero, &[1][..], line));
    Ok(())
}

#[test]
fn a_macro_may_supply_the_parts() -> Result<()> {
    macro_rules! scaled {
        ($x:expr, $factor:expr) => {
            map!($x, |x| x * $factor)
        };
    }
    let (values, offset) = (device().array([1], &[3])?, 4);
    assert_eq!(scaled!(&values, offset + 1).value()?, 15);
    Ok(())
}
