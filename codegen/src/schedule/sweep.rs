//! Time blocking: a block holds a tile in registers for several steps. Its rim goes stale by the
//! step's reach each time, so tiles overlap, and only their middles are stored.

use super::glue::step_call;
use super::params::Params;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Parts, Variant};
use crate::Kernel;
use crate::cuda::{self, Module, lane_suffixes};
use crate::fusion::{Edge, Fusion, Input, Job, Source};
use crate::geometry::padded;
use crate::tuning::Tuning;

/// A step costs this much for each of a thread's cells, all unrolled.
const MAX_COST: usize = 200;
/// For steps that read no neighbours, and so could run for any time.
const MAX_DEPTH: usize = 256;

/// A thread holds `rows` by `columns` cells. A warp spans the tile's width, and warps are stacked.
struct Tile {
    warps: usize,
    rows: usize,
    columns: usize,
}

impl Tile {
    /// The most cells whose values fit in about half of 128 registers.
    fn new(fusion: &Fusion, rank: usize, tuning: &Tuning) -> Result<Self, &'static str> {
        let held = fusion.inputs.iter().filter(|input| matches!(input, Input::Array(_)));
        let (warps, rows, columns) = match (rank, held.map(|input| input.element().size().max(4)).sum::<usize>()) {
            (_, 33..) => return Err("its arrays are too many to hold in registers"),
            (1, ..=16) => (1, 1, tuning.line_cells),
            (1, _) => (1, 1, tuning.line_cells / 2),
            (2, ..=8) => (tuning.sweep_warps, tuning.sweep_rows, 4),
            (2, ..=16) => (16, tuning.sweep_rows / 2, 4),
            (2, _) => (16, tuning.sweep_rows / 4, 4),
            _ => return Err("a GPU does so only in one and two dimensions"),
        };
        Ok(Self { warps, rows, columns })
    }

    fn shape(&self) -> [usize; 2] {
        [self.warps * self.rows, 32 * self.columns]
    }

    fn shared_bytes(&self, fusion: &Fusion) -> usize {
        let largest = halos(fusion).map(|(index, ..)| cuda::size_of(fusion.inputs[index].element())).max();
        largest.unwrap_or(0) * self.shape()[0] * (self.shape()[1] + 1)
    }
}

/// Each window's input number, what it looks at, and its radius.
fn halos(fusion: &Fusion) -> impl Iterator<Item = (usize, Source, [usize; 2])> {
    fusion.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        Input::Halo(_, radius, source) => Some((index, *source, padded(radius, 0))),
        _ => None,
    })
}

/// How far one step carries a value, along each axis.
fn reach(fusion: &Fusion) -> [usize; 2] {
    fn of(source: Source, fusion: &Fusion, steps: &[[usize; 2]]) -> [usize; 2] {
        match source {
            Source::Step { step, .. } => steps[step],
            Source::Input(input) => match halos(fusion).find(|(index, ..)| *index == input) {
                Some((_, source, radius)) => [0, 1].map(|axis| radius[axis] + of(source, fusion, steps)[axis]),
                None => [0; 2],
            },
        }
    }
    let furthest = |sources: &[Source], steps: &[[usize; 2]]| {
        [0, 1].map(|axis| sources.iter().map(|source| of(*source, fusion, steps)[axis]).max().unwrap_or(0))
    };
    let mut steps = Vec::new();
    for step in &fusion.steps {
        steps.push(furthest(&step.arguments, &steps));
    }
    furthest(&fusion.outputs, &steps)
}

/// For each axis, whether every window wraps both of its sides. `None` if only some do.
fn periodic(job: &Job) -> Option<[bool; 2]> {
    let axis = |axis: usize| {
        let sides = || halos(job.fusion).flat_map(|(index, ..)| &job.operands[index].edges[2 * axis..][..2]);
        let wraps = sides().any(|edge| *edge == Edge::Wrap);
        sides().all(|edge| (*edge == Edge::Wrap) == wraps).then_some(wraps)
    };
    Some(padded(&(0..job.domain.len()).map(axis).collect::<Option<Vec<_>>>()?, false))
}

