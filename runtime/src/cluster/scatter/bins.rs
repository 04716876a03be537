//! A scatter of many updates onto a small target, such as a histogram. The target travels, and the updates stay put.
//!
//! If their order cannot matter, each rank fills *bins* of its own, which are laid out as the target is, and those are
//! reduced. Otherwise the ranks pass one set of bins along, and each adds its updates in turn.

use kernelsmith_codegen::fusion::{Rule, fieldwise_rules};
use kernelsmith_codegen::types::Type;
use smallvec::smallvec;

use crate::Result;
use crate::backend::layout::Layout;
use crate::cluster::holdings::{Holdings, signed};
use crate::cluster::localise::{Localiser, demands};
use crate::cluster::resolve::{Place, Resolver};
use crate::cluster::session::array;
use crate::cluster::spread::{Cuts, Split, Spread};
use crate::graph::node::{Component, Components, Kind, Node, Updates};
use crate::graph::scatter::{Manner, scattered};
use crate::graph::sequential::{Form, reduced};
use crate::ground::bytes::{Bytes, write_element};
use crate::kernel::registry::Registered;

/// Each rank must have this many updates for each cell of the target.
const UPDATES_PER_CELL: usize = 2;
/// Passing the bins along keeps one rank busy at a time. Sending an update takes about as long as adding this many, so
/// more ranks than that do better to send them.
const MOST_RANKS_IN_TURN: usize = 16;

/// The function's rule for each scalar, if the order of the updates cannot matter.
fn order_free_rules(updates: &Updates) -> Option<Vec<Rule>> {
    fieldwise_rules(&updates.function?.kernel)
        .filter(|rules| updates.any_order || rules.iter().all(|rule| rule.is_exact()))
}

/// For each component, the value that leaves any other unchanged.
fn identities(function: &Registered, rules: &[Rule]) -> Components {
    let bits = Vec::from_iter(rules.iter().map(|rule| rule.identity()));
    let mut bits = bits.iter();
    let identity = |ty: &Type| {
        let mut value = Bytes::zeroed(ty.size());
        // SAFETY: it has room for one value, and the rules are for the value's scalars, in order.
        unsafe { write_element(ty, value.as_mut_slice().as_mut_ptr(), &mut bits) };
        Component::of(Node::leaf(Kind::Constant(value), ty.clone(), smallvec![], None, Vec::new()))
    };
    function.kernel.results.iter().map(identity).collect()
}

/// Gives the local device's bins after this rank's updates.
type Fill<'a> = &'a dyn Fn(Components) -> Result<Vec<Layout>>;

