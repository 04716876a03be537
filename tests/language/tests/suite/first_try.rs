//! Small programs as a new user first writes them.

use std::ops::{Add, Mul};

use kernelsmith::prelude::*;
use kernelsmith::{Boundary, Result};
use kernelsmith_language::device;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Vec3 {
    x: f32,
    y: f32,
    z: f32,
}

#[helper]
impl Vec3 {
    const ZERO: Vec3 = Vec3 { x: 0.0, y: 0.0, z: 0.0 };

    fn new(x: f32, y: f32, z: f32) -> Self {
        Vec3 { x, y, z }
    }

    fn dot(self, o: Vec3) -> f32 {
        self.x * o.x + self.y * o.y + self.z * o.z
    }
}

#[helper]
impl Add for Vec3 {
    type Output = Vec3;

    fn add(self, o: Vec3) -> Vec3 {
        Vec3::new(self.x + o.x, self.y + o.y, self.z + o.z)
    }
}

#[helper]
impl Mul<f32> for Vec3 {
    type Output = Vec3;

    fn mul(self, s: f32) -> Vec3 {
        Vec3::new(self.x * s, self.y * s, self.z * s)
    }
}

#[test]
fn a_ray_drifts_to_its_hit() {
    #[helper]
    fn hit(b: f32, c: f32) -> Option<f32> {
        let d = b * b - c;
        if d < 0.0 { None } else { Some(-b - d.sqrt()) }
    }
    #[elementwise]
    fn trace([p, v]: [Vec3; 2]) -> Vec3 {
        hit(p.dot(v), p.dot(p) - 1.0).map_or(Vec3::ZERO, |dt| p + v * dt)
    }
    let rays = [0.0, 0.3, 1.5].map(|x| [Vec3::new(x, 0.1, -3.0), Vec3::new(0.0, 0.0, 1.0)]);
    assert_eq!(agree!(trace, rays), 0);
}

#[test]
fn populations_are_fixed_arrays() {
    #[elementwise]
    fn moment(x: f32) -> Option<f32> {
        let a: [f32; 9] = std::array::from_fn(|q| x * q as f32);
        let b = a.map(|v| v * 2.0);
        a.iter().any(|v| *v > 0.0).then(|| a.iter().zip(b.iter()).map(|(a, b)| a * b).sum())
    }
    assert_eq!(agree!(moment, [-1.0, 0.1, 7.3]), 0);
}

#[test]
fn a_median_filter_sorts_its_window() -> Result<()> {
    #[stencil]
    fn median(w: Window<u8, 2>) -> u8 {
        let mut values = [0u8; 9];
        for i in 0..3 {
            for j in 0..3 {
                values[i * 3 + j] = w[[i as isize - 1, j as isize - 1]];
            }
        }
        values.sort_unstable();
        values[4]
    }
    let image = device().array([2, 3], &[1, 200, 3, 4, 5, 6])?;
    assert_eq!(median::on(image.window(Boundary::Clamp)).run()?.to_vec()?, [4, 4, 5, 4, 5, 6]);
    Ok(())
}

#[test]
fn a_sparse_product_takes_plain_indices() -> Result<()> {
    #[gather]
    fn row_product(
        row: usize,
        starts: View<u32, 1>,
        columns: View<u32, 1>,
        values: View<f64, 1>,
        x: View<f64, 1>,
    ) -> f64 {
        (starts[row]..starts[row + 1]).map(|k| values[k as usize] * x[columns[k as usize] as usize]).sum()
    }
    let (starts, columns) = (device().array([4], &[0, 2, 2, 3])?, device().array([3], &[0, 2, 1])?);
    let (values, x) = (device().array([3], &[1.0, 2.0, 3.0])?, device().array([3], &[10.0, 20.0, 30.0])?);
    let product = row_product::on(device().positions([3], 0), &starts, &columns, &values, &x);
    assert_eq!(product.run()?.to_vec()?, [70.0, 0.0, 60.0]);
    Ok(())
}
