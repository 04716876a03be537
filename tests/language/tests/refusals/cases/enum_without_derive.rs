use kernelsmith::prelude::*;

#[derive(Clone, Copy)]
enum Cell {
    Fluid,
    Solid,
}

#[elementwise]
fn kernel(cell: Cell) -> u8 {
    cell as u8
}

fn main() {}
