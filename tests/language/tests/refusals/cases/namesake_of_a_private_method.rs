use kernelsmith::prelude::*;

mod shapes {
    use kernelsmith::prelude::*;

    #[derive(Clone, Copy, Element)]
    pub struct Point(f32);

    #[helper]
    impl Point {
        #[allow(dead_code)]
        fn norm(self) -> f32 {
            self.0
        }
    }
}

trait Mine: Sized {
    fn norm(self) -> f32 {
        7.0
    }
}

impl Mine for shapes::Point {}

#[elementwise]
fn kernel(p: shapes::Point) -> f32 {
    p.norm()
}

fn main() {}
