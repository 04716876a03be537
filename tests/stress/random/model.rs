//! Evaluates each kernel at once and in full, with ndarray. It knows nothing of fusion or plans.

use kernelsmith::{Boundary, Fault};
use ndarray::{ArrayD, ArrayViewD, Dimension};

/// Where one use of a kernel first fails.
#[derive(Clone, Debug)]
pub struct Failure {
    kernel: &'static str,
    position: Vec<usize>,
    step: usize,
}

/// Nothing where a kernel failed, or used a value that is missing.
pub type Cell = Option<i32>;

#[derive(Clone)]
pub struct Model {
    pub cells: ArrayD<Cell>,
    /// Of every kernel that it depends on.
    pub faults: Vec<Failure>,
}

pub struct Failed;

impl Model {
    pub fn of(cells: ArrayD<Cell>) -> Self {
        Self { cells, faults: Vec::new() }
    }

    /// `cell` gives nothing if an input is missing, and otherwise what the kernel does.
    pub fn compute(
        (kernel, step): (&'static str, usize),
        shape: &[usize],
        inputs: &[&Self],
        cell: impl Fn(&[usize]) -> Option<Result<i32, Failed>>,
    ) -> Self {
        let mut faults: Vec<_> = inputs.iter().flat_map(|input| input.faults.clone()).collect();
        let outcomes = ArrayD::from_shape_fn(shape, |at| cell(at.slice()));
        let lowest = outcomes.indexed_iter().find(|(_, outcome)| matches!(outcome, Some(Err(_))));
        faults.extend(lowest.map(|(at, _)| Failure { kernel, position: at.slice().to_vec(), step }));
        Self { cells: outcomes.map(|outcome| outcome.as_ref()?.as_ref().ok().copied()), faults }
    }

    /// A function of two values that cannot fail. `other` broadcasts to this shape.
    pub fn zip(&self, other: &Self, function: impl Fn(i32, i32) -> i32) -> Self {
        let others = other.over(self.shape());
        Self::compute(("", 0), self.shape(), &[self, other], |at| Some(Ok(function(self.cells[at]?, others[at]?))))
    }

    pub fn shape(&self) -> &[usize] {
        self.cells.shape()
    }

    pub fn over(&self, shape: &[usize]) -> ArrayViewD<'_, Cell> {
        self.cells.broadcast(shape).unwrap()
    }

    /// Past an edge, it steps back one reflection or period at a time.
    pub fn neighbour(&self, at: &[usize], offset: &[isize], boundary: Boundary<i32>) -> Cell {
        let mut inside = Vec::new();
        for ((at, offset), length) in at.iter().zip(offset).zip(self.shape()) {
            let (mut index, last) = (*at as isize + offset, *length as isize - 1);
            while index < 0 || index > last {
                index = match (boundary, index < 0) {
                    (Boundary::Constant(value), _) => return Some(value),
                    (Boundary::Wrap, _) => index - index.signum() * (last + 1),
                    (Boundary::ReflectHalf, true) => -1 - index,
                    (Boundary::ReflectHalf, false) => 2 * last + 1 - index,
                    (Boundary::ReflectWhole, true) if last > 0 => -index,
                    (Boundary::ReflectWhole, false) if last > 0 => 2 * last - index,
                    _ => index.clamp(0, last),
                };
            }
            inside.push(index as usize);
        }
        self.cells[&inside[..]]
    }

    pub fn values(&self) -> Option<Vec<i32>> {
        self.cells.iter().copied().collect::<Option<_>>().filter(|_| self.faults.is_empty())
    }

    /// Which kernel is blamed depends on the plan, but it must be at that kernel's lowest position.
    /// Fusion may broadcast the kernel, which puts zeros before the position.
    pub fn allows(&self, fault: &Fault) -> bool {
        let trimmed = |position: &[usize]| Vec::from_iter(position.iter().copied().skip_while(|index| *index == 0));
        self.faults.iter().any(|failure| {
            (failure.kernel, failure.step) == (fault.kernel, fault.step.unwrap_or(0))
                && trimmed(&failure.position) == trimmed(&fault.position)
        })
    }
}
