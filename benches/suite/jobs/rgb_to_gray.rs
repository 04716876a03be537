//! This job finds the BT.601 luma of an 8K `u8` image of shape (h, w, 3), through a view of each channel.
//!
//! The variant `pixels` stores the image as (h, w) of `[u8; 3]`, which must be chosen when it is uploaded.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum, hash};

#[elementwise]
fn luma(r: u8, g: u8, b: u8) -> u8 {
    ((77 * r as u16 + 150 * g as u16 + 29 * b as u16 + 128) >> 8) as u8
}

#[elementwise]
fn pixel_luma(pixel: [u8; 3]) -> u8 {
    luma(pixel[0], pixel[1], pixel[2])
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (h, w) = bench.size((4320, 7680), (120, 200));
    let (byte, mut out) = (|i| hash(i, 1) as u8, bench.device.zeros::<u8>([h, w])?);
    let timing = if bench.variant == "pixels" {
        let image = bench.array(&[h, w], |i| [byte(3 * i), byte(3 * i + 1), byte(3 * i + 2)])?;
        bench.time(&mut out, || pixel_luma::on(&image))?
    } else {
        let image = bench.array(&[h, w, 3], byte)?;
        let (r, g, b) = (image.index_axis(2, 0)?, image.index_axis(2, 1)?, image.index_axis(2, 2)?);
        bench.time(&mut out, || luma::on(&r, &g, &b))?
    };
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 4 * h * w })
}
