//! Chooses a time block's tile and depth, by an estimate of the time that each choice would take.
//!
//! The estimate is in clocks of one SM of an H100. It only has to rank choices, and the tuning table can overrule it.

use super::grid::Grid;
use super::reach::{Boundaries, Halo, Sides, reach};
use super::{cell_strides, is_uniform, point_lists};
use crate::Kernel;
use crate::cuda;
use crate::effort::Effort;
use crate::fusion::{Input, Job, Source, Stepwise};
use crate::schedule::{Limits, WARP, WIDEST_ACCESS};
use crate::site::Failure;

/// The most instructions in a step, times the copies of its code. There is one for each of a thread's cells and, in
/// three dimensions, for each step.
const MAX_INSTRUCTIONS: f64 = 4096.0;
const MAX_INPUTS: usize = 32;
/// The steps of one launch, if a step reads no neighbours. Such a tile could otherwise run for any time.
const MAX_DEPTH: usize = 256;
const MAX_DEPTH_OF_PLANES: usize = 4;
const MAX_CELLS: usize = 48;
/// Of a thread's 128 registers, this many may hold cells from step to step, or from plane to plane.
const HELD_REGISTERS: usize = 64;
const HELD_REGISTERS_OF_PLANES: usize = 80;
/// What a fault takes of those, while it waits to be reported. Visiting points takes as many.
const FAULT_REGISTERS: usize = 8;
/// Each thread has that many registers if an SM holds this many warps.
pub const RESIDENT_WARPS: usize = 16;

const SECTOR: usize = 32;
const BYTES_PER_CLOCK: f64 = 14.5;
const INSTRUCTIONS_PER_CLOCK: f64 = 128.0;
/// The gap between two launches, and the wait for the first loads and the last stores.
const CLOCKS_PER_LAUNCH: f64 = 5000.0;
/// What a single step spends at each cell on addresses and shared memory.
const SINGLE_STEP_INSTRUCTIONS: usize = 24;
/// What a thread spends on a window's barriers, on finding its way in one plane, and on one point of a list.
const BARRIER_INSTRUCTIONS: usize = 24;
const PLANE_INSTRUCTIONS: usize = 32;
const POINT_INSTRUCTIONS: usize = 24;

/// A thread holds `rows` by `columns` cells of a plane. A warp spans the tile's width, and warps are stacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub warps: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Tile {
    pub fn shape(self) -> [usize; 2] {
        [self.warps * self.rows, WARP * self.columns]
    }

    /// The most cells in one access to memory.
    pub fn pack(self) -> usize {
        self.columns.min(8)
    }
}

/// How a launch covers the domain.
pub struct Cover {
    pub tile: Tile,
    pub depth: usize,
    /// The cells around its middle that a block reads and does not store.
    pub halo: Sides,
    /// The cells that a block stores along each axis, and the number of blocks along each.
    pub middle: [usize; 3],
    pub counts: [usize; 3],
    pub shared_bytes: usize,
    /// The estimates for one step.
    clocks: f64,
    bytes: f64,
}

/// What the estimate needs to know of a step.
pub struct Step<'a> {
    job: &'a Job<'a>,
    limits: &'a Limits,
    pub grid: Grid<'a>,
    pub boundaries: Boundaries,
    halos: Vec<Halo>,
    reach: Sides,
    /// The element size and strides of each array that is held in registers. The state comes first.
    held: Vec<(usize, [isize; 3])>,
    state: usize,
    /// That of the kernels which are called at each cell.
    effort: Effort,
}

fn words(bytes: usize) -> usize {
    bytes.div_ceil(4).max(1)
}

/// A kernel whose arguments are the same at every cell is called only once.
fn effort_at_each_cell(job: &Job) -> Effort {
    let mut varies: Vec<bool> = Vec::new();
    for step in &job.fusion.steps {
        varies.push(step.arguments.iter().any(|source| match *source {
            Source::Step { step, .. } => varies[step],
            Source::Input(input) => match job.fusion.inputs[input] {
                Input::Constant(_) | Input::View(..) | Input::StepNumber => false,
                Input::Array(_) | Input::Stepwise(_, Stepwise::Table) => !is_uniform(job, input),
                _ => true,
            },
        }));
    }
    job.fusion.steps.iter().zip(varies).filter(|(_, varies)| *varies).map(|(step, _)| step.kernel.effort()).sum()
}

