//! Small tables on the host, for the values that ranks put together.

use std::ops::Range;

use kernelsmith_codegen::types::Type;

use super::session::{Session, array, sliced};
use super::wire::amended;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::kernel::registry::Registered;
use crate::{Device, Result};

/// The rows of a dense array on the host, in a new one.
fn take_rows(session: &Session, table: &Layout, rows: &[usize]) -> Result<Layout> {
    let taken = session.allocate(&Device::CPU, &table.storage.ty, &[&[rows.len()], &table.shape[1..]].concat())?;
    copy_rows(session, (table, rows.iter().copied()), (&taken, 0..rows.len()));
    Ok(taken)
}

/// Both tables are dense and on the host, and the second is the cluster's own.
pub(super) fn copy_rows(
    session: &Session,
    from: (&Layout, impl Iterator<Item = usize>),
    to: (&Layout, impl Iterator<Item = usize>),
) {
    let ((from, sources), (to, targets)) = (from, to);
    assert!(
        [from, to].iter().all(|table| table.is_dense() && table.storage.device.is_host())
            && from.shape[1..] == to.shape[1..]
    );
    let bytes = from.shape[1..].iter().product::<usize>() * from.storage.ty.size();
    let (first, room) = (from.address() as *const u8, to.address() as *mut u8);
    let (pairs, lengths) = (sources.zip(targets), (from.shape[0], to.shape[0]));
    let copy = |(source, target): (usize, usize), bytes: usize| {
        assert!(source < lengths.0 && target < lengths.1);
        // SAFETY: both rows are inside dense arrays on the host, and the target is the cluster's own.
        unsafe { room.add(target * bytes).copy_from(first.add(source * bytes), bytes) };
    };
    // A copy of a constant size needs no call.
    match bytes {
        _ if session.is_rehearsal() => {}
        4 => pairs.for_each(|pair| copy(pair, 4)),
        8 => pairs.for_each(|pair| copy(pair, 8)),
        _ => pairs.for_each(|pair| copy(pair, bytes)),
    }
}

/// The numbers in a dense array of `usize` on the host.
pub(super) fn numbers(layout: &Layout) -> &[usize] {
    assert!(layout.is_dense() && layout.storage.device.is_host() && layout.storage.ty == Type::USIZE);
    // SAFETY: that was just checked, and such an array has been written.
    unsafe { std::slice::from_raw_parts(layout.address() as *const usize, layout.count()) }
}

pub(super) fn array_of(numbers: Vec<usize>) -> Layout {
    let count = numbers.len();
    Layout::dense(crate::backend::storage::Storage::adopt(numbers), smallvec::smallvec![count])
}

/// A reduction's function, applied to each pair of elements.
pub(super) fn combined(function: &'static Registered, left: &[Layout], right: &[Layout]) -> Result<Components> {
    let (domain, inputs) = (left[0].shape.clone(), left.iter().chain(right).map(array).collect());
    let components = left.iter().map(|one| (one.storage.ty.clone(), domain.clone())).collect();
    Ok(Node::computed(Kind::Pointwise { function, domain, edges: Vec::new() }, inputs, components)?.all_components())
}

/// Cuts a range into the fewest runs that the documented trees have a node for, each of at most `longest`. Those are the
/// runs whose length is a power of two that divides their start.
pub(super) fn aligned_runs(range: Range<usize>, longest: usize) -> Vec<Range<usize>> {
    let run_from = |start: usize| {
        let length = (range.end - start).min(longest);
        (length > 0).then(|| start..start + (1 << length.ilog2().min(start.trailing_zeros())))
    };
    std::iter::successors(run_from(range.start), |run| run_from(run.end)).collect()
}

/// The totals of some runs that follow each other. It has an array for each component, with a row for each run and a column
/// for each sequence.
pub(super) struct Totals<'a> {
    pub session: &'a Session<'a>,
    pub function: &'static Registered,
    pub runs: Vec<Range<usize>>,
    pub values: Vec<Layout>,
}

impl<'a> Totals<'a> {
    /// The rows are still to be written.
    pub fn new(
        session: &'a Session<'a>,
        function: &'static Registered,
        runs: Vec<Range<usize>>,
        columns: usize,
    ) -> Result<Self> {
        let room = |ty| session.allocate(&Device::CPU, ty, &[runs.len(), columns]);
        Ok(Self { session, function, values: function.kernel.results.iter().map(room).collect::<Result<_>>()?, runs })
    }

    /// Writes some columns of a row, from arrays that have as many elements.
    pub fn set(&self, row: usize, columns: Range<usize>, values: &[Layout]) -> Result<()> {
        self.values.iter().zip(values).try_for_each(|(table, values)| {
            let values = self.session.on(&Device::CPU, values)?.rearranged(|view| view.reshape(&[1, columns.len()]))?;
            self.session.copy(&values, &sliced(&sliced(table, 0, row..row + 1)?, 1, columns.clone())?)
        })
    }

    pub fn row(&self, row: usize) -> Result<Vec<Layout>> {
        self.values.iter().map(|table| sliced(table, 0, row..row + 1)).collect()
    }

    /// Makes the right row of each pair the combination of the two. A fault's position is that row and its column.
    pub fn combine(&self, pairs: &[(usize, usize)]) -> Result<()> {
        if pairs.is_empty() || self.session.is_rehearsal() {
            return Ok(());
        }
        // A card's last bits may differ from the host's, and must not depend on which nodes of the tree lie across ranks.
        let (session, cpu) = (self.session, Device::CPU);
        let device = if self.function.kernel.is_approximate() { session.local() } else { &cpu };
        let (lefts, rights): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let side = |rows: &[usize]| -> Result<Vec<_>> {
            self.values.iter().map(|table| session.on(device, &take_rows(session, table, rows)?)).collect()
        };
        let roots: Vec<Component> = combined(self.function, &side(&lefts)?, &side(&rights)?)?.into_vec();
        let in_table = |error| amended(error, |fault| fault.position[0] = rights[fault.position[0]]);
        for (result, table) in session.computed(device, &roots).map_err(in_table)?.iter().zip(&self.values) {
            copy_rows(session, (&session.on(&cpu, result)?, 0..rights.len()), (table, rights.iter().copied()));
        }
        Ok(())
    }

    /// Combines neighbours level by level, as the documented order does. Each node of the tree is left in the row of its last
    /// run. With `is_whole`, a last node that has no partner moves up a level, so the last row ends with the total.
    pub fn sweep_up(&self, is_whole: bool) -> Result<()> {
        let mut nodes = Vec::from_iter(self.runs.iter().cloned().zip(0..));
        for level in 0..usize::BITS - 1 {
            let mut pairs = Vec::new();
            nodes.dedup_by(|(right, right_row), (left, row)| {
                let is_pair = right.start.trailing_zeros() == level
                    && left.len() == 1 << level
                    && (is_whole || right.len() == left.len());
                if is_pair {
                    pairs.push((*row, *right_row));
                    (left.end, *row) = (right.end, *right_row);
                }
                is_pair
            });
            self.combine(&pairs)?;
        }
        Ok(())
    }
}
