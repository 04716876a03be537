#[derive(Clone, kernelsmith::Element)]
struct Path {
    steps: Vec<f32>,
}

fn main() {}