/// An SM that is given few warps cannot hide their waits.
fn slowness(warps: f64) -> f64 {
    (RESIDENT_WARPS as f64 + 8.0) / (warps.min(RESIDENT_WARPS as f64) + 8.0)
}

impl<'a> Step<'a> {
    /// The error says why no tile can take this step.
    pub fn new(job: &'a Job<'a>, limits: &'a Limits) -> Result<Self, String> {
        let fusion = job.fusion;
        let grid = Grid::of(job)?;
        let has_cells = |input: &usize| {
            fusion.inputs[*input].is_stream() || matches!(fusion.inputs[*input], Input::Stepwise(_, Stepwise::Table))
        };
        if (0..fusion.inputs.len()).filter(has_cells).any(|input| grid.strides(cell_strides(job, input)).is_none()) {
            return Err("an array is not evenly spaced along the axes of its batch".into());
        }
        if grid.has_items() && point_lists(fusion).next().is_some() {
            return Err("its step reads or writes a batch at points".into());
        }
        if let Some(kernel) = fusion.kernels().find(|kernel| kernel.function.effects.open_loop) {
            return Err(format!("`{}` has a loop whose length depends on its data", kernel.name()));
        }
        let checks_radius = |kernel: &&Kernel| kernel.sites().iter().any(|site| site.failure == Failure::Radius);
        if let Some(kernel) = fusion.kernels().find(checks_radius) {
            return Err(format!("`{}` states a radius, so its offsets are not known until it runs", kernel.name()));
        }
        if fusion.inputs.len() > MAX_INPUTS {
            return Err(format!("its step has over {MAX_INPUTS} inputs"));
        }
        let boundaries = Boundaries::of(job, grid.rank).ok_or("only some of the edges along an axis wrap")?;
        let arrays = fusion.inputs.iter().zip(job.operands).enumerate();
        let held = arrays.filter(|(index, (input, _))| matches!(input, Input::Array(_)) && !is_uniform(job, *index));
        Ok(Self {
            job,
            limits,
            grid,
            boundaries,
            halos: Halo::all(fusion, &boundaries),
            reach: reach(fusion, &boundaries),
            held: held
                .map(|(_, (input, operand))| {
                    (input.element().size(), grid.strides(operand.strides).expect("it was tested"))
                })
                .collect(),
            state: super::state_count(fusion),
            effort: effort_at_each_cell(job),
        })
    }

    fn has_planes(&self) -> bool {
        self.grid.rank == 3
    }

    fn size_of(&self, input: usize) -> usize {
        cuda::size_of(self.job.fusion.inputs[input].element())
    }

    /// The registers that each of a thread's cells takes for longer than one kernel's call.
    fn registers_per_cell(&self, depth: usize) -> usize {
        let held: usize = self.held.iter().map(|(size, _)| words(*size)).sum();
        if !self.has_planes() {
            // One array alone still needs room for its next values.
            return held.max(2);
        }
        // A window holds the planes that it reads, and every other array waits for as long as a step lags.
        let windowed = |planes: fn([usize; 2]) -> usize| -> usize {
            self.halos.iter().map(|halo| planes(halo.sides[0]) * words(self.size_of(halo.input))).sum()
        };
        let waiting = held.saturating_sub(windowed(|sides| usize::from(sides != [0; 2]))) * self.reach[0][1];
        depth * (windowed(|[low, high]| low + high) + waiting) + 3 * held
    }

    fn tiles(&self) -> Vec<Tile> {
        let (tuning, held) = (&self.limits.tuning, self.held.iter().map(|(size, _)| words(*size)).sum::<usize>());
        if self.grid.rank == 1 {
            let is_allowed = |columns: &usize| tuning.line_cells == 0 || tuning.line_cells == *columns;
            return [4, 8, 16, 32]
                .into_iter()
                .filter(is_allowed)
                .map(|columns| Tile { warps: 1, rows: 1, columns })
                .collect();
        }
        let given = if held > 2 { tuning.time_block_heavy_warps } else { tuning.time_block_warps };
        let mut tiles = Vec::new();
        for warps in [4, 8, 16].into_iter().filter(|warps| given == 0 || given == *warps) {
            for rows in [1, 2, 3, 4, 6, 8, 12, 16].into_iter().filter(|rows| *rows <= tuning.time_block_rows) {
                let columns = [1, 2, 4, 8].into_iter().filter(|columns| *columns <= tuning.time_block_columns);
                tiles.extend(columns.map(|columns| Tile { warps, rows, columns }));
            }
        }
        tiles
    }

