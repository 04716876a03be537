//! Whether several steps of a loop can share one pass over memory, on any device.
//!
//! The *field* is the large arrays of one shape that a step changes. Each of its cells must depend only on cells near
//! it. The step may also hold small passes, in the other [`Role`]s.

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::fusion::{Edge, Input, Pattern, Source};
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::point_reads::{Dependence, point_reads};
use rustc_hash::FxHashMap;

use super::draft::DraftLoop;
use crate::backend::{Origin, Part, Role, Wavefront};
use crate::kernel::registry::BuiltIn;
use crate::program::{Buffer, BufferId, Command, Feed, Pass, Place, Value};

/// A pass is small if the field has this many cells for each of its positions.
const CELLS_PER_SMALL_POSITION: usize = 8;
/// The field must have this many cells for each that a step reads or writes as a point, since a point takes about as
/// long as blocking saves on that many cells.
pub const CELLS_PER_POINT: usize = 128;

/// The role of each buffer that a loop's step writes, and of each part of its state.
pub type Roles = FxHashMap<BufferId, Role>;

/// A step in which each cell depends only on cells near it.
pub struct LocalStep {
    pub wavefront: Wavefront,
    /// The bytes at one position, in all the arrays that the step reads and never changes.
    pub fixed_bytes: usize,
    /// One for each of the step's passes, and then for each of the record's.
    pub parts: Vec<Part>,
    pub roles: Roles,
}

/// What a user would call the work that gives a pass's result.
pub fn subject(pass: &Pass) -> String {
    match pass.functions.last().map(|function| (function.kernel.name(), function.built_in)) {
        Some((name, None)) => format!("`{name}`"),
        Some((_, Some(BuiltIn::Slice))) => "a slice".into(),
        Some((_, Some(BuiltIn::Scatter))) => "a scatter".into(),
        Some((_, Some(BuiltIn::Replication))) | None => "a copy".into(),
    }
}

/// Names a command whose results do not each depend on nearby cells alone.
fn far_reaching(command: &Command) -> Option<String> {
    let Some(pass) = command.pass() else { return Some("another loop".into()) };
    let named = match pass.fusion.pattern {
        Pattern::Map | Pattern::Stencil | Pattern::TimeBlock { .. } => return None,
        Pattern::TopK { .. } | Pattern::Sort | Pattern::Chain(_) | Pattern::Scatter { function: None } => String::new(),
        Pattern::Compress { .. } => String::new(),
        Pattern::Pairwise { .. } => format!(", `{}`", pass.fusion.steps[0].kernel.name()),
        Pattern::Gather
        | Pattern::Reduce { .. }
        | Pattern::Scan { .. }
        | Pattern::Segments { .. }
        | Pattern::Scatter { .. }
        | Pattern::Binning { .. } => {
            format!(", {}", subject(pass))
        }
    };
    Some(format!("a {}{named}", pass.fusion.pattern.noun()))
}

fn count(shape: &[usize]) -> usize {
    shape.iter().product()
}

fn is_local(pass: &Pass) -> bool {
    matches!(pass.fusion.pattern, Pattern::Map | Pattern::Stencil)
}

pub fn is_scatter(pass: &Pass) -> bool {
    matches!(pass.fusion.pattern, Pattern::Scatter { .. })
}

fn role_of(feed: &Feed, roles: &Roles) -> Option<Role> {
    if let Place::Buffer(buffer) = feed.place { roles.get(&buffer).copied() } else { None }
}

