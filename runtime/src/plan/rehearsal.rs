//! What a plan would have a GPU compile and launch, found without running it.

use kernelsmith_codegen::Unsupported;
use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::{self, Configuration, Limits};

use super::execute::rehearse;
use super::{Backend, Moment, Plan};
use crate::Result;
use crate::cuda::unsupported;
use crate::data::layout::Layout;
use crate::graph::node::Lane;
use crate::registry::Registered;

struct Rehearsal<Visit> {
    limits: Limits,
    on_gpu: bool,
    visit: Visit,
}

impl<Visit: FnMut(&Job, Limits, Moment) -> Result<(), Unsupported>> Backend for Rehearsal<Visit> {
    fn limits(&self) -> Option<Limits> {
        Some(self.limits)
    }

    /// An array on the CPU is taken to start where a GPU would put it, on a well-aligned address.
    fn locate(&mut self, layout: &Layout) -> Result<u64> {
        Ok(if self.on_gpu { layout.address() } else { layout.address_from(0) })
    }

    fn launch(&mut self, _: &[&'static Registered], job: &Job, moment: Moment) -> Result<()> {
        (self.visit)(job, self.limits, moment).map_err(|reason| unsupported(job.fusion, reason))
    }
}

fn for_each_job(plan: &Plan, visit: impl FnMut(&Job, Limits, Moment) -> Result<(), Unsupported>) -> Result<()> {
    let gpu = plan.device.gpu();
    rehearse(
        plan,
        &mut Rehearsal { limits: gpu.map_or(Limits::H100, |gpu| gpu.limits()), on_gpu: gpu.is_some(), visit },
    )
}

/// Each different launch, and how often it is made.
pub(super) fn launches(plan: &Plan) -> Result<Vec<(String, usize)>> {
    let mut counts: Vec<(String, usize)> = Vec::new();
    for_each_job(plan, |job, limits, moment| {
        let names = schedule::entry_names(job.fusion);
        for launch in Configuration::new(job, limits)?.launches {
            let text = format!("{}, {} blocks of {} threads", names[launch.entry], launch.blocks, launch.threads);
            match counts.iter_mut().find(|(known, _)| *known == text) {
                Some((_, count)) => *count = count.saturating_add(moment.stands_for),
                None => counts.push((text, moment.stands_for)),
            }
        }
        Ok(())
    })?;
    Ok(counts)
}

pub fn cuda_source(lanes: &[Lane]) -> Result<String> {
    let mut modules = Vec::new();
    for_each_job(&Plan::new(lanes)?, |job, limits, _| {
        let module = (schedule::entry_names(job.fusion), schedule::source(job, limits)?);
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
