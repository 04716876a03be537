//! The budgets of sorts, top-k and neighbours.

use anyhow::Result;
use kernelsmith::prelude::*;

use crate::table::Table;

pub fn run(_table: &mut Table, _device: &Device) -> Result<()> {
    Ok(())
}