    fn fits(&self, tile: Tile, depth: usize) -> bool {
        let (cells, copies) = (tile.rows * tile.columns, if self.has_planes() { depth } else { 1 });
        let registers = match self.has_planes() {
            true => HELD_REGISTERS_OF_PLANES - if self.job.fusion.can_fail() { FAULT_REGISTERS } else { 0 },
            false => HELD_REGISTERS,
        };
        let is_near = |halo: &Halo| {
            let farthest = halo.sides.map(|[low, high]| low.max(high));
            // A window reaches no further than the next thread's cells, and is mirrored only once.
            farthest[1] <= tile.rows
                && farthest[2] <= tile.columns
                && farthest.iter().zip(self.grid.shape).all(|(radius, length)| *radius < length)
        };
        let rims = |halo: &Halo| (halo.sides[1][0] + halo.sides[1][1]) * tile.columns * words(self.size_of(halo.input));
        let has_extras = self.job.fusion.can_fail() || point_lists(self.job.fusion).next().is_some();
        let held: usize = self.held.iter().map(|(size, _)| words(*size)).sum();
        // The registers that are not held have room for the rims of one window.
        let further_rims: usize = self.halos.iter().skip(1).map(rims).sum();
        cells <= MAX_CELLS
            && (self.has_planes() || cells * held + further_rims <= registers)
            && (self.has_planes() || !has_extras || cells * held + FAULT_REGISTERS <= registers)
            && cells * self.registers_per_cell(depth) <= registers
            && self.halos.iter().all(|halo| is_near(halo) && rims(halo) <= registers / 4)
            && self.effort.written * (cells * copies) as f64 <= MAX_INSTRUCTIONS
    }

    /// The bytes of sectors that a warp's accesses touch, for each element that they move.
    fn bytes_per_element(&self, tile: Tile, size: usize, [_, row, column]: [isize; 3]) -> f64 {
        let is_packed =
            column == 1 && self.grid.shape[2].is_multiple_of(tile.pack()) && row % tile.pack() as isize == 0;
        let pack =
            if is_packed && size.is_power_of_two() { (WIDEST_ACCESS as usize / size).clamp(1, tile.pack()) } else { 1 };
        let lane_to_lane = size * tile.columns * column.unsigned_abs();
        lane_to_lane.min(SECTOR.max(size * pack)).max(1) as f64 / pack as f64
    }

    fn instructions_per_cell(&self, tile: Tile) -> f64 {
        let exchange = |halo: &Halo| {
            let [_, rows, columns] = halo.sides.map(|[low, high]| low + high);
            let planes = if halo.reads_diagonals { 1 + halo.sides[0][0] + halo.sides[0][1] } else { 1 };
            let moves = (2 * rows * tile.columns + 2 * columns * tile.rows) * words(self.size_of(halo.input));
            planes * (moves + BARRIER_INSTRUCTIONS)
        };
        let per_thread =
            self.halos.iter().map(exchange).sum::<usize>() + usize::from(self.has_planes()) * PLANE_INSTRUCTIONS;
        self.arithmetic() + per_thread as f64 / (tile.rows * tile.columns) as f64
    }

    fn arithmetic(&self) -> f64 {
        self.effort.executed + 1.0
    }

