//! A gather in which an argument is the row that is read. Each position is sent to the rank that holds its row, whose
//! device runs the kernel on its own part, and the result is sent back.

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::row_reads::row_parameter;
use kernelsmith_codegen::types::{Scalar, Type};

use super::split_views;
use crate::backend::layout::Layout;
use crate::cluster::holdings::{Holdings, signed};
use crate::cluster::localise::{Localiser, demands_of};
use crate::cluster::nodes::{axis_of_input, domain_of, is_approximate};
use crate::cluster::resolve::Resolver;
use crate::cluster::routes::Routes;
use crate::cluster::session::array;
use crate::cluster::spread::{Cuts, Split, Spread, rows_of, share_of};
use crate::graph::node::{Components, Kind, Node, Reading};
use crate::graph::pointwise::pointwise;
use crate::graph::view::viewed;
use crate::ground::bytes::read_bits;
use crate::kernel::registry::Registered;
use crate::{Device, Result};

/// If a rank would be sent more than this many times its share of the positions, few rows are being read many times. Then it
/// is better to fetch those rows.
const MOST_SHARES: usize = 4;
/// So many positions are never too many for one rank.
const FEW_POSITIONS: usize = 1 << 12;

struct Gather<'a> {
    resolver: &'a Resolver<'a>,
    node: &'a Node,
    function: &'static Registered,
    /// How the positions are split, and how the tables' rows are.
    positions: Split,
    rows: Split,
    /// The inputs that have a value for each position. The first is the row.
    sent: Vec<usize>,
}

/// The integers of a dense array on the host. One that is negative is beyond any row.
fn integers(table: &Layout, scalar: Scalar) -> impl Iterator<Item = usize> + Clone {
    (0..table.count()).map(move |at| {
        // SAFETY: the array has been written, and has this element.
        let bits = unsafe { read_bits((table.address() as *const u8).add(at * scalar.size()), scalar) };
        usize::try_from(scalar.integer(bits)).unwrap_or(usize::MAX)
    })
}

