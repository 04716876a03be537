//! What a sort's outputs are. A backend need not move those that it can work out from the order alone.

use smallvec::SmallVec;

use super::{Fusion, Input, Job, Pattern, Source};
use crate::types::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The keys themselves.
    Key,
    /// Each element's place in its sequence before the sort.
    Index,
    /// Any other values.
    Carried,
}

impl Fusion {
    /// For a sort or top-k, the number of the output that is ranked, and its type.
    pub fn ranked_output(&self) -> (usize, Scalar) {
        let output = if self.pattern == Pattern::Sort { self.outputs.len() - 1 } else { 0 };
        (output, self.type_of(self.outputs[output]).scalar().expect("only scalars are ranked"))
    }
}

impl Job<'_> {
    /// For a sort, what each output that has an address is.
    pub fn roles(&self) -> SmallVec<[Role; 4]> {
        let (key, values) = self.fusion.outputs.split_last().expect("a sort has a key");
        let counts_along_sequences = |input: usize| {
            let operand = &self.operands[input];
            let is_unit = |axis: usize| operand.strides[axis] == isize::from(axis == self.along.axes.start);
            self.fusion.inputs[input] == Input::Position
                && operand.address == 0
                && (0..self.domain.len()).all(|axis| self.domain[axis] == 1 || is_unit(axis))
        };
        let role = |value: &Source| match value {
            _ if value == key => Role::Key,
            Source::Input(input) if counts_along_sequences(*input) => Role::Index,
            Source::Input(_) | Source::Step { .. } => Role::Carried,
        };
        values.iter().map(role).collect()
    }
}
