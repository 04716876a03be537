//! Prints each count beside its budget.

use anyhow::Result;
use kernelsmith::prelude::*;

use crate::counts::{Counts, driver_calls_during};

#[derive(Default)]
pub struct Table {
    pub kernel: &'static str,
    pub missed: usize,
}

impl Table {
    fn row(&mut self, measure: &str, value: f64, relation: &str, budget: f64, met: bool) {
        let value = (value * 1000.0).round() / 1000.0;
        println!("| {} | {measure} | {value} | {relation} {budget} |{}", self.kernel, if met { "" } else { " MISSED" });
        self.missed += usize::from(!met);
    }

    pub fn at_most(&mut self, measure: &str, value: f64, budget: f64) {
        self.row(measure, value, "≤", budget, value <= budget);
    }

    pub fn at_least(&mut self, measure: &str, value: f64, budget: f64) {
        self.row(measure, value, "≥", budget, value >= budget);
    }

    /// Runs an expression, and adds the rows that hold for every kernel.
    pub fn kernel<T: kernelsmith::Value>(
        &mut self,
        kernel: &'static str,
        device: &Device,
        expr: Expr<T>,
    ) -> Result<Counts> {
        Ok(self.counted(kernel, Counts::of(device, expr)?))
    }

    pub fn counted(&mut self, kernel: &'static str, counts: Counts) -> Counts {
        self.kernel = kernel;
        self.in_registers(&counts);
        self.at_most("bank conflicts", counts.sum("/shared_wavefronts") - counts.sum("/shared_wavefronts_min"), 0.0);
        self.at_most("integer divisions", counts.sum("/thread_instructions/integer_division"), 0.0);
        let waves = counts.main("/grid/0") / (132.0 * counts.main("/resident_blocks"));
        self.row(
            "waves of blocks",
            waves,
            "a last wave 75% full, or ≥",
            4.0,
            waves >= 4.0 || waves - (waves.ceil() - 1.0) >= 0.75,
        );
        counts
    }

    /// Adds the rows for work that is too small, or too unevenly shaped, for several waves of blocks.
    pub fn filling(&mut self, kernel: &'static str, counts: &Counts) {
        self.kernel = kernel;
        self.in_registers(counts);
        self.fills_card(counts);
    }

    pub fn fills_card(&mut self, counts: &Counts) {
        self.at_least("blocks for each SM", counts.main("/grid/0") / 132.0, 1.0);
    }

    /// None of these kernels has an array of its own, so none has any use for local memory.
    pub fn in_registers(&mut self, counts: &Counts) {
        self.at_most("spilled bytes", counts.code.spilled_bytes, 0.0);
        self.at_most("bytes of stack frame", counts.code.stack_bytes, 0.0);
    }

    pub fn traffic(&mut self, counts: &Counts, compulsory: usize, budget: f64) {
        self.at_most("bytes over compulsory", counts.sum("/global_bytes") / compulsory as f64, budget);

        // These counts have no budget. They are printed for comparison with `peers/numba_counts.py`.
        println!(
            "| {} | instructions for each compulsory KiB | {:.0} | |",
            self.kernel,
            counts.instructions() * 1024.0 / compulsory as f64
        );
    }

    /// An H100's SM issues 128 instructions a clock, and its share of memory moves about 15 bytes.
    pub fn stencil(&mut self, counts: &Counts, compulsory: usize) {
        self.traffic(counts, compulsory, 1.3);
        self.at_most("instructions per compulsory byte", counts.instructions() / compulsory as f64, 8.5);
    }

    pub fn streaming(&mut self, counts: &Counts, compulsory: usize, budget: f64) {
        self.traffic(counts, compulsory, budget);
        let resident = counts.main("/resident_blocks") * counts.main("/block/0");
        self.at_least("KiB in flight per SM", resident * counts.code.bytes_in_flight / 1024.0, 32.0);
    }

    pub fn wide(&mut self, counts: &Counts) {
        self.wide_among(counts, counts.bytes_by_width(|_| true));
    }

    pub fn wide_among(&mut self, counts: &Counts, bytes: f64) {
        self.at_least("share of bytes in 128-bit accesses", counts.bytes_by_width(|width| width == 16.0) / bytes, 0.95);
        self.at_least("128-bit loads in machine code", counts.code.wide_loads, 1.0);
    }

    pub fn overlapped(&mut self, counts: &Counts) {
        self.at_least("resident blocks, so that loads overlap arithmetic", counts.main("/resident_blocks"), 2.0);
    }

    pub fn pairwise(&mut self, counts: &Counts, useful: usize) {
        let useful = useful as f64;
        self.at_most("FP64 executed over useful", counts.sum("/thread_instructions/fp64") / useful, 1.1);
        self.at_least("useful share of instructions", useful / counts.instructions(), 0.65);
        self.at_most("wavefronts per useful instruction", counts.sum("/shared_wavefronts") / (useful / 32.0), 0.25);
        self.overlapped(counts);
    }

    pub fn warm<T: Element>(&mut self, kernel: &'static str, device: &Device, expr: Expr<T>) -> Result<()> {
        let mut output = expr.clone().run()?;
        let compiles = device.statistics().compiles;
        let calls = driver_calls_during(|| expr.run_into(&mut output))?;
        self.kernel = kernel;
        self.at_most("warm call: compiles", (device.statistics().compiles - compiles) as f64, 0.0);
        let others = calls.iter().filter(|call| !["cuCtxSetCurrent", "cuLaunchKernel"].contains(&call.as_str()));
        self.at_most("warm call: allocations, memsets, waits and other driver calls", others.count() as f64, 0.0);
        Ok(())
    }
}
