//! Kernels that run as one pass over a domain, and the data that one such pass is given.

mod fieldwise;
mod job;
mod segments;
mod sorting;
mod stretch;

use smallvec::SmallVec;

pub use fieldwise::{Operator, Rule, rules as fieldwise_rules};
pub use job::{Along, Edge, Job, Operand, Updates};
pub use segments::{SEGMENT_RADIX, SegmentResults};
pub use sorting::Role;
pub use stretch::{Stepwise, Stretch, Tap};

use crate::Kernel;
use crate::site::Site;
use crate::types::Type;

/// What one pass computes at each position. It holds no size or address, so it can be the key of compiled code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fusion {
    pub pattern: Pattern,
    pub inputs: SmallVec<[Input; 4]>,
    /// The calls of kernels, in the order that they are evaluated.
    pub steps: SmallVec<[Step; 2]>,
    pub outputs: SmallVec<[Source; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Each position's outputs come from the inputs at that position.
    Map,
    /// Some inputs are windows.
    Stencil,
    /// Some outputs are views, to be copied whole.
    Gather,
    /// The outputs are the components of one value, which the function combines.
    Reduce { function: &'static Kernel },
    /// As for `Reduce`, but every prefix of a sequence gives a result.
    Scan {
        function: &'static Kernel,
        /// For an exclusive scan, the first of the inputs that hold the identity's components.
        identity: Option<usize>,
    },
    /// As for `Reduce` or `Scan`, in each segment of the last axis. [`Along::k`] is the number of segments in a line.
    Segments {
        function: &'static Kernel,
        results: SegmentResults,
        /// The input that says where each segment starts, and where the last one ends. It has been checked, unless the
        /// job follows a fault. The identity's components come after it.
        offsets: usize,
    },
    /// Moves some positions' values to the front of arrays of [`Along::k`] elements. The job's last output is how many
    /// such positions there are.
    Compress {
        /// If this is set, the one output is kept where it differs from the value before it, and the job's second output
        /// is the length of each such run. Otherwise the fusion's last output is a mask, and is not stored.
        finds_runs: bool,
        /// The first of the inputs that fill the rest of each array.
        padding: usize,
    },
    /// The first output is ranked. A second one gives each value's index, which is otherwise its coordinate.
    TopK { largest: bool },
    /// The last output is a key, and the others are put in its rising order. The job has no address for the key.
    Sort,
    /// It has no steps, and its inputs are the views that [`Job::updates`] names. The function combines
    /// each value with what is in the target. With none, the last writer wins.
    Scatter { function: Option<&'static Kernel> },
    /// A scatter that computes its own updates, each of which is one element. The outputs are the components of an
    /// update's value, and then its row. The job has no address for that last output.
    Binning {
        function: &'static Kernel,
        /// The target is the user's own array, so a fault in any step must leave it as it was.
        in_place: bool,
    },
    /// The first step is a fold along each pair of rows, one from each of these two inputs.
    Pairwise { left: usize, right: usize },
    /// Maps and reductions along [`Along::axes`], which are the last axes. Some steps and outputs have one value for
    /// each row. It may instead be one scan along any axis, with maps before and after it.
    Chain(Links),
    /// Several steps of a loop.
    TimeBlock {
        /// This many first inputs are the loop's state, which the outputs replace after each step.
        state: usize,
    },
}

/// What a chain's steps and outputs are. Each word has a bit for each of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Links {
    /// The steps that reduce a row. The arguments of such a step are the components of one term.
    pub reductions: u64,
    /// The other steps that are computed once for each row.
    pub row_steps: u64,
    pub row_outputs: u64,
    /// The first step of each pass that the chain was made from. Faults rank as those passes would meet them.
    pub pass_starts: u64,
    /// The first steps of those passes that can fail, and whose domain lacks the axes along the rows.
    pub dropped_axes: u64,
    /// A chain that has a scan has no reductions, and cannot fail.
    pub scan: Option<ScanLink>,
}

/// The scan of a chain. The steps after it read only its results and constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScanLink {
    /// The arguments of this step are the components of one term.
    pub step: usize,
    /// As for [`Pattern::Scan`].
    pub identity: Option<usize>,
}

impl Links {
    pub fn is_reduction(self, step: usize) -> bool {
        self.reductions >> step & 1 == 1
    }

    pub fn is_scan(self, step: usize) -> bool {
        self.scan.is_some_and(|scan| scan.step == step)
    }

    pub fn gives_row_value(self, step: usize) -> bool {
        (self.reductions | self.row_steps) >> step & 1 == 1
    }