impl Resolver<'_> {
    /// `cells` is the number of elements in the target.
    pub(super) fn suits_bins(&self, updates: &Updates, sources: &[Component], cells: usize) -> bool {
        let ranks = self.session.ranks;
        updates.function.is_some()
            && !super::can_fail(updates)
            && (1..=updates.domain.iter().product::<usize>() / (UPDATES_PER_CELL * ranks)).contains(&cells)
            && self.split(&sources[0]).is_some_and(|split| split.axis == 0)
            && (ranks <= MOST_RANKS_IN_TURN || order_free_rules(updates).is_some())
    }

    /// The results are replicated. It gives `None` for any other scatter, and for one that fails, since only the general way
    /// finds the first fault.
    pub(super) fn scatter_to_bins(
        &self,
        updates: &Updates,
        sources: &[Component],
        targets: &[Component],
    ) -> Result<Option<Vec<Layout>>> {
        if !self.suits_bins(updates, sources, targets[0].shape().iter().product()) {
            return Ok(None);
        }
        let axis_of = |(number, source): (usize, &Component)| {
            let rank = if number == 0 { source.shape().len() } else { updates.domain.len() };
            (source.shape().len() == rank && source.shape()[0] > 1).then_some(0)
        };
        let sources = Vec::from_iter(sources.iter().cloned().zip(sources.iter().enumerate().map(axis_of)));
        let is_at_hand = |(source, axis): &(Component, Option<usize>)| match self.facts(source).place {
            Place::Split(split) => Some(split.axis) == *axis,
            Place::Whole | Place::Free => true,
        };
        if !sources.iter().all(is_at_hand) {
            return Ok(None);
        }
        self.session.unless_faulty(self.fill_bins(updates, &sources, targets))
    }

    /// Each source comes with its axis that runs along the updates' first.
    fn fill_bins(
        &self,
        updates: &Updates,
        sources: &[(Component, Option<usize>)],
        targets: &[Component],
    ) -> Result<Vec<Layout>> {
        let (session, mut holdings) = (self.session, Holdings::default());
        let Split { cuts, .. } = self.split(&sources[0].0).expect("the updates are split");
        let before = self.store(targets)?;
        let before: Vec<_> = before.iter().map(|target| session.whole(target)).collect::<Result<_>>()?;
        let by_rows = sources.iter().filter_map(|(source, axis)| Some((source.clone(), (*axis)?)));
        holdings.fetch(session, &demands(self, by_rows), |rank| signed(cuts.share(rank)), |_| ())?;
        let fill = |bins: Components| {
            let own = cuts.share(session.rank);
            if own.is_empty() {
                return session.computed(session.local(), &bins);
            }
            let mut localiser = Localiser::new(self, &holdings, signed(own));
            let mut values: Components =
                sources.iter().map(|(source, axis)| localiser.get(source, *axis)).collect::<Result<_>>()?;
            let places = smallvec![values.remove(0)];
            let node = scattered(Manner::of(updates), updates.axes, |_| Ok(places), Ok(values), bins)?;
            session.computed(session.local(), &node.all_components())
        };
        let after = match updates.function.zip(order_free_rules(updates)).filter(|_| session.ranks > 1) {
            Some((function, rules)) => self.reduce_bins(function, identities(function, &rules), &before, &fill),
            None => self.pass_bins_along(before, &fill),
        };
        let shaped = |(bins, target): (&Layout, &Component)| session.reshape(bins, target.ty(), target.shape());
        after?.iter().zip(targets).map(shaped).collect()
    }

    fn reduce_bins(
        &self,
        function: &'static Registered,
        identities: Components,
        before: &[Layout],
        fill: Fill,
    ) -> Result<Vec<Layout>> {
        let (session, ranks) = (self.session, self.session.ranks);
        let start = |(target, identity): (&Layout, &Component)| match session.rank {
            0 => Ok(array(target)),
            _ => identity.clone().copied(target.shape.clone()),
        };
        let own = fill(before.iter().zip(&identities).map(start).collect::<Result<_>>()?)?;
        let split = Split { axis: 0, cuts: Cuts::even(ranks, ranks) };
        let stacked = |own: &Layout| {
            let row = own.rearranged(|view| view.reshape(&[1, own.count()]))?;
            Ok(array(&Spread::split(session.cluster, &row, &split.cuts)?))
        };
        let all = own.iter().map(stacked).collect::<Result<_>>()?;
        let total = reduced(function, all, identities, Form::Axes { axes: &[0], keeps: false }, false)?;
        self.reduce(&total[0].node, function, &split, None)
    }

    fn pass_bins_along(&self, mut bins: Vec<Layout>, fill: Fill) -> Result<Vec<Layout>> {
        let (session, last) = (self.session, self.session.ranks - 1);
        for turn in 0..=last {
            if turn == session.rank {
                bins = fill(bins.iter().map(array).collect())?;
            }
            if turn < last {
                let sends = bins.iter().filter(|_| session.rank == turn).map(|own| (turn + 1, own.clone()));
                let coming = bins.iter().filter(|_| session.rank == turn + 1);
                let receipts = Vec::from_iter(coming.map(|own| (turn, own.storage.ty.clone(), own.shape.clone())));
                let (received, ()) = session.exchange(&Vec::from_iter(sends), (session.local(), &receipts), || ())?;
                bins = if received.is_empty() { bins } else { received };
            }
        }
        let from_last = |own: &Layout| {
            let counts = Vec::from_iter((0..=last).map(|rank| if rank == last { own.count() } else { 0 }));
            let own = own.rearranged(|view| view.reshape(&[own.count()])?.slice_axis(0, ..counts[session.rank]))?;
            Spread::replicated(session.cluster, &session.on(session.local(), &session.gathered(&own, &counts)?)?)
        };
        bins.iter().map(from_last).collect()
    }
}
