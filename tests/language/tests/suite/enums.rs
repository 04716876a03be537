//! Enums as locals, arguments and elements, in each of the layouts that rustc gives them.

use std::fmt::Debug;

use kernelsmith::prelude::*;
use kernelsmith::{Boundary, Result};
use kernelsmith_language::device;
use kernelsmith_language::num_complex::Complex;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Cell {
    Fluid,
    Solid,
    Inlet { speed: f32 },
    Mixer(u8, [i16; 2]),
}

const CELLS: [Cell; 6] = [
    Cell::Fluid,
    Cell::Solid,
    Cell::Inlet { speed: 0.0 },
    Cell::Inlet { speed: -2.5 },
    Cell::Mixer(1, [2, 3]),
    Cell::Mixer(0, [-7, 9]),
];

#[helper]
impl Cell {
    fn speed(self) -> f32 {
        match self {
            Self::Fluid | Self::Solid => 0.5,
            Self::Inlet { speed } if speed < 0.0 => -speed,
            Self::Inlet { .. } => 9.0,
            Self::Mixer(0, [a, _]) | Self::Mixer(_, [_, a]) => a.into(),
        }
    }

    fn advance(&mut self) {
        match self {
            Self::Fluid => *self = Self::Inlet { speed: 1.0 },
            Self::Inlet { speed } => *speed += 1.0,
            Self::Mixer(index, list) => {
                list[*index as usize] += 1;
                *index ^= 1;
            }
            Self::Solid => {}
        }
    }
}

#[test]
fn variants_are_matched_built_and_changed() {
    #[elementwise]
    fn each(mut cell: Cell) -> [Cell; 3] {
        let before = cell;
        cell.advance();
        if let Cell::Mixer(ref mut index, _) = cell {
            *index += 2;
        }
        [
            cell,
            Cell::Inlet { speed: before.speed() },
            if matches!(before, Cell::Solid) { Cell::Fluid } else { CELLS[before.speed() as usize % 6] },
        ]
    }
    assert_eq!(agree!(each, CELLS), 0);
}

#[test]
fn a_derived_equality_compares_fields() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Site {
        cell: Cell,
        depth: Option<f64>,
    }
    #[elementwise]
    fn each([a, b]: [Cell; 2]) -> [bool; 4] {
        let site = |cell| Site { cell, depth: Some(0.0) };
        [a == b, a != Cell::Solid, site(a) == site(b), (&a, 1) == (&Cell::Inlet { speed: -0.0 }, 1)]
    }
    let cells = [&CELLS[..], &[Cell::Inlet { speed: f32::NAN }]].concat();
    assert_eq!(agree!(each, cells.iter().flat_map(|a| cells.iter().map(|b| [*a, *b]))), 0);
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Signed {
    Low = -300,
    Next,
    High = 212,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(u8)]
enum Colour {
    Red = 1,
    Green = 200,
    Blue,
}