    fn cover(&self, tile: Tile, depth: usize, planes: usize) -> Option<Cover> {
        let (shape, [height, width], fusion) = (self.grid.shape, tile.shape(), self.job.fusion);
        let mut halo = self.reach.map(|sides| sides.map(|side| side * depth));
        // Rows then start on whole memory sectors, and packs stay aligned.
        let smallest = self.held.iter().map(|(size, _)| *size).min().unwrap_or(1).max(1);
        halo[2] =
            halo[2].map(|side| side.next_multiple_of((SECTOR / smallest).next_power_of_two().clamp(tile.pack(), 8)));
        let margins = halo.map(|[low, high]| low + high);
        let middle = [planes, height.checked_sub(margins[1])?, width.checked_sub(margins[2])?];
        // A cell is wrapped only once, and is in a tile only once.
        let wrapped = [margins[0], height, width];
        if middle.contains(&0) || (0..3).any(|axis| self.boundaries.periodic[axis] && wrapped[axis] > shape[axis]) {
            return None;
        }
        let passed = self.halos.iter().map(|halo| halo.input).chain(point_lists(fusion));
        let shared_bytes = passed.map(|input| self.size_of(input).max(1)).max().unwrap_or(0) * height * (width + 1);
        if shared_bytes > self.limits.shared_bytes_per_block * tile.warps / RESIDENT_WARPS && tile.warps > 1
            || shared_bytes > self.limits.shared_bytes_per_block
        {
            return None;
        }

        let counts = [0, 1, 2].map(|axis| shape[axis].div_ceil(middle[axis]));
        let (blocks, cells) = (counts.iter().product::<usize>() as f64, shape.iter().product::<usize>() as f64);
        let read = [0, 1, 2].map(|axis| {
            let seams = counts[axis] - usize::from(!self.boundaries.periodic[axis]);
            (shape[axis] + seams * margins[axis]) as f64
        });
        let per_element = |(size, strides): &(usize, [isize; 3])| self.bytes_per_element(tile, *size, *strides);
        let (loaded, stored) = (self.held.iter().map(per_element), self.held[..self.state].iter().map(per_element));
        let points = |input: usize| self.job.operands[input].shape[1] * super::update_length(self.job, input);
        let moves = |input: usize| if self.job.operands[input].strides[0] == 0 { 1 } else { depth };
        let listed = point_lists(fusion).map(|input| points(input) * moves(input)).sum::<usize>() as f64;
        let bytes =
            read.iter().product::<f64>() * loaded.sum::<f64>() + cells * stored.sum::<f64>() + blocks * listed * 8.0;

        let updates = ((middle[0] + margins[0]) * height * width * depth) as f64;
        let instructions = updates * self.instructions_per_cell(tile) + listed * POINT_INSTRUCTIONS as f64;
        let block = bytes / blocks / BYTES_PER_CLOCK + instructions / INSTRUCTIONS_PER_CLOCK;
        let in_turn = (blocks / self.limits.multiprocessors as f64).ceil();
        // A lone block of rows cannot load while it computes.
        let is_alone = !self.has_planes() && (tile.warps == RESIDENT_WARPS || in_turn < 2.0);
        let slowness = slowness(in_turn * tile.warps as f64) * if is_alone { 1.25 } else { 1.0 };
        let turns = self.job.steps.len().div_ceil(depth) as f64 / self.job.steps.len() as f64;
        let clocks = (in_turn * block * slowness + CLOCKS_PER_LAUNCH) * turns;
        Some(Cover { tile, depth, halo, middle, counts, shared_bytes, clocks, bytes: bytes * turns })
    }

    /// Every way to take this many steps in a launch.
    fn covers(&self, depth: usize) -> impl Iterator<Item = Cover> {
        // Any other block has just one plane.
        let planes = if self.has_planes() { self.grid.shape[0] } else { 1 };
        let chunks = (1..=16).chain((5..=12).map(|power| 1 << power)).take_while(move |chunks| *chunks <= planes);
        let tiles = self.tiles().into_iter().filter(move |tile| self.fits(*tile, depth));
        tiles.flat_map(move |tile| {
            chunks.clone().filter_map(move |chunks| self.cover(tile, depth, planes.div_ceil(chunks)))
        })
    }

    /// The fastest cover, and among those that give every SM a block if there are any.
    fn best(&self, covers: impl Iterator<Item = Cover>) -> Option<Cover> {
        let leaves_idle = |cover: &Cover| cover.counts.iter().product::<usize>() < self.limits.multiprocessors;
        covers.min_by(|a, b| leaves_idle(a).cmp(&leaves_idle(b)).then(a.clocks.total_cmp(&b.clocks)))
    }

    /// It never moves as many bytes as single steps would, if any cover does not.
    pub fn best_at(&self, depth: usize) -> Option<Cover> {
        let (_, bytes) = self.single_step();
        self.best(self.covers(depth).filter(|cover| cover.bytes < bytes)).or_else(|| self.best(self.covers(depth)))
    }