    /// The first step of the pass that a step came from.
    pub fn pass_start(self, step: usize) -> usize {
        (self.pass_starts & u64::MAX >> (63 - step)).ilog2() as usize
    }

    pub fn is_row_output(self, output: usize) -> bool {
        self.row_outputs >> output & 1 == 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// One value, which is the same at every position.
    Constant(Type),
    /// An array that has an element for each position.
    Array(Type),
    /// A coordinate. It is read like an array whose elements are their own offsets.
    Position,
    /// A whole array of this rank, which kernels index for themselves.
    View(Type, usize),
    /// A window on an array, with its radius along each axis.
    Window(Type, &'static [usize]),
    /// One of the two matrices whose rows a pairwise fold pairs up. In a batch, it has the domain's leading axes too.
    Rows(Type),
    /// In a time block, a window on another of its values.
    Halo(Type, &'static [usize], Source),
    /// In a time block, the number of the step.
    StepNumber,
    /// A table, a list of points or a tape, with a row for each step of a stretch.
    Stepwise(Type, Stepwise),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub kernel: &'static Kernel,
    /// Where the value for each component of the kernel's parameters comes from.
    pub arguments: SmallVec<[Source; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Input(usize),
    Step { step: usize, component: usize },
}

impl Pattern {
    /// The reduction's function, if there is one.
    pub fn combiner(self) -> Option<&'static Kernel> {
        match self {
            Self::Reduce { function }
            | Self::Scan { function, .. }
            | Self::Segments { function, .. }
            | Self::Binning { function, .. } => Some(function),
            Self::Scatter { function } => function,
            Self::Map
            | Self::Stencil
            | Self::Gather
            | Self::Compress { .. }
            | Self::TopK { .. }
            | Self::Sort
            | Self::Chain(_)
            | Self::Pairwise { .. }
            | Self::TimeBlock { .. } => None,
        }
    }

    /// Whether each result depends on a whole sequence, along [`Along::axes`].
    pub fn works_along_sequences(self) -> bool {
        match self {
            Self::Reduce { .. } | Self::Scan { .. } | Self::TopK { .. } | Self::Sort | Self::Chain(_) => true,
            Self::Segments { .. } | Self::Compress { .. } => true,
            Self::Map
            | Self::Stencil
            | Self::Gather
            | Self::Scatter { .. }
            | Self::Binning { .. }
            | Self::Pairwise { .. }
            | Self::TimeBlock { .. } => false,
        }
    }

    /// What a pass of this pattern is called, for people.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Stencil => "stencil",
            Self::Gather => "row gather",
            Self::Reduce { .. } => "reduction",
            Self::Scan { .. } | Self::Chain(Links { scan: Some(_), .. }) => "scan",
            Self::Segments { results: SegmentResults::Totals, .. } => "reduction of segments",
            Self::Segments { .. } => "scan of segments",
            Self::Compress { .. } => "compression",
            Self::TopK { .. } => "top-k",
            Self::Sort => "sort",
            Self::Scatter { .. } | Self::Binning { .. } => "scatter",
            Self::Pairwise { .. } => "pairwise fold",
            Self::Chain(_) => "chain of row passes",
            Self::TimeBlock { .. } => "time block",
        }
    }

    /// What stands in for a kernel's name, in a pass that has no function of the user's.
    pub fn stand_in_name(self) -> &'static str {
        match self {
            Self::TopK { largest: true } => "top_k",
            Self::TopK { largest: false } => "bottom_k",
            Self::Sort => "sort",
            Self::Compress { finds_runs: true, .. } => "runs",
            Self::Compress { finds_runs: false, .. } => "compress",
            Self::Scatter { .. } => "scatter",
            Self::Map | Self::Stencil | Self::Gather | Self::TimeBlock { .. } => "copy",
            Self::Reduce { .. }
            | Self::Scan { .. }
            | Self::Segments { .. }
            | Self::Binning { .. }
            | Self::Chain(_)
            | Self::Pairwise { .. } => unreachable!("it always has a function"),
        }
    }
}

