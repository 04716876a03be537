//! The budgets of the suite's sixteen jobs, which nobody tuned a schedule for.

use anyhow::{Context, Result, ensure};
use kernelsmith::prelude::*;

use crate::counts::Counts;
use crate::harness::Bench;
use crate::jobs::JOBS;
use crate::table::Table;

/// Each job, with the most launches that it may take and the most times its compulsory bytes that it may move.
const BUDGETS: [(&str, f64, f64); 16] = [
    ("jacobi_2d", 999.0, 9.0),
    ("heat_3d", 999.0, 9.0),
    ("fdtd_2d", 999.0, 9.0),
    ("hdiff", 1.0, 9.0),
    ("conv2d", 1.0, 9.0),
    ("softmax", 1.0, 1.1),
    ("atax", 3.0, 2.2),
    ("gemm", 1.0, 99.0),
    ("arc_distance", 1.0, 1.02),
    ("mandelbrot", 1.0, 1.02),
    ("nbody", 1.0, 9999.0),
    ("spmv", 1.0, 99.0),
    ("azimint_hist", 12.0, 99.0),
    ("cumsum", 2.0, 1.1),
    ("rgb_to_gray", 1.0, 1.1),
    ("transpose", 1.0, 1.1),
];

/// With no names, it counts every job.
pub fn run(table: &mut Table, device: &Device, names: &[String]) -> Result<()> {
    for name in names {
        ensure!(JOBS.iter().any(|job| job.name == name), "no job {name:?}; there are: {:?}", BUDGETS.map(|it| it.0));
    }
    let bench = Bench { device: device.clone(), variant: String::new(), small: false, once: true, explain: false };
    for job in JOBS.iter().filter(|job| names.is_empty() || names.iter().any(|name| name == job.name)) {
        let (_, launches, traffic) =
            BUDGETS.iter().find(|budget| budget.0 == job.name).context("a job has no budget")?;
        let mut compulsory = 0;
        let counts = Counts::during(device, || (job.run)(&bench).map(|report| compulsory = report.compulsory_bytes))?;
        table.kernel = job.name;
        // A job may have arrays of its own, so a stack frame is no fault as long as it is not used.
        table.at_most("spilled bytes", counts.code.spilled_bytes, 0.0);
        table.at_most("accesses to local memory", counts.sum("/local_accesses"), 0.0);
        table.fills_card(&counts);
        table.at_most("launches", counts.launches(), *launches);
        table.traffic(&counts, compulsory, *traffic);
    }
    Ok(())
}
