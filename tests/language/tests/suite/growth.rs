//! Generated code grows in step with what was written. Compile time follows its size.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_language::device;

/// The sizes are for lengths that double, so the second step may be twice the first, and a little more for longer names.
#[track_caller]
fn assert_linear(sizes: [usize; 3]) {
    let [short, middle, long] = sizes;
    assert!(short < middle && 10 * (long - middle) <= 22 * (middle - short), "{sizes:?}");
}

/// Each statement uses earlier values more than once, and can fault.
macro_rules! repeated {
    ($name:ident $($step:literal)*) => {
        #[elementwise(fast_math)]
        #[inline(never)]
        fn $name(mut x: i32, mut y: f32) -> f32 {
            $(
                x = match (x, $step) {
                    (0 | 5, _) if y > 0.0 => x / (y as i32),
                    (other, step) => [other, x, step][x as usize % 3] ^ x,
                };
                y = y * y + (y * 0.5 + x as f32) * y;
            )*
            y
        }
    };
}

repeated!(short 1 2 3 4);
repeated!(middle 1 2 3 4 5 6 7 8);
repeated!(long 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);

#[test]
fn with_a_kernels_length() -> Result<()> {
    let x = device().array([1], &[1])?;
    let sources =
        [short::on(&x, 0.5).cuda_source()?, middle::on(&x, 0.5).cuda_source()?, long::on(&x, 0.5).cuda_source()?];
    // A costlier kernel may be given another schedule, whose text does not depend on the kernel's length.
    let own_code = |source: &str| Some(source.find("}  // namespace user")? - source.find("namespace user {")?);
    assert_linear(sources.map(|source| own_code(&source).unwrap()));
    Ok(())
}

#[elementwise]
fn mix(a: u32, b: u32) -> u32 {
    a.rotate_left(5).wrapping_add(b) ^ 9
}

#[test]
fn with_the_depth_of_a_chain_that_uses_each_link_twice() -> Result<()> {
    let x = device().array([2], &[1, 2])?;
    let chain = |depth| (0..depth).fold(Expr::new(&x), |link, _| mix::on(link.clone(), link));
    assert_linear([4, 8, 16].map(|depth| chain(depth).cuda_source().unwrap().len()));
    assert_eq!(chain(256).run()?.to_vec()?, [1, 2].map(|x| (0..256).fold(x, |link, _| mix(link, link))));
    Ok(())
}

/// Each helper calls the one before it twice, so inlining them all would double the code at each level.
macro_rules! tower {
    ($below:ident $name:ident $($rest:ident)*) => {
        #[helper]
        #[inline(never)]
        fn $name(x: u32) -> u32 {
            if x & 1 == 0 { $below(x >> 1) ^ 3 } else { $below(x / 3).wrapping_add(x) }
        }
        tower!($name $($rest)*);
    };
    ($top:ident) => {
        #[elementwise]
        fn whole_tower(x: u32) -> u32 {
            $top(x)
        }
    };
}

#[helper]
fn ground(x: u32) -> u32 {
    x.swap_bytes()
}

tower!(ground a b c d e f g h i j k l);

#[test]
fn with_the_depth_of_helpers_that_call_each_other_twice() {
    let source = whole_tower::on(&device().array([1], &[1]).unwrap()).cuda_source().unwrap();
    assert_eq!(source.matches("user::ground(").count(), 2);
    assert_eq!(agree!(whole_tower, [0, 77, u32::MAX]), 0);
}