impl Source {
    pub fn input(self) -> Option<usize> {
        if let Self::Input(input) = self { Some(input) } else { None }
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
            | Self::Halo(ty, ..)
            | Self::Stepwise(ty, _) => ty,
            Self::Position | Self::StepNumber => {
                static POSITION: Type = Type::USIZE;
                &POSITION
            }
        }
    }

    /// Whether it has a value of its own at each position.
    pub fn is_stream(&self) -> bool {
        match self {
            Self::Array(_) | Self::Position => true,
            Self::Constant(_)
            | Self::View(..)
            | Self::Window(..)
            | Self::Rows(_)
            | Self::Halo(..)
            | Self::StepNumber
            | Self::Stepwise(..) => false,
        }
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

    /// The inputs that have a value of their own at each position, with their numbers.
    pub fn streams(&self) -> impl Iterator<Item = (usize, &Input)> {
        self.inputs.iter().enumerate().filter(|(_, input)| input.is_stream())
    }

    pub fn type_of(&self, source: Source) -> &Type {
        match source {
            Source::Input(input) => self.inputs[input].element(),
            Source::Step { step, component } => &self.steps[step].kernel.results[component],
        }
    }

    /// For a chain, what its steps and outputs are.
    pub fn links(&self) -> Links {
        let Pattern::Chain(links) = self.pattern else { unreachable!("only a chain has links") };
        links
    }

    /// The number of the step that scans, if it is a chain that has one.
    pub fn scan_step(&self) -> Option<usize> {
        if let Pattern::Chain(links) = self.pattern { links.scan.map(|scan| scan.step) } else { None }
    }

    /// The pattern's combining function, or that of a chain's scan.
    pub fn combiner(&self) -> Option<&'static Kernel> {
        self.pattern.combiner().or_else(|| Some(self.steps[self.scan_step()?].kernel))
    }

    /// For binning, the row of the target that each update goes to.
    pub fn binned_row(&self) -> Source {
        assert!(matches!(self.pattern, Pattern::Binning { .. }));
        self.outputs[self.outputs.len() - 1]
    }

    /// The steps' kernels, then the one that combines.
    pub fn kernels(&self) -> impl Iterator<Item = &'static Kernel> {
        self.steps.iter().map(|step| step.kernel).chain(self.pattern.combiner())
    }

    /// The name that errors give it, which is that of the kernel that gives its result.
    pub fn name(&self) -> &'static str {
        self.kernels().last().map_or_else(|| self.pattern.stand_in_name(), Kernel::name)
    }

    /// Whether its last bits may lawfully differ between devices.
    pub fn is_approximate(&self) -> bool {
        self.kernels().any(Kernel::is_approximate)
    }

    pub fn cost(&self) -> usize {
        self.kernels().fold(0, |total, kernel| total.saturating_add(kernel.cost()))
    }

    pub fn can_fail(&self) -> bool {
        self.kernels().any(|kernel| !kernel.sites().is_empty())
    }

    /// Whether one of its kernels has a loop whose length depends on data.
    pub fn has_open_loop(&self) -> bool {
        self.kernels().any(|kernel| kernel.function.effects.open_loop)
    }

    /// Whether generated code watches for faults. Those may be its own, or earlier ones whose meaningless values could
    /// keep a loop from ending, or send a scatter or a segment out of range.
    pub fn is_guarded(&self) -> bool {
        match self.pattern {
            Pattern::Scatter { .. } | Pattern::Binning { .. } | Pattern::Segments { .. } => true,
            Pattern::Map
            | Pattern::Stencil
            | Pattern::Gather
            | Pattern::Reduce { .. }
            | Pattern::Scan { .. }
            | Pattern::Compress { .. }
            | Pattern::TopK { .. }
            | Pattern::Sort
            | Pattern::Chain(_)
            | Pattern::Pairwise { .. }
            | Pattern::TimeBlock { .. } => self.kernels().any(|kernel| kernel.function.effects.guarded()),
        }
    }

    /// Every place where one of its kernels can fail. Generated code numbers them from 1.
    pub fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::new();
        for site in self.kernels().flat_map(Kernel::sites) {
            if !sites.contains(site) {
                sites.push(*site);
            }
        }
        sites
    }

    /// The kernel that an input is first passed to, and the name of that parameter.
    pub fn reader_of(&self, input: usize) -> Option<(&'static Kernel, &'static str)> {
        self.steps.iter().find_map(|step| {
            let component = step.arguments.iter().position(|source| *source == Source::Input(input))?;
            Some((step.kernel, step.kernel.parameters[component].name))
        })
    }

    pub fn input_name(&self, input: usize) -> Option<&'static str> {
        self.reader_of(input).map(|(_, name)| name)
    }

    /// The inputs that a view among the outputs may be a part of.
    pub fn view_sources(&self, output: Source) -> impl Iterator<Item = usize> {
        let Source::Step { step, component } = output else { unreachable!("only kernels return views") };
        let step = &self.steps[step];
        step.kernel.result_sources[component].iter().map(|parameter| match step.arguments[*parameter] {
            Source::Input(input) => input,
            Source::Step { .. } => unreachable!("views are always stored"),
        })
    }
}
