//! Kernels that run as one pass over a domain, and the data that one such pass is given.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Kernel;
use crate::geometry::Sequences;
use crate::site::Site;
use crate::types::Type;

/// What is computed at each position. It holds no size or address, so it keys compiled code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    pub pattern: Pattern,
    pub inputs: SmallVec<[Input; 4]>,
    /// In the order that they are evaluated.
    pub steps: SmallVec<[Step; 2]>,
    pub outputs: SmallVec<[Source; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    Map,
    /// Some inputs are windows.
    Stencil,
    /// Some outputs are views, to be copied whole.
    Gather,
    /// The outputs are the lanes of one value, which this kernel combines.
    Reduce(&'static Kernel),
    /// As `Reduce`, for each prefix. If it is exclusive, the last inputs are the lanes of the identity.
    Scan {
        kernel: &'static Kernel,
        exclusive: bool,
    },
    /// The first output is ranked. A second one gives each value's index, which is otherwise its coordinate.
    TopK {
        largest: bool,
    },
    /// It has no steps, and its inputs are views: the row of the target that each update goes to, then for each
    /// output a table with a row for each update. The kernel combines them with what is there.
    Scatter(Option<&'static Kernel>),
    /// The first step is a fold. Its arguments are the initial value, then two [`Input::Rows`].
    Pairwise,
    /// Several steps of a loop. The first inputs are its state, which the outputs replace after each step.
    Sweep,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Constant(Type),
    Array(Type),
    /// A coordinate. It is read like an array whose elements are their own offsets.
    Position,
    View(Type, usize),
    /// With the radius along each axis.
    Window(Type, &'static [usize]),
    Rows(Type),
    /// In a sweep, a window on another of its values.
    Halo(Type, &'static [usize], Source),
    /// In a sweep, the number of the step.
    StepNumber,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub kernel: &'static Kernel,
    /// One for each parameter lane.
    pub arguments: SmallVec<[Source; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Input(usize),
    Step { step: usize, lane: usize },
}

impl Pattern {
    /// The reduction's function, if there is one.
    pub fn combiner(self) -> Option<&'static Kernel> {
        match self {
            Self::Reduce(kernel) | Self::Scan { kernel, .. } => Some(kernel),
            Self::Scatter(kernel) => kernel,
            _ => None,
        }
    }
}

impl Input {
    pub fn element(&self) -> &Type {
        match self {
            Self::Constant(ty)
            | Self::Array(ty)
            | Self::View(ty, _)
            | Self::Window(ty, _)
            | Self::Rows(ty)
            | Self::Halo(ty, ..) => ty,
            Self::Position | Self::StepNumber => {
                static POSITION: Type = Type::USIZE;
                &POSITION
            }
        }
    }

    /// Whether it has a value of its own at each position.
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Position)
    }
}

impl Fusion {
    pub fn new(pattern: Pattern) -> Self {
        Self { pattern, inputs: SmallVec::new(), steps: SmallVec::new(), outputs: SmallVec::new() }
    }

    /// A pass with no steps, whose outputs are these inputs.
    pub fn passing(pattern: Pattern, inputs: impl IntoIterator<Item = Input>) -> Self {
        let inputs: SmallVec<_> = inputs.into_iter().collect();
        Self { outputs: (0..inputs.len()).map(Source::Input).collect(), inputs, ..Self::new(pattern) }
    }

    pub fn type_of(&self, source: Source) -> &Type {
        match source {
            Source::Input(input) => self.inputs[input].element(),
            Source::Step { step, lane } => &self.steps[step].kernel.results[lane],
        }
    }

    /// The steps' kernels, then the one that combines.
    pub fn kernels(&self) -> impl Iterator<Item = &'static Kernel> {
        self.steps.iter().map(|step| step.kernel).chain(self.pattern.combiner())
    }

    pub fn cost(&self) -> usize {
        self.kernels().fold(0, |total, kernel| total.saturating_add(kernel.cost()))
    }

    pub fn can_fail(&self) -> bool {
        self.kernels().any(|kernel| !kernel.sites().is_empty())
    }

    /// Whether generated code watches for faults: its own, or earlier ones that could keep a loop from ending
    /// or send a scatter out of range.
    pub fn is_guarded(&self) -> bool {
        matches!(self.pattern, Pattern::Scatter(_)) || self.kernels().any(|kernel| kernel.function.effects.guarded())
    }

    /// Generated code numbers these from 1.
    pub fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::new();
        for site in self.kernels().flat_map(Kernel::sites) {
            if !sites.contains(site) {
                sites.push(*site);
            }
        }
        sites
    }

    /// The name of the parameter that an input is first passed to.
    pub fn input_name(&self, input: usize) -> Option<&'static str> {
        self.steps.iter().find_map(|step| {
            let lane = step.arguments.iter().position(|source| *source == Source::Input(input))?;
            Some(step.kernel.parameters[lane].name)
        })
    }

    /// The inputs that a view among the outputs may be a part of.
    pub fn view_sources(&self, output: Source) -> impl Iterator<Item = usize> {
        let Source::Step { step, lane } = output else { unreachable!("only kernels return views") };
        let step = &self.steps[step];
        step.kernel.result_sources[lane].iter().map(|parameter| match step.arguments[*parameter] {
            Source::Input(input) => input,
            Source::Step { .. } => unreachable!("views are always stored"),
        })
    }
}

