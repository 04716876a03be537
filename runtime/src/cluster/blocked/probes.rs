//! Takes a loop's record along in its rounds, where that reads the state only at a few fixed cells.
//!
//! A *probe* is a gather or a small slice that reads the state. The probes are run once on zeros, to find their cells. In a
//! round, each rank keeps the values of its own cells on a *tape*. All ranks are then given all the tapes, and run the
//! probes on those for each step.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use kernelsmith_codegen::geometry::{offset, padded, unravel};
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;

use super::Obstacle;
use crate::backend::layout::Layout;
use crate::backend::storage::Storage;
use crate::cluster::diverted::{Diverted, stand_in};
use crate::cluster::holdings::{Holdings, Rows};
use crate::cluster::localise::Localiser;
use crate::cluster::nodes::{function_of, inside, is_approximate};
use crate::cluster::resolve::{Place, Resolver, layout_of};
use crate::cluster::session::{Session, array, sliced};
use crate::cluster::spread::{Cuts, Spread, is_split};
use crate::graph::node::{Closure, Component, Components, Kind, Node, Reading};
use crate::ground::arrangement::Arrangement;
use crate::ground::describe::Describe;
use crate::reference::remote::{Find, Run};
use crate::runner::OnHost;
use crate::{Device, Element, Error, Expr, Result, View, gather};

/// The most elements in a row of a record that every rank keeps.
pub(in crate::cluster) const LONGEST_PROBED_ROW: usize = 1 << 14;
/// Every rank runs all the probes on its host. One takes about as long as rounds save on this many cells.
const CELLS_PER_PROBE: usize = 1024;
/// So many take about as long as one exchange does, so they are never too many.
const FEW_PROBES: usize = 256;

#[gather]
fn cell<T: Element, const N: usize>(at: [usize; N], field: View<T, N>) -> T {
    field[at]
}

/// Reads some cells of an array, given by their row-major numbers, into an array of some shape on a device.
type CellReader = fn(&Session, &Device, &Component, &[usize], &[usize]) -> Result<Component>;

fn read_cells<T: Element, const N: usize>(
    session: &Session,
    device: &Device,
    field: &Component,
    cells: &[usize],
    shape: &[usize],
) -> Result<Component> {
    let position = |cell: &usize| padded::<_, N>(&unravel(*cell, field.shape()), 0);
    let places = Layout::dense(Storage::adopt(Vec::from_iter(cells.iter().map(position))), shape.into());
    let one = |component: Component| Ok(smallvec::smallvec![component]);
    let places = Expr::<[usize; N]>::of_components(one(array(&session.on(device, &places)?)));
    Ok(cell::on::<T, N>(places, Expr::<T>::of_components(one(field.clone()))).components?.remove(0))
}

/// Each reader is a kernel that must be compiled, so there are only those of the usual fields.
fn cell_reader(ty: &Type, rank: usize) -> Option<CellReader> {
    let readers: [CellReader; 3] = match () {
        () if *ty == f32::ty() => [read_cells::<f32, 1>, read_cells::<f32, 2>, read_cells::<f32, 3>],
        () if *ty == f64::ty() => [read_cells::<f64, 1>, read_cells::<f64, 2>, read_cells::<f64, 3>],
        () => return None,
    };
    readers.get(rank - 1).copied()
}

/// What the probes read of one part of the state.
struct Tape {
    part: usize,
    reader: CellReader,
    /// The bytes in one of the part's elements, and the elements in one of its rows.
    size: usize,
    row: usize,
    /// Their row-major numbers, in rising order.
    cells: Vec<usize>,
}

impl Tape {
    /// The places on the tape of the cells in these rows.
    fn within(&self, rows: Range<usize>) -> Range<usize> {
        let before = |row: usize| self.cells.partition_point(|cell| *cell < row * self.row);
        before(rows.start)..before(rows.end)
    }
}

pub(super) struct Probes {
    nodes: Vec<Arc<Node>>,
    /// The nodes' components on the host, with a stand-in for each part of the state that has a tape.
    roots: Components,
    tapes: Vec<Tape>,
}

/// Each probe, with a replicated table for each of its components. That has a row for each step that is recorded.
pub(in crate::cluster) type Readings = Vec<(Arc<Node>, Vec<Layout>)>;

