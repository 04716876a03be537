//! Turns a kernel's syntax tree into a program: resolves names, inlines calls, orders the control
//! flow and packs the registers.

mod calls;
mod flow;
mod packing;
mod statements;
mod unused;

use crate::emit::Builder;
pub use crate::emit::Linked;
use crate::error::{Result, Status};
use crate::program::{Kernel, quote_line};
use crate::ptx::Function;

pub fn kernel<'a>(module: &'a Linked<'a>, function: &'a Function<'a>) -> Result<Kernel> {
    let mut builder = Builder::new(module);
    builder.kernel(function).map_err(|reason| {
        let place = quote_line(&module.source, builder.line);
        Status::INVALID_PTX.because(format!("kernel `{}`: {reason} ({place})", function.name))
    })?;
    let mut steps = builder.steps;
    let mut presets = Vec::from_iter(builder.presets.into_iter().map(|(preset, register)| (register, preset)));
    unused::mark_dead_elements(&mut steps);
    flow::link(&mut steps, &builder.labels);
    let register_count = packing::pack(&mut steps, &mut presets, builder.register_count);
    let dimensions = |directive: &str| {
        let (_, numbers) = function.tuning.iter().find(|(name, _)| *name == directive)?;
        Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
    };
    Ok(Kernel {
        name: function.name.to_owned(),
        source: module.source.clone(),
        steps,
        register_count,
        presets,
        parameters: builder.parameters,
        shared: builder.shared,
        local_bytes: builder.local_bytes,
        max_threads: dimensions(".maxntid").map(|sizes| sizes.iter().product()),
        required_block: dimensions(".reqntid"),
    })
}
