use kernelsmith::prelude::*;

#[derive(Clone, Copy)]
struct Speed(f32);

#[derive(Clone, Copy, Element)]
enum Cell {
    Fluid,
    Inlet(Speed),
}

fn main() {}
