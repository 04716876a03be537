//! A small pass of a blocked loop, for all the steps of a stretch at once. The domain's first axis is the step.
//!
//! There is little to do, so each thread takes one position.

use super::params::Params;
use super::source::Parts;
use super::{Choice, Launch, Schedule};
use crate::fusion::{Fusion, Input, Job, Stepwise, Tap};

const THREADS: usize = 128;

const SKIP: &str = "    Index step = position;
    p.per_step.split(step);
    ++step;
    if (p.every.split(step) != 0) {
        const Result blank = {};
        return store<1>(p, position, &blank);
    }
";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    /// Whether some steps are left out.
    skips: bool,
}

pub fn choose(job: &Job, params: &mut Params) -> Choice {
    params.number("count", job.count());
    params.divisor("per_step", job.domain[1..].iter().product());
    params.ranks(job);
    let every = job.stretch.map_or(1, |stretch| stretch.every);
    if every > 1 {
        params.divisor("every", every);
    }
    if job.fusion.is_traced() {
        params.extra_output("usize* cells;", job, 0);
    }
    Choice::one_launch(
        Schedule::Stretch(Stretch { skips: every > 1 }),
        Launch::new(job.count().div_ceil(THREADS), THREADS),
    )
}

impl Stretch {
    pub fn parts(&self, fusion: &Fusion) -> Parts {
        let (mut cursors, mut tapped, mut traced) = (String::new(), 0usize, 0);
        let mut finish = "    store<1>(p, position, &result);\n".to_owned();
        if fusion.can_fail() {
            finish += "    Index row = position;\n    const Index within = p.per_step.split(row);\n    \
                       if (faults.lowest.site) faults.key = stretch_key(row, p.ranks[0], within);\n    \
                       faults.report(p.log);\n";
        }
        for (index, input) in fusion.inputs.iter().enumerate() {
            let Input::Stepwise(_, Stepwise::Tapped { reads, tap, .. }) = input else { continue };
            tapped |= 1 << index;
            match tap {
                Tap::Replayed => {
                    cursors += &format!("    cursor({index}) = (u8*)(p.in{index}.tape + position * {reads});\n")
                }
                Tap::Traced => {
                    traced |= 1 << index;
                    cursors += &format!("    cursor({index}) = (u8*)(p.cells + position * {reads});\n");
                    finish = format!(
                        "    // A fault is left for the real run to report. Reads that were not made are given the first cell.\n    \
                         for (usize* cell = (usize*)cursor({index}); cell < p.cells + (position + 1) * {reads}; ++cell) *cell = 0;\n"
                    );
                }
                Tap::Ignored => {}
            }
        }
        let constants = [("TAPS", tapped.count_ones() as usize), ("TAPPED_INPUTS", tapped), ("TRACED_INPUTS", traced)];
        let summary = match traced {
            0 => "Each thread computes one position of one step, for a stretch of a loop's steps.",
            _ => "Each thread notes the cells of the field that one position will read at one step.",
        };
        Parts {
            library: match tapped {
                0 => include_str!("stretch.cuh"),
                _ => concat!(include_str!("stretch.cuh"), include_str!("stretch_taps.cuh")),
            },
            values: vec![("SKIP", if self.skips { SKIP } else { "" }.into()), ("CURSORS", cursors), ("FINISH", finish)],
            ..Parts::new(summary, THREADS, &constants[..if tapped == 0 { 0 } else { 3 }], include_str!("stretch.cu"))
        }
    }
}