/// The most steps that one launch should take, or why this schedule cannot run them.
pub fn depth(job: &Job, limits: Limits) -> Result<usize, String> {
    let (fusion, tile) = (job.fusion, Tile::new(job.fusion, job.domain.len(), &limits.tuning)?);
    let (shape, size) = (padded::<_, 2>(job.domain, 1), tile.shape());
    if let Some(kernel) = fusion.kernels().find(|kernel| kernel.function.effects.guarded()) {
        let name = kernel.name();
        return Err(match kernel.sites().first() {
            Some(site) => format!("`{name}` can fail, at {}:{}", site.file, site.line),
            None => format!("`{name}` has a loop whose length depends on its data"),
        });
    }
    if fusion.cost() > MAX_COST || fusion.inputs.len() > 32 {
        let longest = fusion.kernels().max_by_key(|kernel| kernel.cost()).map_or("a copy", |kernel| kernel.name());
        return Err(format!("its step is too long to unroll over a tile, and `{longest}` is the longest part"));
    }
    if shape[0] < size[0] || shape[1] < size[1] {
        return Err("its arrays are smaller than a tile".into());
    }
    periodic(job).ok_or("only some of the edges along an axis wrap")?;
    let halo = match job.domain.len() {
        1 => [0, size[1] * limits.tuning.line_depth / 512],
        _ => size.map(|side| side * limits.tuning.sweep_depth / 64),
    };
    let steps = halo.into_iter().zip(reach(fusion)).map(|(halo, reach)| halo.checked_div(reach).unwrap_or(MAX_DEPTH));
    let near = halos(fusion).all(|(_, _, radius)| radius[0] <= tile.rows.min(2) && radius[1] <= tile.columns);
    let depth = steps.min().filter(|depth| near && *depth >= 2).ok_or_else(|| {
        let widest = |kernel: &&Kernel| kernel.parameters.iter().flat_map(|parameter| &parameter.radius).max().copied();
        let name = fusion.kernels().max_by_key(widest).map_or("a copy", |kernel| kernel.name());
        format!("its step reads too far for a tile in registers, and `{name}` reads furthest")
    })?;
    if tile.shared_bytes(fusion) > limits.shared_bytes_per_block {
        return Err("a tile does not fit in this card's shared memory".into());
    }
    Ok(depth)
}

