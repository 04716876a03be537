use kernelsmith::prelude::*;

#[derive(Clone, Copy, Element)]
enum Cell {
    Fluid,
}

fn main() {}
