//! Top-k along a split axis. Each rank finds its own best, and all ranks then choose among those.

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;

use super::nodes::domain_of;
use super::resolve::Resolver;
use super::sequences::Values;
use super::session::array;
use super::spread::{Cuts, Split, Spread, to_front};
use super::store::at_global_position;
use super::table::{array_of, numbers};
use crate::backend::layout::Layout;
use crate::graph::node::Node;
use crate::graph::sequential::select;
use crate::{Device, Result};

impl Resolver<'_> {
    /// The results are replicated.
    pub fn top_k(
        &self,
        node: &Node,
        k: usize,
        largest: bool,
        split: &Split,
        fault_axis: Option<usize>,
    ) -> Result<Vec<Layout>> {
        let (session, domain, Split { axis, cuts }) = (self.session, domain_of(node), split);
        let (values, share) = (Values::fetch(self, node, split)?, cuts.share(session.rank));
        let mut shape: Shape = to_front(*axis, domain.len(), false).iter().map(|axis| domain[*axis]).collect();
        let (columns, types) = (shape[1..].iter().product::<usize>(), [node.components[0].0.clone(), Type::USIZE]);
        let candidates = Cuts::of_counts(cuts.shares().map(|share| k.min(share.len())));
        let own = match candidates.share(session.rank).len() {
            0 => types.iter().map(|ty| session.allocate(&Device::CPU, ty, &[0])).collect(),
            own => values.of(share.clone()).and_then(|values| {
                let best = session.computed(session.local(), &select(values, own, *axis, largest)?.all_components())?;
                best.iter()
                    .map(|one| one.rearranged(|view| view.permuted_axes(&to_front(*axis, domain.len(), false))))
                    .collect()
            }),
        };
        let own = own.map_err(|error| at_global_position(error, fault_axis, share.start as isize));
        let own: Vec<Layout> = if fault_axis.is_some() { session.settle(own) } else { own }?;

        // Candidates are in the order of their ranks, and equal ones of one rank in that of their indices. So ties still go
        // to the lowest index.
        let counts = Vec::from_iter(candidates.shares().map(|share| share.len() * columns));
        let (values, indices) = (session.gathered(&own[0], &counts)?, session.gathered(&own[1], &counts)?);
        let values = values.rearranged(|view| view.reshape(&[candidates.length(), columns]))?;
        let mut best = session
            .computed(&Device::CPU, &select(smallvec::smallvec![array(&values)], k, 0, largest)?.all_components())?;
        if !session.is_rehearsal() {
            let global = |(place, candidate): (usize, &usize)| {
                cuts.share(candidates.owner(*candidate)).start
                    + numbers(&indices)[candidate * columns + place % columns]
            };
            best[1] = array_of(numbers(&best[1]).iter().enumerate().map(global).collect());
        }
        shape[0] = k;
        let result = |best: &Layout| {
            let best =
                best.rearranged(|view| view.reshape(&shape)?.permuted_axes(&to_front(*axis, shape.len(), true)))?;
            Spread::replicated(session.cluster, &session.on(session.local(), &best)?)
        };
        best.iter().map(result).collect()
    }
}
