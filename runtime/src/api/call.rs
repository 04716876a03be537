//! What the `on` of an elementwise, stencil, gather or pairwise kernel expands to.

use std::marker::PhantomData;

use smallvec::smallvec;

use super::operand::{Operands, Updated};
use crate::graph::node::Edges;
use crate::graph::pointwise;
use crate::kernel::entry::{Fold, Host, Pointwise};
use crate::kernel::registry::{Declared, register};
use crate::kernel::strands::Parameters;
use crate::{Expr, Operand, Value, Windows};

/// The arguments of an elementwise, stencil or gather kernel, as they are given.
pub struct Call<'a> {
    components: Operands,
    edges: Vec<Edges>,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Call<'a> {
    #[expect(clippy::new_without_default, reason = "only the macros make one")]
    pub fn new() -> Self {
        Self { components: Operands::new(), edges: Vec::new(), borrow: PhantomData }
    }

    pub fn operand<T>(mut self, operand: impl Operand<T> + 'a) -> Self {
        operand.push_to(&mut self.components);
        self
    }

    pub fn window<T>(mut self, windows: Windows<'a, T>) -> Self {
        self.components.extend(windows.source.map(|(component, edges)| {
            self.edges.push(edges);
            smallvec![component]
        }));
        self
    }

    /// Adds the argument that `update` writes to. This is the only case where an array is both read and
    /// written, and it is safe because each position reads only itself.
    pub fn updated<P, R>(mut self, target: &impl Updated<P, R>) -> Self {
        target.push_to(&mut self.components);
        self
    }

    /// # Safety
    /// The arguments so far are one for each of the kernel's parameters, of its type, and `T` is what
    /// the kernel stores. After `updated`, the expression is only run into that same target.
    pub unsafe fn apply<K: Declared + Pointwise<Arguments: Parameters>, T>(self) -> Expr<'a, T> {
        Expr::of_node(
            register::<K>(Host::pointwise::<K>)
                .and_then(|function| pointwise::pointwise(function, self.components.finish()?, self.edges)),
        )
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