/// The error says why the step is not local.
pub fn local_step(draft: &DraftLoop, buffers: &[Buffer]) -> Result<LocalStep, String> {
    if draft.steps < 2 {
        return Err("it has only one step".into());
    }
    if draft.count.is_some() {
        return Err("it tests its state before each step".into());
    }
    let holds = |command: &Command| far_reaching(command).map(|culprit| format!("its step holds {culprit}"));
    if let Some(several) = draft.commands().find(|command| !matches!(command, Command::Launch(_))) {
        return Err(holds(several).unwrap_or_else(|| "its step holds a chain of passes".into()));
    }
    let passes: Vec<_> = draft.passes().collect();
    if let Some(pass) = passes.iter().find(|pass| pass.writes_parts()) {
        return Err(format!("its step writes {} onto a part of an array", subject(pass)));
    }
    // A trace may be larger than the field, and is copied but never computed whole.
    let importance = |pass: &&&Pass| (pass.fusion.pattern == Pattern::Stencil, !pass.is_copy(), count(&pass.domain));
    let main = passes.iter().filter(|pass| is_local(pass)).max_by_key(importance);
    let Some(main) = main.filter(|main| count(&main.domain) > 0 && !main.domain.is_empty()) else {
        return Err(draft.commands().find_map(holds).unwrap_or_else(|| match main {
            Some(main) => format!("its step has no cells to share out: {} has shape {:?}", subject(main), main.domain),
            None => "its step computes nothing, and only moves its state around".into(),
        }));
    };
    let domain = &main.domain;
    for (pass, command) in passes.iter().zip(draft.commands()) {
        let fields = pass.outputs.iter().filter(|output| buffers[**output].shape == *domain).count();
        let is_small = count(&pass.domain) <= count(domain) / CELLS_PER_SMALL_POSITION;
        if is_local(pass) && pass.domain == *domain {
            // A probe may read the field under another shape, which a later step cannot.
            let is_reshaped = |output: &&BufferId| buffers[**output].shape != *domain;
            let is_kept =
                |output: &BufferId| draft.step.results.contains(output) || buffers[*output].count() != count(domain);
            if pass.outputs.iter().filter(is_reshaped).any(is_kept) {
                return Err(format!("its step reshapes the result of {}", subject(pass)));
            }
        } else if !(is_small || pass.is_copy()) || (fields > 0 && !(is_scatter(pass) && fields == pass.outputs.len())) {
            return Err(holds(command).unwrap_or_else(|| {
                let (name, shape) = (subject(pass), &pass.domain);
                format!("its step runs {name} over shape {shape:?}, and {} over {domain:?}", subject(main))
            }));
        }
    }

    let wavefront = Wavefront {
        domain: domain.clone(),
        reach: 0,
        wraps: false,
        side_reach: (domain.len() > 1).then_some(0),
        strip: None,
    };
    let roles = assign_roles(draft, &passes, domain, buffers);
    let mut step = LocalStep { wavefront, fixed_bytes: 0, parts: Vec::new(), roles };
    let mut points = 0usize;
    for pass in passes {
        if let Some(input) = pass.feeds.iter().position(|feed| feed.is_viewed && role_of(feed, &step.roles).is_some()) {
            return Err(format!("its step reads a view of what it changes, in {}", reader(pass, input)));
        }
        let part = step.part_of(pass, Value::StepNumber { depth: draft.depth }, buffers)?;
        points = points.saturating_add(points_touched(pass, &part));
        step.parts.push(part);
    }
    if points > count(domain) / CELLS_PER_POINT {
        return Err(format!(
            "its step reads and writes {points} points, which is many for a field of shape {domain:?}"
        ));
    }
    Ok(step)
}

/// How many cells of the field a pass reads or writes as points.
fn points_touched(pass: &Pass, part: &Part) -> usize {
    match part.role {
        Role::Field if is_scatter(pass) => pass.feeds[1..].iter().map(|table| count(&table.shape)).sum(),
        Role::Field | Role::Prelude => 0,
        Role::Observer => {
            let reads = part.inputs_from(Role::Field).map(|(_, origin)| origin.reads).fold(0, usize::saturating_add);
            reads.saturating_mul(count(&pass.domain))
        }
    }
}

/// A small buffer is an observer's if anything that leads to it, in this step or an earlier one, reads the field.
fn assign_roles(draft: &DraftLoop, passes: &[&Pass], domain: &Shape, buffers: &[Buffer]) -> Roles {
    let changing = draft.state.iter().chain(passes.iter().flat_map(|pass| &pass.outputs));
    let by_shape = |buffer: &BufferId| if buffers[*buffer].shape == *domain { Role::Field } else { Role::Prelude };
    let mut roles: Roles = changing.map(|buffer| (*buffer, by_shape(buffer))).collect();
    let over_field = passes.iter().filter(|pass| is_local(pass) && pass.domain == *domain);
    roles.extend(over_field.flat_map(|pass| &pass.outputs).map(|output| (*output, Role::Field)));
    loop {
        let mut has_changed = false;
        let mut observe = |buffers: &[BufferId], roles: &mut Roles| {
            for buffer in buffers {
                if roles[buffer] == Role::Prelude {
                    has_changed = roles.insert(*buffer, Role::Observer).is_some();
                }
            }
        };
        for pass in passes {
            // A scatter and the copy before it write the same buffer, and so must have the same role.
            let written = pass.outputs.iter().map(|output| Some(roles[output]));
            let mut touched = pass.feeds.iter().map(|feed| role_of(feed, &roles)).chain(written);
            let is_observer = touched.any(|role| matches!(role, Some(Role::Field | Role::Observer)));
            if is_observer {
                observe(&pass.outputs, &mut roles);
            }
        }
        for (state, result) in draft.state.iter().zip(&draft.step.results) {
            if roles[result] == Role::Observer {
                observe(&[*state], &mut roles);
            }
        }
        if !has_changed {
            return roles;
        }
    }
}

/// What a user would call the place where a pass takes an input.
fn reader(pass: &Pass, input: usize) -> String {
    let is_users = |kernel: &Kernel| {
        pass.functions.iter().any(|function| function.kernel == *kernel && function.built_in.is_none())
    };
    match pass.fusion.reader_of(input) {
        Some((kernel, parameter)) if is_users(kernel) => format!("`{parameter}` of `{}`", kernel.name()),
        _ if is_scatter(pass) => "a scatter".into(),
        _ => subject(pass),
    }
}

