//! What a GPU's passes need, to take many steps of a loop out of their order.
//!
//! A *stretch* is a run of a loop's steps. Each small pass of the prelude is launched once for the whole stretch, and
//! fills a table. Time blocks then take the field through the stretch, and keep the cells that observers read on a
//! *tape*. Then each observer is launched once. Each table and tape has a row for each step of the stretch.

use super::{Fusion, Input, Source};
use crate::Kernel;

/// What a job knows of its stretch.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// Tells a program's loops apart.
    pub looped: usize,
    /// The steps in each stretch but the last.
    pub length: usize,
    /// The steps in each time block but the last.
    pub depth: usize,
    /// For each of the fusion's steps, the place of its own pass in the loop's step.
    pub ranks: Vec<usize>,
    /// Whether the loop is the one whose steps a fault counts.
    pub is_outermost: bool,
    /// A small pass is computed only at the last step of each this many. It stores zeros at the others.
    pub every: usize,
}

/// An input that only the passes of a stretch have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stepwise {
    /// In a time block, an array whose first axis is the step, and whose others are broadcast to the domain.
    Table,
    /// In a time block, another of its values at some cells. The operand lists the cells, with a row for each step.
    /// It is only ever an output, which is a tape with the shape of that list.
    Sampled(Source),
    /// In a time block, another of its values after a scatter. The operand lists the scatter's rows for each step.
    /// One that is past the last row is left out.
    Updated {
        cells: Source,
        /// The input that has the scatter's values.
        values: usize,
        /// It cannot fail. With none, the last writer wins.
        function: Option<&'static Kernel>,
    },
    /// The values of such a scatter, by step, update and column.
    Values,
    /// In a small pass, a view of the field. The operand has the field's shape, and its address is that of a tape
    /// with `reads` elements for each position.
    Tapped { rank: usize, reads: usize, tap: Tap },
}

/// What becomes of the reads of a tapped view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tap {
    /// They are given the tape's elements in turn.
    Replayed,
    /// They are given zero, and their cells are the job's one output. The fusion has no outputs, and no fault is
    /// reported.
    Traced,
    /// They are given zero, while another input is traced.
    Ignored,
}

impl Fusion {
    /// Whether it is run only to find the cells that it reads.
    pub fn is_traced(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input, Input::Stepwise(_, Stepwise::Tapped { tap: Tap::Traced, .. })))
    }
}
