//! `check`: compares a device's results with the host reference.

use kernelsmith_codegen::geometry::unravel;

use super::reference::OnHost;
use super::{on_one_device, read_whole, run};
use crate::backend::layout::Layout;
use crate::graph::node::Component;
use crate::ground::host_memory::HostMemory;
use crate::planner::device_of;
use crate::reference::Reference;
use crate::reference::compare::{Difference, first_difference};
use crate::reference::laws::Examiner;
use crate::{Error, Result};

fn download(result: &Layout) -> Result<HostMemory> {
    let memory = HostMemory::new(result.storage.bytes)?;
    // SAFETY: a result is dense and fills its storage, which is this large.
    unsafe { read_whole(result, Ok(memory.pointer()))? };
    Ok(memory)
}

pub(crate) fn check(roots: &[Component], tolerance: Option<f64>) -> Result<()> {
    let found = run(roots)?.iter().map(download).collect::<Result<Vec<_>>>()?;
    let expected = OnHost::new(&on_one_device(roots)?)?.run(&mut Reference { laws: Some(Examiner::default()) })?;
    for (result, (found, expected)) in found.iter().zip(expected).enumerate() {
        let (shape, sides) = (&expected.shape, [found.pointer().cast_const(), expected.address() as *const u8]);
        // SAFETY: both runs succeeded, and so wrote this many elements of this type.
        if let Some(difference) = unsafe { first_difference(&expected.storage.ty, expected.count(), sides, tolerance) }
        {
            let Difference { position, found, expected } = difference;
            let device = device_of(roots)?;
            let name = if device.is_host() { "the CPU".into() } else { device.to_string() };
            let device = device.card().map_or(name, |card| card.full_name()).into();
            let (kernel, position) = (roots[result].node.name().into(), unravel(position, shape).to_vec());
            return Err(Error::Mismatch { kernel, device, result, position, found, expected });
        }
    }
    Ok(())
}