#[test]
fn casts_give_the_discriminant() {
    #[elementwise]
    fn each(n: u8) -> [i64; 4] {
        let (signed, colour) = (
            [Signed::Low, Signed::Next, Signed::High][n as usize],
            [Colour::Red, Colour::Green, Colour::Blue][n as usize],
        );
        [signed as i64, (signed as u8).into(), colour as i64, (colour as i8).into()]
    }
    assert_eq!(agree!(each, 0..3), 0);
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Either<L, R> {
    Neither,
    Left(L),
    Right(R),
}

#[test]
fn a_variant_is_whichever_its_name_resolves_to() {
    use Either::{Left as Right, Neither as Nothing, Right as Left};
    #[elementwise]
    fn each(pair: [Either<u8, u8>; 2]) -> Either<u8, f32> {
        match &pair {
            [Right(n), Nothing] => Right(n + 1),
            [.., Left(n)] => Left(f32::from(*n)),
            _ => Nothing,
        }
    }
    let values = [Either::Neither, Either::Left(1), Either::Right(2)];
    assert_eq!(agree!(each, values.into_iter().flat_map(|a| values.map(|b| [a, b]))), 0);
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Flags {
    weight: f32,
    first: bool,
    second: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(u8)]
enum Padded {
    Wide(f64) = 7,
    Narrow(u16) = 130,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Single {
    Only(bool, u16),
}

/// The kernel reads rustc's bytes and writes its own, for an option of each value and for the value's place in an
/// `Either`. Those layouts keep their tags in whatever room the value has to spare.
#[expect(clippy::option_option)]
fn survives_wrapping<T: Element + Debug + PartialEq>(values: &[T]) {
    #[elementwise]
    fn rewrapped<T: Element>(wrapped: Option<Option<T>>) -> Either<T, u8> {
        match wrapped {
            Some(Some(value)) => Either::Left(value),
            Some(None) => Either::Right(254),
            None => Either::Neither,
        }
    }
    let wrapped = values.iter().map(|value| Some(Some(*value))).chain([Some(None), None]);
    kernelsmith_language::agree(&wrapped.collect::<Vec<_>>(), rewrapped, |wrapped| rewrapped::on(wrapped));
}

#[test]
fn tags_are_found_in_every_layout() {
    let flags = [(false, true), (true, false)].map(|(first, second)| Flags { weight: 2.0, first, second });
    survives_wrapping(&[false, true]);
    survives_wrapping(&[Complex::new(1.0, 2.0)]);
    survives_wrapping(&flags);
    survives_wrapping(&[flags]);
    survives_wrapping(&CELLS);
    survives_wrapping(&[Signed::Low, Signed::Next, Signed::High]);
    survives_wrapping(&[Colour::Red, Colour::Green, Colour::Blue]);
    survives_wrapping(&[Padded::Wide(0.1), Padded::Narrow(513)]);
    survives_wrapping(&[Single::Only(true, 2), Single::Only(false, 258)]);
    survives_wrapping(&[Either::Neither, Either::Left(flags[0]), Either::Right(Colour::Blue)]);
}

#[test]
fn zeros_hold_the_first_variant() -> Result<()> {
    assert_eq!(device().zeros::<Colour>([3])?.to_vec()?, [Colour::Red; 3]);
    assert_eq!(device().zeros::<[Option<bool>; 2]>([2])?.to_vec()?, [[None; 2]; 2]);
    assert_eq!(device().zeros::<Padded>([1])?.to_vec()?, [Padded::Wide(0.0)]);
    assert_eq!(device().zeros::<Colour>([0])?.to_vec()?, []);
    Ok(())
}

#[test]
fn enums_pass_through_every_pattern() -> Result<()> {
    #[stencil]
    fn beside(cells: Window<Cell, 1>, wanted: Cell) -> Option<f32> {
        (cells[[-1]] != wanted).then(|| cells[[1]].speed())
    }
    #[reduction(identity = None)]
    fn total(a: Option<f32>, b: Option<f32>) -> Option<f32> {
        a.zip(b).map(|(a, b)| a + b).or(a).or(b)
    }
    let cells = device().array([6], &CELLS)?;
    let speeds = beside::on(cells.window(Boundary::Constant(Cell::Mixer(0, [4, 5]))), Cell::Solid);
    speeds.check()?;
    assert_eq!(speeds.clone().run()?.to_vec()?, [Some(0.5), Some(9.0), None, Some(3.0), Some(-7.0), Some(4.0)]);
    assert_eq!(total::on(speeds).value()?, Some(9.5));

    let mut sums = device().zeros([3])?;
    total::on(Some(1.5)).scatter(&device().array([3], &[2, 0, 2])?).update(&mut sums)?;
    assert_eq!(sums.to_vec()?, [Some(1.5), None, Some(3.0)]);
    Ok(())
}

/// Schedules pad their tiles and panels. Bytes of zero are no `Colour`, so a kernel that was given padding would fault.
#[test]
fn no_kernel_is_given_bytes_that_are_no_variant() -> Result<()> {
    #[reduction(identity = Colour::Red)]
    fn coolest(a: Colour, b: Colour) -> Colour {
        assert!([1, 200, 201].contains(&(a as u8).min(b as u8)));
        if a as u8 > b as u8 { a } else { b }
    }
    #[pairwise(init = Colour::Red)]
    fn shared(so_far: Colour, a: Colour, b: Colour) -> Colour {
        if coolest(a, b) == a { so_far } else { coolest(so_far, a) }
    }
    #[stencil]
    fn spread(u: Window<Colour, 2>) -> Colour {
        if u[[0, 0]] == Colour::Blue { Colour::Red } else { coolest(u[[0, 1]], u[[-1, 0]]) }
    }
    let colour = |n: usize| [Colour::Blue, Colour::Green].get(n * n % 23).copied().unwrap_or(Colour::Red);
    let colours = device().array_from_vec([37, 45], (0..37 * 45).map(colour).collect())?;
    coolest::on(&colours).axis(0).check()?;
    coolest::on(&colours).scan(1).check()?;
    shared::on(&colours, colours.slice_axis(0, ..7)?).check()?;
    iterate(5, &colours, |u, _| spread::on(u.window(Boundary::Wrap))).check()
}
