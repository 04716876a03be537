//! Planning takes time in proportion to the graph, and neither the graph's depth nor a loop's steps add to it.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[stencil]
fn mix(u: Window<u32, 1>, source: u32) -> u32 {
    u[[-1]].wrapping_mul(3).wrapping_add(u[[1]]) ^ source
}

fn mixed(u: [u32; 4], source: [u32; 4]) -> [u32; 4] {
    std::array::from_fn(|i| u[(i + 3) % 4].wrapping_mul(3).wrapping_add(u[(i + 1) % 4]) ^ source[i])
}

const START: [u32; 4] = [1, 2, 3, 4];

/// Recursion over the graphs here would overflow a stack of this size.
fn on_a_small_stack(test: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    // NVRTC needs a larger one, so the kernel is compiled first.
    let start = device().array([4], &START)?;
    mix::on(start.window(Boundary::Wrap), &start.to_array()?).check()?;
    std::thread::Builder::new().stack_size(512 << 10).spawn(test).unwrap().join().unwrap()
}

#[test]
fn a_loop_that_the_next_one_reads_twice_is_run_once() -> Result<()> {
    let (mut x, mut expected) = (Expr::from(device().array([4], &START)?), START);
    for _ in 0..40 {
        x = iterate(2, x.clone(), |u, _| mix::on(u.window(Boundary::Wrap), x));
        expected = mixed(mixed(expected, expected), expected);
    }
    assert_eq!(x.explain()?.matches("mix").count(), 40);
    assert_eq!(read(x)?, expected);
    Ok(())
}

#[test]
fn a_long_chain_of_loops_runs_and_is_dropped() -> Result<()> {
    on_a_small_stack(|| {
        let start = device().array([4], &START)?;
        let (mut x, mut expected) = (Expr::new(&start), START);
        for _ in 0..3000 {
            x = iterate(1, &start, |u, _| mix::on(u.window(Boundary::Wrap), x));
            expected = mixed(START, expected);
        }
        assert_eq!(x.explain()?.matches("mix").count(), 3000);
        assert_eq!(read(x)?, expected);
        Ok(())
    })
}

#[test]
fn deeply_nested_loops_are_explained_without_being_unrolled() -> Result<()> {
    fn nest<'a>(depth: usize, steps: usize, u: Expr<'a, u32>) -> Expr<'a, u32> {
        let inner = |u: Expr<'a, u32>| if depth == 0 { u } else { nest(depth - 1, steps, u) };
        iterate(steps, u, |u, _| mix::on(inner(u.clone()).window(Boundary::Wrap), u))
    }
    let start = device().array([4], &START)?;
    assert_eq!(nest(49, 1000, Expr::new(&start)).explain()?.matches("mix").count(), 50);
    assert_eq!(read(nest(49, 1, Expr::new(&start)))?, (0..50).fold(START, |inner, _| mixed(inner, START)));
    Ok(())
}

#[stencil]
fn until_step_three(u: Window<u32, 1>, step: usize) -> u32 {
    assert!(step < 3);
    u[[-1]] ^ u[[1]]
}

#[test]
fn an_endless_loop_starts_at_once_and_stops_at_its_fault() -> Result<()> {
    let start = device().array([4], &START)?;
    let endless = iterate(usize::MAX, &start, |u, step| {
        (0..1000).fold(u, |u, _| until_step_three::on(u.window(Boundary::Wrap), step.clone()))
    });
    assert!(endless.explain()?.contains("with 16 bytes of buffers"));
    assert!(endless.cuda_source()?.contains("until_step_three"));
    assert_eq!(fault_of(endless).step, Some(3));
    Ok(())
}
