#[derive(Clone, Copy, kernelsmith::Element)]
enum Side {
    Left,
}

fn main() {}
