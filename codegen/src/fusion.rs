//! Kernels that run as one pass over a domain, and the data that one such pass is given.

use smallvec::SmallVec;

use crate::Kernel;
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
    pub fn type_of(&self, source: Source) -> &Type {
        match source {
            Source::Input(input) => self.inputs[input].element(),
            Source::Step { step, lane } => &self.steps[step].kernel.results[lane],
        }
    }

    /// The steps' kernels, then the one that combines.
    pub fn kernels(&self) -> impl Iterator<Item = &'static Kernel> {
        let combiner = if let Pattern::Reduce(kernel) = self.pattern { Some(kernel) } else { None };
        self.steps.iter().map(|step| step.kernel).chain(combiner)
    }

    pub fn cost(&self) -> usize {
        self.kernels().fold(0, |total, kernel| total.saturating_add(kernel.cost()))
    }

    pub fn can_fail(&self) -> bool {
        self.kernels().any(|kernel| !kernel.sites().is_empty())
    }

    /// Whether generated code watches for faults: its own, or earlier ones that could keep a loop from ending.
    pub fn is_guarded(&self) -> bool {
        self.kernels().any(|kernel| kernel.function.effects.guarded())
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

/// One pass of a fusion over a domain that is not empty.
pub struct Job<'a> {
    pub fusion: &'a Fusion,
    pub domain: &'a [usize],
    /// For a reduction, the axis, or `None` for all of them.
    pub axis: Option<usize>,
    /// For a sweep, the steps to take.
    pub steps: std::ops::Range<usize>,
    pub operands: &'a [Operand<'a>],
    /// The addresses of dense, row-major arrays.
    pub outputs: &'a [u64],
}

impl Job<'_> {
    pub fn count(&self) -> usize {
        self.domain.iter().product()
    }

    /// The shape of what a view among the outputs gives at each position.
    pub fn row_shape(&self, output: Source) -> &[usize] {
        let Type::View(_, rank) = self.fusion.type_of(output) else { return &[] };
        let shape = &self.operands[self.fusion.view_sources(output).next().expect("a view has a source")].shape;
        &shape[shape.len() - rank..]
    }
}