/// What lies beyond one side of an axis. Generated code relies on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Constant = 0,
    Clamp = 1,
    Wrap = 2,
    ReflectHalf = 3,
    ReflectWhole = 4,
}

/// The data behind one [`Input`].
#[derive(Clone, Debug, Default)]
pub struct Operand<'a> {
    /// Of the first element. For a position, its first value.
    pub address: u64,
    pub shape: &'a [usize],
    /// For a stream, broadcast to the domain.
    pub strides: &'a [isize],
    /// A constant's value, or a window's value beyond each side of each axis.
    pub bytes: &'a [u8],
    /// A window's edges, low side then high side for each axis.
    pub edges: &'a [Edge],
}

/// How a pattern that works along sequences reads its domain, and lays out its results.
#[derive(Clone, Debug, Default)]
pub struct Along {
    /// The axes that together make up a sequence.
    pub axes: Range<usize>,
    /// For top-k, the results for each sequence. For a scatter, the rows of the target.
    pub rows: usize,
    /// For top-k, the elements from one of a sequence's results to the next.
    pub pitch: usize,
}

impl Along {
    pub fn axes(axes: Range<usize>) -> Self {
        Self { axes, ..Self::default() }
    }
}

/// One pass of a fusion over a domain that is not empty.
#[derive(Clone)]
pub struct Job<'a> {
    pub fusion: &'a Fusion,
    pub domain: &'a [usize],
    /// Where the domain starts, if it is a part of a larger one. Faults and top-k report coordinates in that.
    pub origin: &'a [usize],
    pub along: Along,
    /// For a sweep, the steps to take.
    pub steps: Range<usize>,
    pub operands: &'a [Operand<'a>],
    /// The addresses of dense, row-major arrays.
    pub outputs: &'a [u64],
}

impl<'a> Job<'a> {
    pub fn new(fusion: &'a Fusion, domain: &'a [usize], operands: &'a [Operand<'a>], outputs: &'a [u64]) -> Self {
        Self { fusion, domain, origin: &[], along: Along::default(), steps: 0..1, operands, outputs }
    }

    pub fn count(&self) -> usize {
        self.domain.iter().product()
    }

    pub fn sequences(&self) -> Sequences {
        Sequences::new(self.domain, self.along.axes.clone())
    }

    /// The coordinate of each sequence's first element.
    pub fn first_index(&self) -> usize {
        self.origin.get(self.along.axes.start).copied().unwrap_or(0)
    }

    /// The shape of what a view among the outputs gives at each position.
    pub fn row_shape(&self, output: Source) -> &[usize] {
        let Type::View(_, rank) = self.fusion.type_of(output) else { return &[] };
        let shape = &self.operands[self.fusion.view_sources(output).next().expect("a view has a source")].shape;
        &shape[shape.len() - rank..]
    }
}
