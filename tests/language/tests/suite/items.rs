//! Constants, generics and helpers, from anywhere.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_language::{choose as pick, device};

/// Public items, so that the lints on a library's interface apply.
pub mod filters {
    use kernelsmith::prelude::*;

    /// Weights for offsets -1, 0 and 1.
    pub const WEIGHTS: [f64; 3] = [0.25, 0.5, 0.25];

    /// A weighted mean.
    #[helper]
    #[must_use]
    pub fn smooth<T: Float>(u: Window<T, 1>) -> T {
        (0..3).map(|i| T::of(WEIGHTS[i]) * u[[i as isize - 1]]).sum()
    }

    /// The last row.
    #[helper]
    #[must_use]
    pub fn last<T: Scalar>(rows: View<T, 2>) -> View<T, 1> {
        rows.at([rows.shape()[0] - 1])
    }

    /// A mean, scaled by the last row's first element.
    #[stencil]
    #[must_use]
    pub fn scaled<T: Float>(u: Window<T, 1>, factors: View<T, 2>) -> T {
        self::smooth(u) * super::filters::last(factors)[[0]]
    }
}

#[test]
fn helpers_take_views_and_windows() -> Result<()> {
    let (u, factors) = (device().array([3], &[4.0f32, 8.0, 16.0])?, device().array([2, 1], &[0.0, 10.0])?);
    assert_eq!(filters::scaled::on(u.window(Boundary::Clamp), &factors).run()?.to_vec()?, [50.0, 90.0, 140.0]);
    Ok(())
}

#[test]
fn helpers_come_from_other_crates_and_under_other_names() {
    use kernelsmith_language as shared;

    #[helper]
    fn shift<const BY: u32>(x: &u64) -> u64 {
        *x << BY
    }

    #[elementwise]
    fn mixed(x: u64) -> u64 {
        use kernelsmith_language::digest as hash;
        let real = pick(x > 2, shared::real(x), -0.5);
        hash([::kernelsmith_language::bits(real), pick::<u8>(x < 2, 200, 7).into(), shift::<3>(&x), shift::<40>(&x)])
    }
    assert_eq!(agree!(mixed, 0..5), 0);
}

trait Material: Element {
    const DENSITY: f32;
}

#[derive(Clone, Copy, Element)]
struct Lead(f32);

impl Lead {
    const SAMPLES: [(u8, Self); 2] = [(3, Self(0.5)), (9, Self(f32::MIN_POSITIVE))];
}

impl Material for Lead {
    const DENSITY: f32 = 11.34;
}

const fn squares<const N: usize>() -> [u16; N] {
    let (mut table, mut i) = ([0; N], 0);
    while i < N {
        table[i] = (i * i) as u16;
        i += 1;
    }
    table
}

static SQUARES: [u16; 200] = squares();

#[helper]
fn mass<M: Material>(volume: f32) -> f32 {
    M::DENSITY * volume
}

#[test]
fn constants_and_tables_come_from_anywhere() {
    #[elementwise]
    fn look_up(i: usize) -> [f32; 4] {
        const GRID: [[i8; 2]; 2] = [[1, -2], [3, i8::MIN]];
        let (count, Lead(volume)) = Lead::SAMPLES[i % 2];
        let turn = std::f32::consts::TAU * f32::from(count) + const { 2.0 * <Lead as Material>::DENSITY };
        [mass::<Lead>(volume), turn, SQUARES[i].into(), GRID[i % 2][i / 2 % GRID.len()].into()]
    }
    assert_eq!(agree!(look_up, 0..203), 3);
}

#[test]
fn each_instance_of_a_generic_kernel_is_its_own() -> Result<()> {
    #[elementwise]
    fn powers<T, const N: usize>(x: T) -> [T; N]
    where
        T: Float,
    {
        let mut all = [T::EPSILON * T::of(N as f64); N];
        for i in 1..N {
            all[i] = all[i - 1] * x + T::ONE;
        }
        all
    }
    let (single, double) = (device().array([1], &[0.3f32])?, device().array([1], &[0.3f64])?);
    assert_eq!(powers::on::<f32, 2>(&single).value()?, powers(0.3));
    assert_eq!(powers::on::<f32, 5>(&single).value()?, powers(0.3));
    assert_eq!(powers::on::<f64, 5>(&double).value()?, powers(0.3));
    Ok(())
}
