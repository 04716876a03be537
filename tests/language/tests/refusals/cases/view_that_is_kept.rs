use kernelsmith::prelude::*;

fn remember(view: View<'static, u64, 1>) -> usize {
    view.len()
}

#[gather]
fn pick(i: usize, values: View<'static, u64, 1>) -> u64 {
    assert!(i < values.len(), "only {} elements", remember(values));
    values[[i]]
}

fn main() {}