/// The probes of a record.
fn find_probes(resolver: &Resolver, record: &Closure) -> Result<Vec<Arc<Node>>, Obstacle> {
    const NO_PROBE: Obstacle = "its record reads more of the state than a few cells, through a gather or a slice";
    let is_state = |input: &Component| record.placeholders.iter().any(|state| state.node.id == input.node.id);
    let share = record.placeholders[0].shape().iter().product::<usize>() / resolver.session.ranks;
    let mut probes = Vec::new();
    for node in inside(record) {
        let is_stencil = matches!(&node.kind, Kind::Pointwise { edges, .. } if !edges.is_empty());
        if is_stencil || matches!(node.kind, Kind::Iterate(_)) {
            return Err("its record holds a stencil or a loop");
        }
        if !node.inputs.iter().any(is_state) {
            continue;
        }
        if function_of(&node).is_some_and(|function| function.kernel.has_open_loop()) {
            return Err("its probe has a loop whose length depends on its data");
        }
        if is_approximate(&node) {
            return Err("its probe uses a function whose last bits differ between devices; apply that after the probe");
        }
        for (number, input) in node.inputs.iter().enumerate() {
            if is_state(input) {
                let is_view = matches!((&node.kind, node.reading(number)), (Kind::Pointwise { .. }, Reading::View(_)));
                (is_view || matches!(node.kind, Kind::View(_))).then_some(()).ok_or(NO_PROBE)?;
                cell_reader(input.ty(), input.shape().len())
                    .ok_or("its record reads a state that is not of f32 or f64, or has over three axes")?;
            } else if input.node.loops.contains(&record.id) {
                return Err("its probe takes an argument that changes from step to step");
            } else {
                let found = resolver.standing_for(input);
                if matches!(resolver.facts(found).place, Place::Split(_)) || layout_of(found).is_some_and(is_split) {
                    return Err("its probe takes an array that is split; use `to_replicated`");
                }
            }
        }
        probes.push(node);
    }
    let shapes = probes.iter().flat_map(|node| &node.components).map(|(_, shape)| shape.iter().product::<usize>());
    let is_few = shapes.sum::<usize>() <= (share / CELLS_PER_PROBE).clamp(FEW_PROBES, LONGEST_PROBED_ROW);
    if is_few && !record.results.iter().any(is_state) { Ok(probes) } else { Err(NO_PROBE) }
}