    /// The least clocks and bytes that a step takes with a launch for each of its passes.
    fn single_step(&self) -> (f64, f64) {
        let (fusion, cells) = (self.job.fusion, self.grid.shape.iter().product::<usize>() as f64);
        let is_handed_on = |output: &&Source| output.input().is_some_and(|input| input < self.state);
        let written = fusion.outputs[..self.state].iter().filter(|output| !is_handed_on(output));
        let read = self.held.iter().filter(|(_, strides)| strides[2] != 0).map(|(size, _)| *size);
        let bytes = cells * read.chain(written.map(|output| fusion.type_of(*output).size())).sum::<usize>() as f64;
        let instructions = cells * (self.arithmetic() + SINGLE_STEP_INSTRUCTIONS as f64);
        let has_table = fusion.inputs.iter().any(|input| matches!(input, Input::Stepwise(_, Stepwise::Table)));
        let launches = 1 + usize::from(has_table) + 2 * point_lists(fusion).count();
        let work = bytes / BYTES_PER_CLOCK + instructions / INSTRUCTIONS_PER_CLOCK;
        let multiprocessors = self.limits.multiprocessors as f64;
        (
            work / multiprocessors * slowness(cells / multiprocessors / (2 * WARP) as f64)
                + CLOCKS_PER_LAUNCH * launches as f64,
            bytes,
        )
    }

    /// The steps that each launch should take, out of all those of the job, or why it should take only one.
    fn depth(&self) -> Result<usize, String> {
        let (tuning, steps) = (&self.limits.tuning, self.job.steps.len());
        let farthest = self.reach.as_flattened().iter().copied().max().unwrap_or(0);
        let (given, most) = match self.grid.rank {
            1 => (0, tuning.line_depth.checked_div(farthest)),
            2 => (tuning.time_block_depth, WARP.checked_div(farthest)),
            _ => (tuning.time_block_planes_depth, Some(MAX_DEPTH_OF_PLANES)),
        };
        if given == 1 || tuning.time_block_depth == 1 {
            return Err("the tuning table asks for single steps".into());
        }
        // The steps are shared out evenly, so that the last launch is not a shallow one.
        let most = if given > 0 { given } else { most.unwrap_or(MAX_DEPTH) }.min(steps);
        let depths = (2..=most).rev().filter(|depth| steps.div_ceil(steps.div_ceil(*depth)) == *depth || *depth == 2);
        let mut covers = depths.filter_map(|depth| self.best_at(depth)).peekable();
        let deepest = covers.peek().map(|cover| cover.depth).ok_or_else(|| self.why_no_tile())?;
        if given > 0 {
            return Ok(deepest);
        }
        let (clocks, bytes) = self.single_step();
        let best = self.best(covers.filter(|cover| cover.clocks < clocks && cover.bytes < bytes));
        best.map(|cover| cover.depth).ok_or_else(|| "single steps should be as fast, by its cost model".into())
    }

    fn why_no_tile(&self) -> String {
        let fusion = self.job.fusion;
        let name = |kernel: Option<&'static Kernel>| kernel.map_or("a copy", Kernel::name);
        let widest = |kernel: &&Kernel| kernel.parameters.iter().flat_map(|parameter| &parameter.radius).max().copied();
        if 2.0 * self.effort.written > MAX_INSTRUCTIONS {
            let longest = name(fusion.kernels().max_by_key(|kernel| kernel.cost()));
            format!("its step is too long to unroll over a tile, and `{longest}` is the longest part")
        } else if self.registers_per_cell(2) > HELD_REGISTERS / 2 {
            "its arrays are too many to hold in registers".into()
        } else if self.tiles().into_iter().any(|tile| self.fits(tile, 2)) && self.boundaries.periodic.contains(&true) {
            "its arrays wrap, and are smaller than a tile".into()
        } else {
            let furthest = name(fusion.kernels().max_by_key(widest));
            format!("its step reads too far for a tile in registers, and `{furthest}` reads furthest")
        }
    }
}

/// The steps that one launch should take, out of all those of the job. The error says why it should take only one.
pub fn depth(job: &Job, limits: Limits) -> Result<usize, String> {
    Step::new(job, &limits)?.depth()
}
