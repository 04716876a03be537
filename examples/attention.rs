//! The forward pass of multi-head self-attention, for a batch of sequences.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::prelude::*;
use kernelsmith_kernels::linalg::matmul;
use kernelsmith_kernels::random::{Key, normals};
use kernelsmith_kernels::reduce::Reduce;
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::print_device;
use ndarray::{Array1, Axis, Ix3, Slice};

/// The scores of a group of sequences take up to about this many bytes.
const SCORE_BYTES: usize = 64 << 20;

/// `x` has shape (sequences, tokens, width). `weights` stacks the matrices for the queries, the keys, the values and
/// the output, each of shape (width, width).
fn attention<'a>(x: ArrayView<'a, f32>, weights: &'a Array<f32>, heads: usize) -> Result<Expr<'a, f32>> {
    let (whole, head_width) = (x.shape().to_vec(), x.shape()[2] / heads);
    let by_head = |matrix| -> Result<_> {
        let projected = matmul(x.clone(), weights.index_axis(0, matrix)?);
        Ok(projected.reshape([whole[0], whole[1], heads, head_width]).swap_axes(1, 2))
    };
    let (queries, keys, values) = (by_head(0)?, by_head(1)?, by_head(2)?);
    let scores = matmul(queries, keys.swap_axes(2, 3)) / (head_width as f32).sqrt();
    let mixed = matmul(scores.softmax(3), values).swap_axes(1, 2).reshape(whole);
    Ok(matmul(mixed, weights.index_axis(0, 3)?))
}

/// Runs multi-head self-attention. With no files, it times that on random data, and checks it.
#[derive(Parser)]
struct Options {
    /// f32, (sequences, tokens, width)
    #[arg(long, requires = "weights")]
    input: Option<PathBuf>,
    /// f32, (4, width, width): the matrices for the queries, the keys, the values and the output
    #[arg(long, requires = "output")]
    weights: Option<PathBuf>,
    /// f32, with the input's shape
    #[arg(long, requires = "input")]
    output: Option<PathBuf>,
    #[arg(long, default_value_t = 8)]
    heads: usize,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { input, weights, output, heads, common } = Options::parse();
    let (device, size) = (common.device()?, common.size());
    if let (Some(input), Some(weights), Some(output)) = (input, weights, output) {
        return Ok(forward(&device.load_npy(input)?, &device.load_npy(weights)?, heads)?.save_npy(output)?);
    }
    print_device(&device);
    let (sequences, tokens, width) = (size.pick(2, 32), size.pick(12, 512), size.pick(4, 64) * heads);
    let x = normals::<f32>(&device, [sequences, tokens, width], Key::new(1)).run()?;
    let weights = (normals::<f32>(&device, [4, width, width], Key::new(2)) / (width as f32).sqrt()).run()?;
    // The first run compiles the kernels.
    forward(&x, &weights, heads)?;
    let (found, time) = device.time(|| forward(&x, &weights, heads))?;
    println!("time: {:.3} ms for {sequences} sequences of {tokens} tokens, {width} wide", time.as_secs_f64() * 1e3);

    let expected = last_token(&x, &weights, heads)?;
    let found = found.index_axis(0, sequences - 1)?.index_axis(0, tokens - 1)?.to_vec()?;
    let is_close = found.iter().zip(&expected).all(|(found, expected)| (f64::from(*found) - expected).abs() < 1e-4);
    ensure!(is_close, "the result is wrong");
    println!("check: the last token is within 0.0001 of what ndarray gives in f64");
    Ok(())
}

/// Takes a few sequences at a time, since their scores need memory that grows with the square of their length.
fn forward(x: &Array<f32>, weights: &Array<f32>, heads: usize) -> Result<Array<f32>> {
    let &[sequences, tokens, width] = x.shape() else {
        anyhow::bail!("the input has shape {:?}, and must have three axes", x.shape())
    };
    ensure!(
        weights.shape() == [4, width, width],
        "the weights have shape {:?}, and must have {:?}",
        weights.shape(),
        [4, width, width]
    );
    ensure!(heads > 0 && width.is_multiple_of(heads), "a width of {width} cannot be shared among {heads} heads");
    let mut output = x.device().zeros(x.shape())?;
    let together = (SCORE_BYTES / size_of::<f32>() / heads / tokens.max(1) / tokens.max(1)).max(1);
    for first in (0..sequences).step_by(together).progress() {
        let group = first..sequences.min(first + together);
        attention(x.slice_axis(0, group.clone())?, weights, heads)?.run_into(output.slice_axis_mut(0, group)?)?;
    }
    Ok(output)
}

/// The output for the last token of the last sequence, straight from the definition.
fn last_token(x: &Array<f32>, weights: &Array<f32>, heads: usize) -> Result<Array1<f64>> {
    let [x, weights] =
        [x, weights].map(|array| anyhow::Ok(array.to_ndarray()?.mapv(f64::from).into_dimensionality::<Ix3>()?));
    let (x, weights) = (x?, weights?);
    let (sequence, matrix) = (x.index_axis(Axis(0), x.dim().0 - 1), |number| weights.index_axis(Axis(0), number));
    let [queries, keys, values] = [0, 1, 2].map(|number| sequence.dot(&matrix(number)));
    let (mut mixed, head_width) = (Array1::zeros(queries.ncols()), queries.ncols() / heads);
    for head in 0..heads {
        let own = Slice::from(head * head_width..(head + 1) * head_width);
        let [queries, keys, values] = [&queries, &keys, &values].map(|all| all.slice_axis(Axis(1), own));
        let shares = (keys.dot(&queries.row(queries.nrows() - 1)) / (head_width as f64).sqrt()).exp();
        mixed.slice_axis_mut(Axis(0), own).assign(&(shares.dot(&values) / shares.sum()));
    }
    Ok(mixed.dot(&matrix(3)))
}