impl LocalStep {
    fn part_of(&mut self, pass: &Pass, step_number: Value, buffers: &[Buffer]) -> Result<Part, String> {
        let origin = |feed: &Feed| {
            let Place::Buffer(buffer) = feed.place else { return None };
            Some(Origin { role: *self.roles.get(&buffer)?, bytes: buffers[buffer].bytes(), reads: 0 })
        };
        let moves = |feed: &Feed| feed.value == step_number || role_of(feed, &self.roles) == Some(Role::Prelude);
        // A pass with no outputs is there only for its faults.
        let role = pass.outputs.first().map_or(Role::Observer, |output| self.roles[output]);
        let (origins, stays_put) = (pass.feeds.iter().map(origin).collect(), !pass.feeds.iter().any(moves));
        let mut part = Part { role, origins, stays_put };
        match role {
            Role::Prelude => {}
            Role::Field => self.add_to_field(pass, &part, buffers)?,
            Role::Observer => count_reads(pass, &mut part)?,
        }
        Ok(part)
    }

    fn add_to_field(&mut self, pass: &Pass, part: &Part, buffers: &[Buffer]) -> Result<(), String> {
        if !is_local(pass) && pass.outputs.iter().any(|output| buffers[*output].shape != self.wavefront.domain) {
            return Err("its step scatters onto the field under another shape".into());
        }
        for (index, (input, feed)) in pass.fusion.inputs.iter().zip(&pass.feeds).enumerate() {
            match (input, part.origins[index].map(|origin| origin.role)) {
                (_, Some(Role::Observer)) => {
                    return Err(format!(
                        "its step feeds what it has read of the field back, in {}",
                        reader(pass, index)
                    ));
                }
                (Input::Array(ty) | Input::Window(ty, _), None)
                    if count(&feed.shape) == count(&self.wavefront.domain) =>
                {
                    self.fixed_bytes += ty.size();
                }
                (_, None | Some(Role::Prelude)) => {}
                (Input::Window(_, radius), _) => {
                    // Nothing reaches along the axes of a batch, which come before the window's own.
                    let along = |axis: usize| match (axis + radius.len()).checked_sub(pass.domain.len()) {
                        Some(own) if own < radius.len() => {
                            (radius[own], feed.edges[2 * own..][..2].contains(&Edge::Wrap))
                        }
                        _ => (0, false),
                    };
                    let ((reach, wraps), (side_reach, side_wraps)) = (along(0), along(1));
                    self.wavefront.reach = self.wavefront.reach.max(reach);
                    self.wavefront.wraps |= wraps;
                    let unwrapped = self.wavefront.side_reach.filter(|_| !side_wraps);
                    self.wavefront.side_reach = unwrapped.map(|reach| reach.max(side_reach));
                }
                (Input::Array(_), _) if !is_scatter(pass) => {}
                _ => return Err(format!("its step reads the field through a view, in {}", reader(pass, index))),
            }
        }
        Ok(())
    }
}

/// Proves that the cells which an observer reads can be found ahead of time, and notes how many they are.
fn count_reads(pass: &Pass, part: &mut Part) -> Result<(), String> {
    let fusion = &pass.fusion;
    let is_indexed = |input: usize| {
        matches!(fusion.inputs[input], Input::View(..))
            && !fusion.outputs.contains(&Source::Input(input))
            && (fusion.pattern == Pattern::Map || fusion.pattern.works_along_sequences())
    };
    if let Some((input, _)) = part.inputs_from(Role::Field).find(|(input, _)| !is_indexed(*input)) {
        return Err(format!("its step reads whole parts of the field, in {}", reader(pass, input)));
    }
    if part.inputs_from(Role::Field).next().is_none() {
        return Ok(());
    }
    // The reads are found on bytes of zero, which may be no value of an enum.
    let unknown = || part.inputs_from(Role::Field).chain(part.inputs_from(Role::Observer));
    if let Some((input, _)) = unknown().find(|(input, _)| fusion.inputs[*input].element().holds_enum()) {
        return Err(format!("its step reads enums at points of the field, in {}", reader(pass, input)));
    }
    let dependence = |origin: &Option<Origin>| match origin.map(|origin| origin.role) {
        None | Some(Role::Prelude) => Dependence::None,
        Some(Role::Field) => Dependence::Field,
        Some(Role::Observer) => Dependence::Tainted,
    };
    let reads = point_reads(fusion, &Vec::from_iter(part.origins.iter().map(dependence))).map_err(|kernel| {
        format!("the cells that `{}` reads cannot be found before the field has its values", kernel.name())
    })?;
    for (origin, reads) in part.origins.iter_mut().zip(reads) {
        origin.iter_mut().for_each(|origin| origin.reads = reads);
    }
    Ok(())
}
