//! Turns a call of `on` into a node, checking all that shapes can prove.

use std::marker::PhantomData;
use std::sync::Arc;

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::smallvec;

use super::boundary::Edges;
use super::node::{Kind, Lane, LaneList, Node};
use super::operand::{Lanes, Updated};
use crate::cpu::entry::{Fold, Host, Pointwise};
use crate::cpu::lanes::Parameters;
use crate::data::layout::{broadcast_shapes, checked_shape};
use crate::registry::{Declared, Registered, register};
use crate::{Error, Expr, Operand, Result, Value, Windows};

/// The arguments of an elementwise, stencil or gather kernel, as they are given.
#[derive(Default)]
pub struct Call<'a> {
    lanes: Lanes,
    edges: Vec<Edges>,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Call<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn operand<T>(mut self, operand: impl Operand<T> + 'a) -> Self {
        operand.push_lanes(&mut self.lanes);
        self
    }

    pub fn window<T>(mut self, windows: Windows<'a, T>) -> Self {
        self.lanes.extend(windows.source.map(|(lane, edges)| {
            self.edges.push(edges);
            smallvec![lane]
        }));
        self
    }

    /// The one case of an array being both read and written. Each position reads only itself.
    pub fn updated<P, R>(mut self, target: &impl Updated<P, R>) -> Self {
        target.push_lanes(&mut self.lanes);
        self
    }

    pub fn apply<K: Declared + Pointwise<Arguments: Parameters>, T>(self) -> Expr<'a, T> {
        Expr::of_node(
            register::<K>(Host::pointwise::<K>())
                .and_then(|function| pointwise(function, self.lanes.finish()?, self.edges)),
        )
    }
}

/// The shape that lanes broadcast to. `name` tells what each one is.
pub(super) fn broadcast<'l>(
    kernel: &Kernel,
    lanes: impl Iterator<Item = (&'static str, &'l Lane)> + Clone,
) -> Result<Shape> {
    let shape = lanes.clone().try_fold(Shape::new(), |shape, (_, lane)| broadcast_shapes(&shape, lane.shape()));
    shape.map_or_else(
        || {
            let list: Vec<_> =
                lanes.clone().map(|(name, lane)| format!("`{name}` has shape {:?}", lane.shape())).collect();
            let shapes: Vec<_> = lanes.clone().map(|(_, lane)| &lane.shape()[..]).collect();
            Err(Error::shape(
                format!("the arguments of `{}` do not broadcast: {}", kernel.name(), list.join(", ")),
                &shapes,
            ))
        },
        |shape| checked_shape(&shape),
    )
}

fn require_rank(kernel: &Kernel, name: &str, lane: &Lane, rank: usize) -> Result<()> {
    match lane.shape() {
        shape if shape.len() == rank => Ok(()),
        shape => Err(Error::shape(
            format!("`{name}` of `{}` takes rank {rank}, and was given shape {shape:?}", kernel.name()),
            &[shape],
        )),
    }
}

fn pointwise(function: &'static Registered, mut inputs: LaneList, edges: Vec<Edges>) -> Result<Arc<Node>> {
    let kernel = &function.kernel;
    for (parameter, lane) in kernel.parameters.iter().zip(&mut inputs) {
        if let Type::View(_, rank) | Type::Window(_, rank) = parameter.ty {
            require_rank(kernel, parameter.name, lane, rank)?;
            *lane = lane.clone().in_memory(matches!(parameter.ty, Type::Window(..)))?;
        }
    }
    let arguments = kernel.parameters.iter().zip(&inputs);
    let walked = arguments.clone().filter(|(parameter, _)| !matches!(parameter.ty, Type::View(..)));
    let domain = broadcast(kernel, walked.map(|(parameter, lane)| (parameter.name, lane)))?;
    if let Some((parameter, lane)) =
        arguments.clone().find(|(parameter, lane)| !parameter.radius.is_empty() && *lane.shape() != domain)
    {
        let (name, shape) = (parameter.name, lane.shape());
        let message = format!(
            "window `{name}` of `{}` has shape {shape:?}, and cannot be broadcast to {domain:?}",
            kernel.name()
        );
        return Err(Error::shape(message, &[shape, &domain]));
    }

    let lane = |(ty, sources): (&Type, &Vec<usize>)| {
        let Type::View(element, rank) = ty else { return Ok((ty.clone(), domain.clone())) };
        let rows: Vec<_> =
            sources.iter().map(|source| inputs[*source].shape()).map(|shape| &shape[shape.len() - rank..]).collect();
        if rows.iter().any(|row| *row != rows[0]) {
            return Err(Error::shape(
                format!("`{}` may return views of different shapes: {rows:?}", kernel.name()),
                &rows,
            ));
        }
        Ok(((**element).clone(), checked_shape(&[&domain[..], rows[0]].concat())?))
    };
    let lanes = kernel.results.iter().zip(&kernel.result_sources).map(lane).collect::<Result<_>>()?;
    Node::computed(Kind::Pointwise { function, domain, edges }, inputs, lanes)
}

pub fn pairwise<'a, K: Declared + Fold>(x: impl Operand<K::X> + 'a, y: impl Operand<K::Y> + 'a) -> Expr<'a, K::Folded> {
    let mut lanes = Lanes::default();
    K::initial().collect_constants(&mut lanes);
    x.push_lanes(&mut lanes);
    y.push_lanes(&mut lanes);
    Expr::of_node(register::<K>(Host::pairwise::<K>()).and_then(|function| fold_rows(function, lanes.finish()?)))
}

fn fold_rows(function: &'static Registered, mut inputs: LaneList) -> Result<Arc<Node>> {
    let (kernel, first) = (&function.kernel, inputs.len() - 2);
    for (parameter, lane) in kernel.parameters.iter().zip(&mut inputs).skip(first) {
        require_rank(kernel, parameter.name, lane, 2)?;
        *lane = lane.clone().in_memory(false)?;
    }
    let (x, y) = (inputs[first].shape(), inputs[first + 1].shape());
    if x[1] != y[1] {
        return Err(Error::shape(
            format!("`{}` needs rows of one length, and was given shapes {x:?} and {y:?}", kernel.name()),
            &[x, y],
        ));
    }
    let shape = checked_shape(&[x[0], y[0]])?;
    Node::computed(
        Kind::Pairwise(function),
        inputs,
        kernel.results.iter().map(|ty| (ty.clone(), shape.clone())).collect(),
    )
}