pub fn choose(job: &Job, tuning: &Tuning, streams: &mut Streams, params: &mut Params) -> Choice {
    let (fusion, tile) = (job.fusion, Tile::new(job.fusion, job.domain.len(), tuning).expect("`depth` accepted it"));
    let (shape, size, reach) = (padded::<_, 2>(job.domain, 1), tile.shape(), reach(job.fusion));
    // Whole sectors along x, which also keeps packs aligned.
    let halo = [job.steps.len() * reach[0], (job.steps.len() * reach[1]).next_multiple_of(8)];
    let counts = [0, 1].map(|axis| shape[axis].div_ceil(size[axis] - 2 * halo[axis]));
    let periodic = periodic(job).expect("`depth` accepted it").map(usize::from);
    params.field(|_| "Extent extent;".into(), shape.into_iter().chain(halo).chain(periodic).map(|value| value as u64));
    params.divisor("tiles_x", counts[1]);
    params.first_step(job);
    params.number("steps", job.steps.len());

    let constants = [("RANK", job.domain.len()), ("WARPS", tile.warps), ("ROWS", tile.rows), ("COLUMNS", tile.columns)];
    let launch = Launch {
        threads: 32 * tile.warps,
        shared_bytes: tile.shared_bytes(fusion),
        ..Launch::of(counts[0] * counts[1])
    };
    let mut choice = Choice::new(&constants, launch);
    let packs = |address: u64, [row, column]: [isize; 2]| {
        shape[1].is_multiple_of(tile.columns)
            && column == 1
            && row % tile.columns as isize == 0
            && address.is_multiple_of(16)
    };
    for (index, operand) in job.operands.iter().enumerate().filter(|(index, _)| fusion.inputs[*index].is_stream()) {
        let strides = padded(operand.strides, 0);
        params.field(|_| format!("isize stride{index}[2];"), strides.map(|stride| stride as u64));
        choice.constants.push(("", packs(operand.address, strides).into()));
    }
    choice.constants.push(("PACKED", job.outputs.iter().all(|address| packs(*address, [0, 1])).into()));
    streams.forget();
    choice
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    let mut loads = String::new();
    for ((index, input), packed) in
        fusion.inputs.iter().enumerate().filter(|(_, input)| input.is_stream()).zip(variant.unnamed())
    {
        if let Input::Array(element) = input {
            loads += &format!("    Cells<{}> in{index};\n", module.ty(element));
            loads += &format!("    load_cells<{}>(in{index}, p.in{index}, p.stride{index}, place);\n", packed == 1);
        }
    }
    let cells = |source: Source| match source {
        Source::Input(index) => format!("in{index}"),
        Source::Step { step, component: lane } => format!("step{step}_{lane}"),
    };
    let value = |source: &Source| match (
        *source,
        if let Source::Input(index) = source { fusion.inputs.get(*index) } else { None },
    ) {
        (Source::Input(index), Some(Input::Constant(_) | Input::View(..))) => format!("p.in{index}"),
        (Source::Input(index), Some(Input::Halo(..))) => format!("in{index}.window(place, i, j)"),
        (Source::Input(index), Some(Input::Position)) => format!("p.in{index} + place.offset(p.stride{index}, i, j)"),
        (_, Some(Input::StepNumber)) => "p.first_step + step".into(),
        (source, _) => format!("{}[i][j]", cells(source)),
    };

    let mut body = String::new();
    for (number, step) in fusion.steps.iter().enumerate() {
        for (index, source, [y, x]) in
            halos(fusion).filter(|(index, ..)| step.arguments.contains(&Source::Input(*index)))
        {
            let element = module.ty(fusion.inputs[index].element());
            body += &format!(
                "        const Patch<{element}, {y}, {x}> in{index}({}, p.in{index}, place);\n",
                cells(source)
            );
        }
        let mut results = String::new();
        for (lane, suffix) in lane_suffixes(&step.kernel.function.result).iter().enumerate() {
            let name = cells(Source::Step { step: number, component: lane });
            body += &format!("        Cells<{}> {name};\n", module.ty(&step.kernel.results[lane]));
            results += &format!("            {name}[i][j] = result{suffix};\n");
        }
        let call = step_call(step, &value, module);
        body += &format!(
            "        each_cell([&](int i, int j) {{\n            const auto result = {call};\n{results}        }});\n"
        );
    }
    let [mut next, mut rotate, mut stores] = [const { String::new() }; 3];
    for (index, output) in fusion.outputs.iter().enumerate() {
        next += &format!("            const auto next{index} = {};\n", value(output));
        rotate += &format!("            in{index}[i][j] = next{index};\n");
        stores += &format!("    store_cells(p.out{index}, in{index}, place);\n");
    }
    body += &format!("        each_cell([&](int i, int j) {{\n{next}{rotate}        }});\n");
    Parts {
        summary: "Each thread keeps ROWS x COLUMNS cells in registers for several steps, and trades their rims with its neighbours.",
        library: concat!(include_str!("edges.cuh"), include_str!("sweep.cuh")),
        template: include_str!("sweep.cu")
            .replace("$LOADS\n", &loads)
            .replace("$STEP\n", &body)
            .replace("$STORES\n", &stores),
        ..Parts::default()
    }
}
