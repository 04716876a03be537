//! A cell is one pattern on one shape, layout and type.

use std::fmt;

use clap::ValueEnum;

/// A number in a name is the axis along which the pattern works.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Pattern {
    Map,
    ReduceAll,
    Reduce0,
    Reduce1,
    Scan0,
    Scan1,
    Stencil,
    Gather0,
    Gather1,
    Scatter,
    Pairwise,
    TopK,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    Long,
    Square,
    Tall,
    Wide,
    Small,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    Dense,
    Transposed,
    /// Every second column of a wider array
    Stepped,
    /// One channel of three
    Interleaved,
    /// One row, broadcast
    Row,
    /// One column, broadcast
    Column,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Type {
    U8,
    I16,
    F32,
    F64,
    /// Two `f32` and a `u32`
    Struct,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub pattern: Pattern,
    pub shape: Shape,
    pub layout: Layout,
    pub ty: Type,
}

impl Shape {
    pub fn lengths(self) -> [usize; 2] {
        match self {
            Self::Long => [1, 4_000_000],
            Self::Square => [2000, 2000],
            Self::Tall => [1_000_000, 4],
            Self::Wide => [4, 1_000_000],
            Self::Small => [60, 60],
        }
    }
}

impl Cell {
    /// Some cells repeat another, work along an axis of length 1, or would need a huge second operand.
    pub fn is_worth_timing(self) -> bool {
        use Pattern::{Gather0, Pairwise, Reduce0, Reduce1, Scan0};
        let repeats = matches!(self.layout, Layout::Transposed | Layout::Row)
            || matches!(self.pattern, Reduce0 | Reduce1 | Scan0 | Gather0);
        match self.shape {
            Shape::Long => !repeats && self.pattern != Pairwise,
            Shape::Wide => self.pattern != Pairwise,
            _ => true,
        }
    }
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().to_owned()
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { pattern, shape, layout, ty } = *self;
        write!(f, "{:<12}{:<8}{:<13}{:<7}", name(pattern), name(shape), name(layout), name(ty))
    }
}
