//! Computes resolved nodes into a cluster's arrays.

use std::ops::Range;
use std::slice::from_ref;

use super::holdings::{Holdings, Rows, signed};
use super::localise::{Localiser, demands};
use super::resolve::{Place, Resolver, layout_of};
use super::session::{array, sliced};
use super::spread::{Cuts, Split, Spread, held, is_held_as, is_split, leading_axis, share_of, split_of};
use super::wire::{amended, precedence};
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Node};
use crate::graph::view::viewed;
use crate::ground::arrangement::Arrangement;
use crate::{Error, Result};

/// Moves a fault from its place among some rows to that in the whole domain.
pub(super) fn at_global_position(error: Error, axis: Option<usize>, first_row: isize) -> Error {
    amended(error, |fault| {
        axis.and_then(|axis| fault.position.get_mut(axis)).into_iter().for_each(|own| *own += first_row as usize);
    })
}

/// The error that one process would have met first.
pub(super) fn earliest(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    outcomes.into_iter().filter_map(Result::err).min_by_key(precedence).map_or(Ok(()), Err)
}

impl Resolver<'_> {
    /// How a value is best split, unless it is whole.
    pub fn split(&self, component: &Component) -> Option<Split> {
        match self.facts(component).place {
            Place::Split(split) => Some(split),
            Place::Free => self.even(component),
            Place::Whole => None,
        }
    }

    /// The usual split of a new array. There is none if it has no rows to share.
    pub fn even(&self, component: &Component) -> Option<Split> {
        let rows = component.shape().first().filter(|rows| **rows > 1 && !component.shape().contains(&0))?;
        Some(Split { axis: 0, cuts: Cuts::even(*rows, self.session.ranks) })
    }

    /// New dense arrays, which are split along their first axis or replicated.
    pub fn store(&self, roots: &[Component]) -> Result<Vec<Layout>> {
        let mut stored = vec![None; roots.len()];
        let kinds = Vec::from_iter(roots.iter().map(|root| (self.split(root), self.facts(root).fault_axis)));
        let are_alike =
            |a: usize, b: usize| kinds[a].0 == kinds[b].0 && kinds[a].1.zip(kinds[b].1).is_none_or(|(a, b)| a == b);
        while let Some(first) = stored.iter().position(Option::is_none) {
            let mut group = Vec::new();
            for other in (first..roots.len()).filter(|other| stored[*other].is_none()) {
                if group.iter().all(|member| are_alike(*member, other)) {
                    group.push(other);
                }
            }
            let members = Vec::from_iter(group.iter().map(|member| roots[*member].clone()));
            let arrays = match &kinds[first].0 {
                Some(split) => self.store_split(&members, split)?.iter().map(|one| self.session.dense(one)).collect(),
                None => self.store_whole(&members),
            };
            group.into_iter().zip(arrays?).for_each(|(member, array)| stored[member] = Some(array));
        }
        Ok(stored.into_iter().flatten().collect())
    }

    /// The same, except that a root which is a dense array already is not copied.
    pub fn store_unless_dense(&self, roots: &[Component]) -> Result<Vec<Layout>> {
        let dense = Vec::from_iter(roots.iter().map(|root| layout_of(root).filter(|layout| layout.is_dense())));
        let others = roots.iter().zip(&dense).filter(|(_, dense)| dense.is_none()).map(|(root, _)| root.clone());
        let mut stored = self.store(&Vec::from_iter(others))?.into_iter();
        Ok(dense.into_iter().map(|dense| dense.cloned().or_else(|| stored.next()).expect("one for each")).collect())
    }

    /// New replicated arrays, of values that are not split.
    pub fn store_whole(&self, roots: &[Component]) -> Result<Vec<Layout>> {
        let can_fail = roots.iter().any(|root| self.facts(root).fault_axis.is_some());
        self.compute_whole(roots, can_fail)
    }

    pub fn compute_whole(&self, roots: &[Component], can_fail: bool) -> Result<Vec<Layout>> {
        let (session, nothing) = (self.session, Holdings::default());
        let mut localiser = Localiser::new(self, &nothing, 0..0);
        let local: Components = roots.iter().map(|root| localiser.get(root, None)).collect::<Result<_>>()?;
        let outcome = session.computed(session.local(), &local);
        let arrays = if can_fail { session.settle(outcome) } else { outcome }?;
        arrays.iter().map(|local| Spread::replicated(session.cluster, local)).collect()
    }

    /// New arrays that are split so. Each root is whole, free, or split along that axis.
    pub fn store_split(&self, roots: &[Component], split: &Split) -> Result<Vec<Layout>> {
        let room = |root: &Component| self.session.allocate_split(root.ty(), root.shape(), split);
        let arrays: Vec<_> = roots.iter().map(room).collect::<Result<_>>()?;
        self.fill(roots, split, &arrays).map(|()| arrays)
    }

    /// Each rank holds its share of every target.
    fn fill(&self, roots: &[Component], split: &Split, targets: &[Layout]) -> Result<()> {
        let shares = targets.iter().map(|target| share_of(target, split, self.session.rank));
        self.fill_shares(roots, split, &shares.collect::<Result<Vec<_>>>()?)
    }

    /// Computes this rank's share of the roots into arrays of its own device. The rows that need nothing from another rank
    /// are computed while the rest is fetched.
    pub fn fill_shares(&self, roots: &[Component], split: &Split, shares: &[Layout]) -> Result<()> {
        let (session, Split { axis, cuts }) = (self.session, split);
        let mut roots = roots.to_vec();
        // A fault in these would not be at the rows' own positions.
        for root in roots.iter_mut().filter(|root| self.facts(root).fault_axis.is_some()) {
            if self.facts(root).place == Place::Whole || (self.facts(root).place == Place::Free && *axis > 0) {
                *root = array(&self.store_whole(from_ref(root))?[0]);
            }
        }
        let demands = demands(self, roots.iter().map(|root| (root.clone(), *axis)));
        let fault_axis = roots.iter().find_map(|root| self.facts(root).fault_axis);
        let own = signed(cuts.share(session.rank));
        let compute = |holdings: &Holdings, rows: Rows| {
            if rows.is_empty() {
                return Ok(());
            }
            let mut localiser = Localiser::new(self, holdings, rows.clone());
            let local: Components = roots.iter().map(|root| localiser.get(root, Some(*axis))).collect::<Result<_>>()?;
            let range = (rows.start - own.start) as usize..(rows.end - own.start) as usize;
            let targets: Vec<_> =
                shares.iter().map(|share| sliced(share, *axis, range.clone())).collect::<Result<_>>()?;
            session.compute(&local, &targets).map_err(|error| at_global_position(error, fault_axis, rows.start))
        };
        let interior = demands.iter().fold(own.clone(), |rows, demand| demand.interior(rows, session.rank));
        let Range { start, end } = if interior.is_empty() { own.end..own.end } else { interior };
        let mut holdings = Holdings::default();
        let inner =
            holdings.fetch(session, &demands, |rank| signed(cuts.share(rank)), |held| compute(held, start..end))?;
        let outcome = earliest([inner, compute(&holdings, own.start..start), compute(&holdings, end..own.end)]);
        if fault_axis.is_some() { session.settle(outcome) } else { outcome }
    }

    /// Computes the roots into views of a cluster's arrays, which they read only at the positions that they write.
    pub fn write(&self, roots: &[Component], targets: &[Layout]) -> Result<()> {
        let plan = |(root, target): (&Component, &Layout)| {
            let split = leading_axis(target)
                .filter(|axis| is_split(target) && target.strides[*axis] > 0)
                .map(|_| split_of(target));
            let is_ready = |split: &Split| {
                is_held_as(target, split)
                    && !matches!(self.facts(root).place, Place::Split(own) if own.axis != split.axis)
            };
            split.filter(is_ready)
        };
        let splits = Vec::from_iter(roots.iter().zip(targets).map(plan));
        let mut fault_axes = roots.iter().filter_map(|root| self.facts(root).fault_axis);
        let first_fault_axis = fault_axes.next();
        match splits.first() {
            Some(Some(split))
                if splits.iter().all(|other| *other == splits[0])
                    && fault_axes.all(|axis| Some(axis) == first_fault_axis) =>
            {
                self.fill(roots, split, targets)
            }
            _ if roots.len() == 1 && layout_of(&roots[0]).is_some() => self.write_array(&roots[0], &targets[0]),
            _ => {
                self.store(roots)?.iter().zip(targets).try_for_each(|(stored, target)| {
                    self.write(&[self.with_row_sent(array(stored))?], from_ref(target))
                })
            }
        }
    }

    /// Copies an array to a target that cannot take it as it is split.
    fn write_array(&self, root: &Component, target: &Layout) -> Result<()> {
        let (session, layout) = (self.session, layout_of(root).expect("it is stored"));
        if self.split(root).is_none() || !is_split(target) {
            let whole = held(&session.replicate(layout)?, session.rank).expect("every rank holds it");
            if let Some(own) = held(target, session.rank) {
                return session.copy(&whole, &own);
            }
            if leading_axis(target).is_none() {
                return Ok(());
            }
        }
        let axis = leading_axis(target).expect("a split value has several elements");
        if target.strides[axis] < 0 {
            let reverse = |view: Arrangement| view.invert_axis(axis);
            return self.write(&[viewed(root, &reverse)?], &[target.rearranged(reverse)?]);
        }
        let split = split_of(target);
        if !is_held_as(target, &split) {
            let reason = "a cluster cannot write through a reshaped view whose rows lie across two ranks' parts";
            return Err(Error::unsupported("run_into", reason));
        }
        let root = match self.split_along(root, Some(axis))? {
            Some(root) => root,
            None => array(&session.redistribute(layout, axis)?),
        };
        self.fill(&[root], &split, from_ref(target))
    }

    /// The node of a block that is written onto a copy of a target.
    pub fn paste(&self, node: &Node, places: &[Arrangement], inputs: &[Component]) -> Result<Layout> {
        let whole = &self.session.allocate_like(&node.components[0], inputs.iter().skip(1).filter_map(layout_of))?;
        for (input, place) in inputs.iter().zip(places).filter(|(_, place)| place.count() > 0) {
            self.write(from_ref(input), &[whole.rearranged(|_| Ok(place.clone()))?])?;
        }
        Ok(whole.clone())
    }

    /// The node that reads stored elements under another shape, or as smaller ones.
    pub fn reshape(&self, node: &Node, input: &Component) -> Result<Layout> {
        let (ty, shape) = &node.components[0];
        self.session.reshape(&self.store(from_ref(input))?[0], ty, shape)
    }
}
