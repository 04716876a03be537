//! The simulator's counts for one expression.

use std::path::PathBuf;

use anyhow::{Context, Result};
use kernelsmith::prelude::*;
use serde_json::Value;

use crate::machine_code::MachineCode;

pub struct Counts {
    launches: Vec<Value>,
    pub code: MachineCode,
}

/// The launches since the last call.
fn take_report(device: &Device) -> Result<Vec<Value>> {
    device.synchronize()?;
    let path = std::env::var_os("KERNELSMITH_SIM_REPORT").context("there is no report; use scripts/budgets")?;
    let text = std::fs::read_to_string(&path)?;
    std::fs::write(path, "")?;
    text.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

fn dumped_sources() -> Result<Vec<PathBuf>> {
    let folder = std::env::var_os("KERNELSMITH_DUMP_DIR").context("there is no dump; use scripts/budgets")?;
    let paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "cu")).collect())
}

pub fn driver_calls_during(work: impl FnOnce() -> kernelsmith::Result<()>) -> Result<Vec<String>> {
    let path = std::env::var_os("KERNELSMITH_SIM_TRACE").context("there is no trace; use scripts/budgets")?;
    let earlier = std::fs::read_to_string(&path)?.len();
    work()?;
    Ok(std::fs::read_to_string(&path)?[earlier..].lines().map(String::from).collect())
}

fn number(launch: &Value, field: &str) -> f64 {
    launch.pointer(field).and_then(Value::as_f64).unwrap_or_else(|| panic!("the report has no {field}"))
}

impl Counts {
    pub fn of<T: kernelsmith::Value>(device: &Device, expr: Expr<T>) -> Result<Self> {
        let code = MachineCode::of(&[expr.cuda_source()?])?;
        Ok(Self { code, ..Self::of_launches(device, || expr.run().map(drop))? })
    }

    /// The machine code is that of the modules which the work is the first to load.
    pub fn during(device: &Device, work: impl FnOnce() -> kernelsmith::Result<()>) -> Result<Self> {
        let earlier = dumped_sources()?;
        let counts = Self::of_launches(device, work)?;
        let new = dumped_sources()?.into_iter().filter(|path| !earlier.contains(path));
        Ok(Self { code: MachineCode::of(&new.map(std::fs::read_to_string).collect::<Result<Vec<_>, _>>()?)?, ..counts })
    }

    /// This does not look at the machine code.
    pub fn of_launches(device: &Device, work: impl FnOnce() -> kernelsmith::Result<()>) -> Result<Self> {
        take_report(device)?;
        work()?;
        Ok(Self { launches: take_report(device)?, code: MachineCode::default() })
    }

    /// Leaves out a copy that follows the work, as reading a slice of its result needs.
    pub fn without_last_copy(mut self) -> Self {
        if matches!(&self.launches[..], [_, .., last] if last["kernel"] == "copy_kernel") {
            self.launches.pop();
        }
        self
    }

    pub fn launches(&self) -> f64 {
        self.launches.len() as f64
    }

    /// The launch that moves the most.
    fn heaviest(&self) -> &Value {
        self.launches.iter().rev().max_by_key(|launch| number(launch, "/global_bytes") as u64).expect("something ran")
    }

    pub fn main(&self, field: &str) -> f64 {
        number(self.heaviest(), field)
    }

    pub fn sum(&self, field: &str) -> f64 {
        self.launches.iter().map(|launch| number(launch, field)).sum()
    }

    /// PTX moves are left out, since nearly all of them vanish when registers are allocated.
    pub fn instructions(&self) -> f64 {
        self.sum("/thread_instructions/total") - self.sum("/thread_instructions/move")
    }

    /// The bytes of the loads and stores whose width for each lane passes the test. Each is counted as a full warp's.
    pub fn bytes_by_width(&self, is_counted: impl Fn(f64) -> bool) -> f64 {
        let tables = ["global_loads_by_width", "global_stores_by_width"].map(|name| self.heaviest()[name].as_object());
        let accesses = tables.into_iter().flatten().flatten();
        let accesses = accesses.map(|(width, count)| (width.parse().unwrap_or(0.0), count.as_f64().unwrap_or(0.0)));
        accesses.filter(|(width, _)| is_counted(*width)).map(|(width, count)| 32.0 * width * count).sum()
    }
}