impl Probes {
    pub fn of(resolver: &Resolver, record: &Closure) -> Result<Result<Self, Obstacle>> {
        let nodes = match find_probes(resolver, record) {
            Ok(nodes) => nodes,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut probes = Self::on_host(resolver, record, nodes)?;
        match probes.trace(resolver.session) {
            Err(Error::Fault(_)) => Ok(Err("its probe fails on a state of zeros")),
            outcome => outcome.map(|()| Ok(probes)),
        }
    }

    fn on_host(resolver: &Resolver, record: &Closure, nodes: Vec<Arc<Node>>) -> Result<Self> {
        let (session, nothing, cpu, mut tapes) = (resolver.session, Holdings::default(), Device::CPU, Vec::new());
        let mut localiser = Localiser::new(resolver, &nothing, 0..0);
        localiser.device = &cpu;
        for (part, state) in record.placeholders.iter().enumerate() {
            if nodes.iter().flat_map(|node| &node.inputs).any(|input| input.node.id == state.node.id) {
                let (ty, shape) = (state.ty().clone(), state.shape().clone());
                let (reader, size) = (cell_reader(&ty, shape.len()).expect("that was checked"), ty.size());
                // SAFETY: only its type and its size are used.
                let outline = unsafe { Storage::foreign_of_type(&cpu, ty, 0, shape.iter().product(), None) };
                let field = array(&stand_in(tapes.len(), &Layout::dense(outline, shape.clone())));
                localiser.made.insert((state.node.id, None), smallvec::smallvec![field]);
                tapes.push(Tape { part, reader, size, row: shape[1..].iter().product(), cells: Vec::new() });
            }
        }
        let mut roots = Components::new();
        for node in &nodes {
            let Kind::View(lens) = &node.kind else {
                roots.extend(localiser.whole(node)?);
                continue;
            };
            let field = localiser.get(&node.inputs[0], None)?;
            let shown = lens.show(&Arrangement::dense(field.shape()));
            let cell = |at: usize| (shown.offset + offset(&unravel(at, &shown.shape), &shown.strides)) as usize;
            let reader = cell_reader(field.ty(), field.shape().len()).expect("that was checked");
            roots.push(reader(session, &cpu, &field, &Vec::from_iter((0..shown.count()).map(cell)), &shown.shape)?);
        }
        Ok(Self { nodes, roots, tapes })
    }

    /// Finds the cells.
    fn trace(&mut self, session: &Session) -> Result<()> {
        static ZERO: f64 = 0.0;
        if session.is_rehearsal() || self.roots.is_empty() {
            return Ok(());
        }
        let offsets = Vec::from_iter(self.tapes.iter().map(|_| Rc::new(RefCell::new(Vec::new()))));
        let find = |offsets: &Rc<RefCell<Vec<usize>>>| {
            let offsets = offsets.clone();
            Rc::new(move |offset| {
                offsets.borrow_mut().push(offset);
                Run { first: Some((&raw const ZERO).cast()), length: 1 }
            }) as Find
        };
        let finds = Vec::from_iter(offsets.iter().map(find));
        // SAFETY: those bytes are a zero of either type.
        OnHost::new(&self.roots)?.run(&mut unsafe { Diverted::new(&finds, &|| Ok(())) })?;
        for (tape, offsets) in self.tapes.iter_mut().zip(offsets) {
            tape.cells = offsets.take().into_iter().map(|offset| offset / tape.size).collect();
            tape.cells.sort_unstable();
            tape.cells.dedup();
        }
        Ok(())
    }

    /// Room on the local device for the values of this rank's cells, by cell and step.
    pub fn blank_tapes(
        &self,
        session: &Session,
        state: &[Layout],
        own: Range<usize>,
        steps: usize,
    ) -> Result<Vec<Layout>> {
        let blank = |tape: &Tape| {
            session.allocate(session.local(), &state[tape.part].storage.ty, &[tape.within(own.clone()).len(), steps])
        };
        self.tapes.iter().map(blank).collect()
    }

    /// The tapes that have cells in the `middle` of some rows, with their numbers and those cells' places.
    fn in_middle(&self, middle: &Rows) -> impl Iterator<Item = (usize, &Tape, Range<usize>)> {
        let rows = middle.start as usize..middle.end as usize;
        let places = self.tapes.iter().enumerate().map(move |(number, tape)| (number, tape, tape.within(rows.clone())));
        places.filter(|(.., places)| !places.is_empty())
    }

    /// What a local loop over some rows must record of its state, for the cells in their `middle`.
    pub fn record(&self, session: &Session, state: &[Component], rows: &Rows, middle: &Rows) -> Result<Components> {
        let read = |(_, tape, places): (usize, &Tape, Range<usize>)| {
            let local = |cell: &usize| (*cell as isize - rows.start * tape.row as isize) as usize;
            let cells = Vec::from_iter(tape.cells[places].iter().map(local));
            (tape.reader)(session, session.local(), &state[tape.part], &cells, &[cells.len()])
        };
        self.in_middle(middle).map(read).collect()
    }

    /// Copies such a loop's traces to this rank's tapes.
    pub fn keep(&self, session: &Session, traces: &[Layout], middle: &Rows, own: &Rows, kept: &[Layout]) -> Result<()> {
        self.in_middle(middle).zip(traces).try_for_each(|((number, tape, places), trace)| {
            let first = tape.within(own.start as usize..own.end as usize).start;
            let room = sliced(&kept[number], 0, places.start - first..places.end - first)?;
            session.copy(&trace.rearranged(|view| Ok(view.transposed()))?, &room)
        })
    }

    /// Runs the probes at some of a round's steps. It gives `None` if one fails, or reads a cell that it did not read in the
    /// state of zeros.
    pub fn read(&self, session: &Session, cuts: &Cuts, kept: &[Layout], due: &[usize]) -> Result<Option<Readings>> {
        let gather = |(tape, own): (&Tape, &Layout)| {
            let counts = Vec::from_iter(cuts.shares().map(|share| tape.within(share).len() * own.shape[1]));
            session.gathered(own, &counts)?.rearranged(|view| view.reshape(&[tape.cells.len(), own.shape[1]]))
        };
        let room =
            |root: &Component| session.allocate(&Device::CPU, root.ty(), &[due.len(), root.shape().iter().product()]);
        let values: Vec<_> = self.roots.iter().map(room).collect::<Result<_>>()?;
        if session.is_rehearsal() {
            session.note(|| "message: sends what the record reads of this rank's rows to all ranks".into());
        } else if !due.is_empty() && !self.roots.is_empty() {
            let all: Vec<_> = self.tapes.iter().zip(kept).map(gather).collect::<Result<_>>()?;
            match self.replay(&all, due, &values) {
                Err(Error::Fault(_) | Error::Unsupported { .. }) => return Ok(None),
                outcome => outcome?,
            }
        }
        let replicated = |values: &Layout| Spread::replicated(session.cluster, &session.on(session.local(), values)?);
        let mut values = values.iter().map(replicated);
        let reading =
            |node: &Arc<Node>| Ok((node.clone(), values.by_ref().take(node.components.len()).collect::<Result<_>>()?));
        self.nodes.iter().map(reading).collect::<Result<_>>().map(Some)
    }

    /// Writes a row of `values` for each step that is due, from the whole tapes on the host.
    fn replay(&self, all: &[Layout], due: &[usize], values: &[Layout]) -> Result<()> {
        let step = Rc::new(Cell::new(0));
        let find = |(tape, all): (&Tape, &Layout)| {
            let places: FxHashMap<_, _> = tape.cells.iter().map(|cell| cell * tape.size).zip(0..).collect();
            let (step, start, steps, size) = (step.clone(), all.address() as *const u8, all.shape[1], tape.size);
            Rc::new(move |offset| {
                let first =
                    places.get(&offset).map(|place: &usize| start.wrapping_add((place * steps + step.get()) * size));
                Run { first, length: 1 }
            }) as Find
        };
        let finds = Vec::from_iter(self.tapes.iter().zip(all).map(find));
        let miss = || Err(Error::unsupported("iterate", "a probe chooses its cells by their values"));
        // SAFETY: each tape has a value of its part's type for each cell and step.
        let (mut backend, mut probes) = (unsafe { Diverted::new(&finds, &miss) }, OnHost::new(&self.roots)?);
        for (row, number) in due.iter().enumerate() {
            step.set(*number);
            for (found, values) in probes.run(&mut backend)?.iter().zip(values) {
                // SAFETY: a result is dense, and has as many elements as the row.
                unsafe { found.read(sliced(values, 0, row..row + 1)?.address() as *mut u8)? };
            }
        }
        Ok(())
    }
}
