
use smith::prelude::*;

#[derive(Clone, Copy, Element)]
pub struct Line {
    pub slope: f32,
    pub offset: f32,
}

#[helper]
pub fn square<T: Float>(x: T) -> T {
    x * x
}

#[elementwise]
pub fn apply(line: Line, x: f32) -> f32 {
    line.slope * x + line.offset
}
