//! The budgets of the suite's sixteen jobs, which nobody tuned a schedule for.

use anyhow::{Context, Result, ensure};
use kernelsmith::prelude::*;

use crate::counts::Counts;
use crate::harness::Bench;
use crate::jobs::JOBS;
use crate::table::Table;

/// Each job, with the most launches that it may take and the most times its compulsory bytes that it may move. A loop's
/// compulsory bytes are those of a pass over memory for each step.
const BUDGETS: [(&str, f64, f64); 16] = [
    ("jacobi_2d", 40.0, 0.35),
    ("heat_3d", 40.0, 1.3),
    ("fdtd_2d", 10.0, 0.6),
    ("hdiff", 1.0, 1.3),
    ("conv2d", 1.0, 1.4),
    ("softmax", 1.0, 1.1),
    // It is two products, and each reads the matrix.
    ("atax", 3.0, 2.2),
    ("arc_distance", 1.0, 1.02),
    // A warp that has an open loop reads one sector to learn of earlier faults, and writes only four.
    ("mandelbrot", 1.0, 1.3),
    ("cumsum", 2.0, 1.1),
    ("rgb_to_gray", 1.0, 1.1),
    ("transpose", 1.0, 1.1),
    // The rest read their data many times, or from scattered places, and rely on the caches. Their budgets only keep
    // them from getting worse.
    ("gemm", 1.0, 32.0),
    ("nbody", 1.0, 2700.0),
    ("spmv", 1.0, 8.0),
    ("azimint_hist", 10.0, 16.0),
];

/// With no names, it counts every job.
pub fn run(table: &mut Table, device: &Device, names: &[String]) -> Result<()> {
    for name in names {
        ensure!(JOBS.iter().any(|job| job.name == name), "no job {name:?}; there are: {:?}", BUDGETS.map(|it| it.0));
    }
    let bench =
        Bench { device: device.clone(), variant: String::new(), small: false, once: true, explain: false, times: 1 };
    for job in JOBS.iter().filter(|job| names.is_empty() || names.iter().any(|name| name == job.name)) {
        let (_, launches, traffic) =
            BUDGETS.iter().find(|budget| budget.0 == job.name).context("a job has no budget")?;
        let mut compulsory = 0;
        let counts = Counts::during(device, || (job.run)(&bench).map(|report| compulsory = report.compulsory_bytes))?;
        let counts = counts.without_last_copy();
        table.kernel = job.name;
        // A job may have arrays of its own, so a stack frame is no fault as long as it is not used.
        table.at_most("spilled bytes", counts.code.spilled_bytes, 0.0);
        table.at_most("accesses to local memory", counts.sum("/local_accesses"), 0.0);
        table.fills_card(&counts);
        if job.name == "hdiff" {
            table.overlapped(&counts);
        }
        table.at_most("launches", counts.launches(), *launches);
        table.traffic(&counts, compulsory, *traffic);
    }
    Ok(())
}
