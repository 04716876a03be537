//! The values that a reduction, a scan or a top-k takes, for some rows of its domain.

use std::ops::Range;

use super::holdings::{Holdings, signed};
use super::localise::{Localiser, demands_of};
use super::nodes::{axis_of_input, domain_of};
use super::resolve::Resolver;
use super::spread::Split;
use crate::Result;
use crate::graph::node::{Components, Node};
use crate::graph::view::viewed;

pub(super) struct Values<'a> {
    resolver: &'a Resolver<'a>,
    node: &'a Node,
    axis: usize,
    holdings: Holdings,
}

impl<'a> Values<'a> {
    /// Fetches all that the node's inputs read, for each rank's share of its domain.
    pub fn fetch(resolver: &'a Resolver<'a>, node: &'a Node, Split { axis, cuts }: &Split) -> Result<Self> {
        let (demands, mut holdings) = (demands_of(resolver, node, *axis), Holdings::default());
        holdings.fetch(resolver.session, &demands, |rank| signed(cuts.share(rank)), |_| ())?;
        Ok(Self { resolver, node, axis: *axis, holdings })
    }

    /// The rows are some of this rank's. Each component has their whole shape, and any identity is left out.
    pub fn of(&self, rows: Range<usize>) -> Result<Components> {
        let (Self { resolver, node, axis, holdings }, mut domain) = (self, domain_of(self.node).clone());
        domain[*axis] = rows.len();
        let mut localiser = Localiser::new(resolver, holdings, signed(rows));
        let value = |input: usize| {
            viewed(&localiser.get(&node.inputs[input], axis_of_input(node, input, *axis))?, &|view| {
                view.broadcast(&domain)
            })
        };
        (0..node.inputs.len().min(node.components.len())).map(value).collect()
    }
}
