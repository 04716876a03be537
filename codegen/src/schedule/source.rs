//! Puts together the CUDA C of one module.

use super::glue::{self, Evaluation};
use super::params::Params;
use super::streams::Addressing;
use super::{Configuration, Limits, Schedule, Variant, template};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};

/// The parts of the source that a schedule supplies.
pub struct Parts {
    /// One sentence for the top of the file, which says how the schedule works.
    pub summary: &'static str,
    /// The threads in a block. It is declared as `THREADS`.
    pub threads: usize,
    /// These are declared as `constexpr int` before all other code.
    pub constants: Vec<(&'static str, usize)>,
    /// The schedule's own snippets of support code. Users' functions can call them too.
    pub library: &'static str,
    /// Code that goes before the glue.
    pub declarations: String,
    pub evaluation: Evaluation,
    pub template: String,
    /// The text for each of the template's holes, apart from the names of its kernels.
    pub values: Vec<(&'static str, String)>,
}

impl Parts {
    /// The parts of a schedule that needs nothing but its constants and the usual glue.
    pub fn new(summary: &'static str, threads: usize, constants: &[(&'static str, usize)], template: &str) -> Self {
        Self {
            summary,
            threads,
            constants: constants.into(),
            library: "",
            declarations: String::new(),
            evaluation: Evaluation::Pointwise,
            template: template.into(),
            values: Vec::new(),
        }
    }
}

impl Schedule {
    fn parts(&self, fusion: &Fusion, addressing: &Addressing, module: &mut Module) -> Parts {
        let packing = || addressing.packing.as_ref().expect("it has packs");
        match self {
            Self::Map(map) => map.parts(),
            Self::Transpose(transpose) => transpose.parts(fusion, module),
            Self::Stencil(stencil) => stencil.parts(fusion, packing(), module),
            Self::Gather(gather) => gather.parts(fusion, module),
            Self::Reduce(reduce) => reduce.parts(fusion, module),
            Self::Scan(scan) => scan.parts(fusion, module),
            Self::Segments(segments) => segments.parts(fusion, module),
            Self::Compress(compress) => compress.parts(fusion, module),
            Self::Chain(chain) => chain.parts(fusion, packing(), module),
            Self::TopK(top_k) => top_k.parts(fusion, module),
            Self::Sort(sort) => sort.parts(fusion, module),
            Self::OverwritingScatter(scatter) => scatter.parts(fusion, module),
            Self::AtomicScatter(scatter) => scatter.parts(fusion, module),
            Self::SortedScatter(scatter) => scatter.parts(fusion, module),
            Self::Pairwise(pairwise) => pairwise.parts(fusion, module),
            Self::Stretch(stretch) => stretch.parts(fusion),
            Self::TimeBlock(time_block) => time_block.parts(fusion, module),
        }
    }
}

/// The holes that templates have for the names of their kernels, in the order of [`Configuration::entry_names`].
const ENTRY_HOLES: [&str; 5] = ["ENTRY0", "ENTRY1", "ENTRY2", "ENTRY3", "ENTRY4"];

impl Configuration {
    /// The names of the module's kernels. They are named after the function that does the main work.
    pub fn entry_names(&self, fusion: &Fusion) -> Vec<String> {
        let (first, last) = (fusion.kernels().next(), fusion.kernels().last());
        let (named, suffixes): (_, &[&str]) = match &self.variant.schedule {
            Schedule::Map(_) | Schedule::Transpose(_) | Schedule::Stencil(_) | Schedule::Gather(_) => {
                (last, &["kernel"])
            }
            Schedule::Reduce(reduce) => (last, reduce.entry_suffixes()),
            Schedule::Scan(scan) => (fusion.combiner(), scan.entry_suffixes()),
            Schedule::Segments(_) => (last, &["cut_kernel", "segments_kernel"]),
            Schedule::Compress(_) => (last, &["clear_kernel", "compress_kernel", "pad_kernel"]),
            Schedule::Chain(_) => (last, &["chain_kernel"]),
            Schedule::TopK(_) => (last, &["select_kernel"]),
            Schedule::Sort(sort) => (last, sort.entry_suffixes()),
            Schedule::OverwritingScatter(_) => (last, &["clear_kernel", "claim_kernel", "copy_kernel"]),
            Schedule::AtomicScatter(scatter) => (last, scatter.entry_suffixes()),
            Schedule::SortedScatter(_) => (last, &["clear_kernel", "count_kernel", "sort_kernel", "fold_kernel"]),
            Schedule::Pairwise(_) => (first, &["kernel"]),
            Schedule::TimeBlock(_) => (last, &["steps_kernel"]),
            Schedule::Stretch(_) if fusion.is_traced() => (last, &["trace_kernel"]),
            Schedule::Stretch(_) => (last, &["stretch_kernel"]),
        };
        let name =
            named.map_or_else(|| fusion.pattern.stand_in_name().into(), |kernel| cuda::identifier(kernel.name()));
        suffixes.iter().map(|suffix| format!("{}_{suffix}", name.trim_end_matches('_'))).collect()
    }
}

pub fn source(job: &Job, limits: Limits) -> Result<String, Unsupported> {
    let fusion = job.fusion;
    let configuration = Configuration::with(job, &limits, Params::new(job, Some(Module::new(fusion.sites()))))?;
    let (entries, Configuration { variant, params, .. }) = (configuration.entry_names(fusion), configuration);
    let (mut module, params) = params.into_declaration();
    let mut parts = variant.schedule.parts(fusion, &variant.addressing, &mut module);
    let glue = glue::print(fusion, &variant.addressing, parts.evaluation, &mut module);
    parts.values.extend(ENTRY_HOLES.into_iter().zip(entries));
    let kernels = template::fill(&parts.template, &parts.values).map_err(Unsupported::internal)?;
    let schedule =
        template::keep_guards(&format!("{params}\n{}{glue}{kernels}", parts.declarations), fusion.is_guarded());

    let names: Vec<_> = fusion.kernels().map(|kernel| cuda::identifier(kernel.name())).collect();
    let subject = if names.is_empty() { format!("a {}", fusion.pattern.stand_in_name()) } else { names.join(", ") };
    let heading = format!("// Generated by Kernelsmith for {subject}.\n// {}\n", parts.summary);
    Ok(module.finish(&heading, &settings(fusion, &variant, &parts), parts.library, &schedule))
}

/// The declarations that support code depends on, which therefore come before it.
fn settings(fusion: &Fusion, variant: &Variant, parts: &Parts) -> String {
    let mut text = format!("typedef {} Index;\n", if variant.addressing.wide { "u64" } else { "u32" });
    for (name, value) in [("THREADS", parts.threads)].iter().chain(&parts.constants) {
        text += &format!("constexpr int {name} = {value};\n");
    }
    if fusion.is_guarded() && parts.evaluation != Evaluation::Nothing {
        text += &format!("constexpr bool OPEN_LOOPS = {};\n", fusion.has_open_loop());
    }
    text
}