impl Gather<'_> {
    /// The values of the sent inputs at this rank's positions, along one axis on the host.
    fn arguments(&self, localiser: &mut Localiser) -> Result<Vec<Layout>> {
        let (session, mut domain) = (self.resolver.session, domain_of(self.node).clone());
        domain[0] = self.positions.cuts.share(session.rank).len();
        let argument = |input: &usize| {
            if domain[0] == 0 {
                return session.allocate(&Device::CPU, self.node.inputs[*input].ty(), &[0]);
            }
            let own = localiser.get(&self.node.inputs[*input], axis_of_input(self.node, *input, 0))?;
            let own = session.stored(&viewed(&own, &|view| view.broadcast(&domain))?)?;
            session.on(&Device::CPU, &own)?.rearranged(|view| view.reshape(&[own.count()]))
        };
        self.sent.iter().map(argument).collect()
    }

    /// Runs the kernel for the positions that have come.
    fn compute(&self, localiser: &mut Localiser, arrived: &[Layout], scalar: Scalar) -> Result<Vec<Layout>> {
        let (session, size) = (self.resolver.session, scalar.size());
        let (first, rows) = (self.rows.cuts.share(session.rank).start, arrived[0].address() as *mut u8);
        for (at, row) in integers(&arrived[0], scalar).enumerate() {
            // SAFETY: the array is this rank's own copy, and has this element.
            unsafe { rows.add(at * size).copy_from_nonoverlapping((row - first).to_le_bytes().as_ptr(), size) };
        }
        let input = |number: usize| {
            if let Some(place) = self.sent.iter().position(|sent| *sent == number) {
                return Ok(array(&session.on(session.local(), &arrived[place])?));
            }
            match split_views(self.node).find(|(view, _)| *view == number) {
                Some((_, table)) => Ok(array(&share_of(table, &self.rows, session.rank)?)),
                None => localiser.get(&self.node.inputs[number], None),
            }
        };
        let inputs: Components = (0..self.node.inputs.len()).map(input).collect::<Result<_>>()?;
        session.computed(session.local(), &pointwise(self.function, inputs, Vec::new())?.all_components())
    }

    /// It gives `None` if some row is out of range, or one rank would get too much of the work.
    fn run(&self) -> Result<Option<Vec<Layout>>> {
        let (Self { resolver, node, positions, rows, .. }, session) = (self, self.resolver.session);
        let (own, mut holdings) = (positions.cuts.share(session.rank), Holdings::default());
        holdings.fetch(session, &demands_of(resolver, node, 0), |rank| signed(positions.cuts.share(rank)), |_| ())?;
        let mut localiser = Localiser::new(resolver, &holdings, signed(own.clone()));
        let arguments = self.arguments(&mut localiser)?;
        let (scalar, count) = (arguments[0].storage.ty.scalar().expect("a row is an integer"), arguments[0].count());
        if session.is_rehearsal() {
            let name = node.name();
            session.note(|| format!("messages: sends {count} positions of `{name}` to the ranks that hold their rows"));
            let room = |(ty, shape): &(Type, Shape)| session.allocate_split(ty, shape, positions);
            return node.components.iter().map(room).collect::<Result<_>>().map(Some);
        }

        let (indices, length) = (integers(&arguments[0], scalar), rows.cuts.length());
        let routes = Routes::new(session, indices.clone().map(|row| (row < length).then(|| rows.cuts.owner(row))))?;
        let share = domain_of(node).iter().product::<usize>() / session.ranks;
        let is_crowded = routes.arrivals() > (MOST_SHARES * share).max(FEW_POSITIONS) && !is_approximate(node);
        if session.greatest((is_crowded || indices.max() >= Some(length)).into())? > 0 {
            return Ok(None);
        }
        let answers = session.settle(self.compute(&mut localiser, &routes.send(&arguments)?, scalar))?;
        let result = |(answers, (ty, shape)): (&Layout, &(Type, Shape))| {
            let all = session.allocate(&Device::CPU, ty, &[&[count], &answers.shape[1..]].concat())?;
            routes.answer(&session.on(&Device::CPU, answers)?, &all)?;
            let all = all.rearranged(|view| view.reshape(&[&[own.len()], &shape[1..]].concat()))?;
            Spread::split(session.cluster, &session.on(session.local(), &all)?, &positions.cuts)
        };
        answers.iter().zip(&node.components).map(result).collect::<Result<_>>().map(Some)
    }
}

impl Resolver<'_> {
    /// It gives `None` for any other gather, and for one that fails, since only the general way finds the first fault.
    pub(super) fn gather_at_owners(&self, node: &Node, split: Option<&Split>) -> Result<Option<Vec<Layout>>> {
        let Some(gather) = self.plan_at_owners(node, split) else { return Ok(None) };
        let placed = |result: Layout| if split.is_some() { Ok(result) } else { self.session.replicate(&result) };
        let results = self.session.unless_faulty(gather.run())?.flatten();
        results.map(|results| results.into_iter().map(placed).collect()).transpose()
    }

    fn plan_at_owners<'a>(&'a self, node: &'a Node, split: Option<&Split>) -> Option<Gather<'a>> {
        let Kind::Pointwise { function, domain, edges } = &node.kind else { return None };
        let even = || {
            Some(Split { axis: 0, cuts: Cuts::even(*domain.first().filter(|rows| **rows > 1)?, self.session.ranks) })
        };
        let positions = split.cloned().or_else(even).filter(|split| split.axis == 0 && edges.is_empty())?;
        let (views, splits): (Vec<_>, Vec<_>) = split_views(node).map(|(view, table)| (view, rows_of(table))).unzip();
        let rows = splits[0].clone().filter(|_| splits.iter().all(|other| *other == splits[0]))?;
        let row = row_parameter(&function.kernel, &views)?;
        let is_sent = |input: &usize| {
            *input != row && matches!(node.reading(*input), Reading::Values) && !node.inputs[*input].shape().is_empty()
        };
        let sent = [row].into_iter().chain((0..node.inputs.len()).filter(is_sent)).collect();
        Some(Gather { resolver: self, node, function, positions, rows, sent })
    }
}
