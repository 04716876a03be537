//! The CUDA C that a graph would have a GPU compile.

use kernelsmith_codegen::schedule::{self, Configuration, Limits};

use super::{Planned, Target, device_of};
use crate::cuda::gated;
use crate::graph::node::Component;
use crate::{Error, Result};

pub(crate) fn cuda_source(roots: &[Component]) -> Result<String> {
    let limits = device_of(roots)?.card().map_or(Limits::H100, |card| *card.limits());
    let mut modules = Vec::new();
    Planned::new(roots, Target::Gpu(&limits))?.rehearse(&mut |job, rehearsed| {
        let unsupported = |reason| Error::unsupported(job.fusion.name(), reason);
        let entries = Configuration::new(job, limits).map_err(unsupported)?.entry_names(job.fusion);
        let source = schedule::source(job, limits).map_err(unsupported)?;
        let module = (entries, if rehearsed.is_gated { gated(&source) } else { source });
        if !modules.contains(&module) {
            modules.push(module);
        }
        Ok(())
    })?;
    Ok(match &modules[..] {
        [] => "// The result is empty, so nothing is launched.\n".into(),
        [(_, source)] => source.clone(),
        _ => {
            let wrap = |(index, (entries, source)): (usize, &(Vec<String>, String))| {
                // C linkage ignores namespaces, so two kernels of one name cannot both have it.
                let clashes =
                    modules[..index].iter().any(|(earlier, _)| earlier.iter().any(|name| entries.contains(name)));
                let source = if clashes { source.replace("extern \"C\" ", "") } else { source.clone() };
                format!("namespace module_{index} {{\n{source}}}  // namespace module_{index}\n")
            };
            modules.iter().enumerate().map(wrap).collect::<Vec<_>>().join("\n")
        }
    })
}
