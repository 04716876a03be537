//! Aggregates, and the types that literals get.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_language::device;
use kernelsmith_language::half::f16;
use kernelsmith_language::num_complex::Complex;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Vector<T, const N: usize>([T; N]);

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    alive: bool,
    at: Vector<f64, 2>,
    charge: f16,
    phase: Complex<f32>,
    id: u8,
}

fn particle(id: u8) -> Particle {
    let x = f32::from(id);
    Particle { alive: id > 3, at: Vector([x.into(), 0.1]), charge: f16::from(id), phase: Complex::new(x, 0.3), id }
}

#[test]
fn structs_are_locals_arguments_and_elements() {
    #[elementwise]
    fn step(particle: Particle) -> Particle {
        let Particle { at: Vector([x, y]), id, .. } = particle;
        let mut twins = [particle, Particle { alive: true, at: Vector([y, x]), ..particle }];
        twins[id as usize % 2].at.0[id as usize / 4] += 1.5;
        twins[1].phase *= twins[0].phase;
        twins[1].charge = -twins[1].charge;
        twins[usize::from(particle.alive)]
    }
    assert_eq!(agree!(step, (0..10).map(particle)), 2);
}

#[test]
fn structs_are_read_from_views_and_passed_as_constants() -> Result<()> {
    #[gather]
    fn replace(i: usize, all: View<Particle, 1>, spare: Particle) -> (Particle, (u8, bool)) {
        let found = all[[i]];
        (if found.alive { found } else { spare }, (found.id, found.alive))
    }
    let (indices, all) = (device().array([2], &[1, 0])?, device().array([2], &[particle(3), particle(4)])?);
    let (found, (ids, alive)) = replace::on(&indices, &all, particle(8)).run()?;
    assert_eq!(found.to_vec()?, [particle(4), particle(8)]);
    assert_eq!((ids.to_vec()?, alive.to_vec()?), (vec![4, 3], vec![true, false]));
    Ok(())
}

#[test]
fn let_destructures_and_shadows() {
    #[elementwise]
    fn shuffle([a, b, _]: [i16; 3]) -> [i64; 3] {
        let (a, (b, mut c), ..) = (i64::from(b), (a, 3), 0.5, ());
        let whole @ [first, ..] = [a, a + 1];
        let b = {
            let b = b as u8;
            c += i64::from(b);
            b / 2
        };
        let (later, unit);
        (later, unit) = (c * 2, ());
        let () = unit;
        [first + whole[1], b.into(), later]
    }
    assert_eq!(agree!(shuffle, [[1, 2, 3], [-300, 7, 0]]), 0);
}

#[test]
#[expect(clippy::unnecessary_cast, clippy::excessive_precision)]
fn literals_get_the_types_that_rustc_infers() {
    #[elementwise]
    fn inferred(x: u8) -> [f64; 7] {
        let (mut wide, mut narrow, third) = (3_000_000_000, 0.1, 1.0 / 3.0);
        wide += u64::from(x);
        narrow *= f32::from(x);
        let defaulted = 1 << (x % 32);
        // Read as an `f64` first, this would round to 1.
        let direct = 1.000_000_059_604_644_775_390_626 as f32;
        let ending = {
            wide += 1;
            5_000_000_000
        } as u64;
        [wide as f64, narrow.into(), third, defaulted as f64, direct.into(), ending as f64, (!0 ^ x).into()]
    }
    assert_eq!(agree!(inferred, [0, 7, 31, 255]), 0);
}

#[test]
fn a_macro_keeps_its_grouping_and_its_hygiene() -> Result<()> {
    macro_rules! kernels {
        ($x:ident, $value:expr) => {
            #[elementwise]
            fn doubled($x: i32) -> i32 {
                let x = 100;
                assert!($value * 2 != 8);
                $value * 2 + x - $value.pow(2)
            }

            #[gather]
            fn row($x: i32, rows: View<i32, 2>) -> View<i32, 1> {
                rows.at([($value * 2) as usize])
            }
        };
    }
    kernels!(x, x + 1);
    assert_eq!((doubled(2), agree!(doubled, 0..5)), (97, 1));
    let rows = device().array([3, 1], &[5, 6, 7])?;
    assert_eq!((row::on(0, &rows).value()?, row::on(0, &rows).reference()?.to_vec()?), (7, vec![7]));
    Ok(())
}
