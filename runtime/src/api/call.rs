//! What the `on` of an elementwise, stencil, gather or pairwise kernel expands to.

use std::marker::PhantomData;
use std::sync::Arc;

use smallvec::smallvec;

use super::operand::{Operands, Updated};
use crate::graph::node::{Component, Node};
use crate::graph::pointwise;
use crate::graph::windows::Edges;
use crate::kernel::entry::{Fixed, Fold, Host, Plain, Pointwise};
use crate::kernel::registry::{Declared, Narrowed, Registered, register, register_for};
use crate::kernel::strands::Parameters;
use crate::{Expr, Operand, Result, Value, Windows};

/// The arguments of an elementwise, stencil or gather kernel, as they are given. `F` says which are plain values.
pub struct Call<'a, F = ()> {
    given: Given,
    marker: PhantomData<(&'a (), F)>,
}

struct Given {
    components: Operands,
    edges: Vec<Edges>,
    radius: Narrowed,
}

impl Call<'_> {
    #[expect(clippy::new_without_default, reason = "only the macros make one")]
    #[inline]
    pub fn new() -> Self {
        Self { given: Given { components: Operands::new(), edges: Vec::new(), radius: None }, marker: PhantomData }
    }
}

impl<'a, F: Fixed> Call<'a, F> {
    pub fn operand<T, O: Operand<T> + 'a>(mut self, operand: O) -> Call<'a, (F, O::Plainness)> {
        operand.push_to(&mut self.given.components);
        Call { given: self.given, marker: PhantomData }
    }

    pub fn window<T>(mut self, windows: Windows<'a, T>) -> Call<'a, (F, Plain<false>)> {
        self.given.add_window(windows.source, windows.radius);
        Call { given: self.given, marker: PhantomData }
    }

    /// Adds the argument that `update` writes to. This is the only case where an array is both read and
    /// written, and it is safe because each position reads only itself.
    pub fn updated<P, R>(mut self, target: &impl Updated<P, R>) -> Call<'a, (F, Plain<false>)> {
        target.push_to(&mut self.given.components);
        Call { given: self.given, marker: PhantomData }
    }

    /// # Safety
    /// The arguments so far are one for each of the kernel's parameters, of its type, and `T` is what
    /// the kernel stores. After `updated`, the expression is only run into that same target.
    pub unsafe fn apply<K: Declared + Pointwise<Arguments: Parameters>, T>(self) -> Expr<'a, T> {
        Expr::of_node(self.given.into_node(register_for::<K, F>, Host::pointwise::<K, F>))
    }
}

type Register = fn(fn() -> Host, Narrowed) -> Result<&'static Registered>;

impl Given {
    fn add_window(&mut self, source: Result<(Component, Edges)>, radius: Narrowed) {
        // A window that is not narrowed keeps the stated radius, which the widest possible one stands for.
        let (earlier, own) = (self.radius.unwrap_or([usize::MAX; 3]), radius.unwrap_or([usize::MAX; 3]));
        let widest = if self.edges.is_empty() { own } else { std::array::from_fn(|axis| own[axis].max(earlier[axis])) };
        self.radius = Some(widest).filter(|widest| *widest != [usize::MAX; 3]);
        self.components.extend(source.map(|(component, edges)| {
            self.edges.push(edges);
            smallvec![component]
        }));
    }

    #[inline]
    fn into_node(self, register: Register, host: fn() -> Host) -> Result<Arc<Node>> {
        pointwise::pointwise(register(host, self.radius)?, self.components.finish()?, self.edges)
    }
}

pub fn pairwise<'a, K: Declared + Fold<Folded: Value>>(
    x: impl Operand<K::X> + 'a,
    y: impl Operand<K::Y> + 'a,
) -> Expr<'a, K::Folded> {
    let mut components = Operands::new();
    K::initial().collect_constants(&mut components);
    x.push_to(&mut components);
    y.push_to(&mut components);
    Expr::of_node(
        register::<K>(Host::pairwise::<K>).and_then(|function| pointwise::pairwise(function, components.finish()?)),
    )
}
