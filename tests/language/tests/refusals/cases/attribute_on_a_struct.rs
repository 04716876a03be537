#[kernelsmith::elementwise]
struct Kernel;

fn main() {}
