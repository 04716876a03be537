//! How far a time block's step carries a value, and what lies beyond the array's edges.

use crate::fusion::{Edge, Fusion, Input, Job, Source, Stepwise};
use crate::geometry::padded;

/// For each axis, a number of cells on its low side and one on its high side.
pub type Sides = [[usize; 2]; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Boundaries {
    /// For each axis, whether every window wraps at both of its ends.
    pub periodic: [bool; 3],
    /// For each axis, whether any window is mirrored there. Such a window may read either way, whatever its offsets.
    pub mirrored: [bool; 3],
    /// Whether each ghost cell within a plane has a constant value.
    pub are_constant: bool,
}

impl Boundaries {
    /// Gives `None` if only some of the edges along an axis wrap.
    pub fn of(job: &Job, rank: usize) -> Option<Self> {
        let mut boundaries = Self { periodic: [false; 3], mirrored: [false; 3], are_constant: true };
        for (own_axis, axis) in (3 - rank..3).enumerate() {
            let windows = job.operands.iter().filter(|operand| !operand.edges.is_empty());
            let edges = || windows.clone().flat_map(|operand| &operand.edges[2 * own_axis..][..2]);
            let wraps = edges().any(|edge| *edge == Edge::Wrap);
            if edges().any(|edge| (*edge == Edge::Wrap) != wraps) {
                return None;
            }
            boundaries.periodic[axis] = wraps;
            boundaries.mirrored[axis] = edges().any(|edge| matches!(edge, Edge::ReflectHalf | Edge::ReflectWhole));
            boundaries.are_constant &= axis == 0 || wraps || edges().all(|edge| *edge == Edge::Constant);
        }
        Some(boundaries)
    }
}

/// An input that is a window on another of the step's values.
#[derive(Clone, Copy)]
pub struct Halo {
    pub input: usize,
    pub cells: Source,
    pub sides: Sides,
    /// Whether any offset is not along a single axis.
    pub reads_diagonals: bool,
}

impl Halo {
    pub fn of(fusion: &Fusion, input: usize, boundaries: &Boundaries) -> Option<Self> {
        let Input::Halo(_, _, cells) = fusion.inputs[input] else { return None };
        let mut uses = fusion.steps.iter().flat_map(|step| step.arguments.iter().zip(&step.kernel.parameters));
        let (_, parameter) = uses.find(|(source, _)| **source == Source::Input(input))?;
        let mut sides: Sides = padded(&parameter.sides, [0; 2]);
        for (sides, _) in sides.iter_mut().zip(boundaries.mirrored).filter(|(_, is_mirrored)| *is_mirrored) {
            *sides = [sides[0].max(sides[1]); 2];
        }
        Some(Self { input, cells, sides, reads_diagonals: parameter.reads_diagonals })
    }

    pub fn all(fusion: &Fusion, boundaries: &Boundaries) -> Vec<Self> {
        (0..fusion.inputs.len()).filter_map(|input| Self::of(fusion, input, boundaries)).collect()
    }
}

fn combined(a: Sides, b: Sides, combine: fn(usize, usize) -> usize) -> Sides {
    [0, 1, 2].map(|axis| [0, 1].map(|side| combine(a[axis][side], b[axis][side])))
}

/// How far away the cells are that one step needs, to compute any of its values at a cell.
pub fn reach(fusion: &Fusion, boundaries: &Boundaries) -> Sides {
    fn of(source: Source, fusion: &Fusion, boundaries: &Boundaries, steps: &[Sides]) -> Sides {
        let input = match source {
            Source::Step { step, .. } => return steps[step],
            Source::Input(input) => input,
        };
        match (Halo::of(fusion, input, boundaries), &fusion.inputs[input]) {
            (Some(halo), _) => combined(halo.sides, of(halo.cells, fusion, boundaries, steps), usize::saturating_add),
            (_, Input::Stepwise(_, Stepwise::Updated { cells, .. })) => of(*cells, fusion, boundaries, steps),
            _ => Sides::default(),
        }
    }
    let mut steps = Vec::new();
    for step in &fusion.steps {
        let arguments = step.arguments.iter().map(|source| of(*source, fusion, boundaries, &steps));
        steps.push(arguments.fold(Sides::default(), |a, b| combined(a, b, usize::max)));
    }
    steps.into_iter().fold(Sides::default(), |a, b| combined(a, b, usize::max))
}
