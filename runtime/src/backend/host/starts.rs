//! Where the segments of a job start. The segments of all its lines are numbered in one series.

use kernelsmith_codegen::fusion::Pattern;

use crate::backend::Work;

#[derive(Clone, Copy)]
pub struct Starts<'a> {
    /// Those of one line.
    pub offsets: &'a [usize],
    lines: usize,
}

impl<'a> Starts<'a> {
    pub fn of(work: Work<'a>) -> Self {
        let job = work.job();
        let Pattern::Segments { offsets, .. } = job.fusion.pattern else { unreachable!("only segments have starts") };
        // SAFETY: they are a dense array in host memory, which lives as long as the work.
        let offsets =
            unsafe { std::slice::from_raw_parts(job.operands[offsets].address as *const usize, job.along.k + 1) };
        Self { offsets, lines: job.sequences().outer }
    }

    pub fn per_line(self) -> usize {
        self.offsets.len() - 1
    }

    pub fn count(self) -> usize {
        self.lines * self.per_line()
    }

    /// The position at which a segment starts. The segment after the last starts at the domain's end.
    pub fn start(self, segment: usize) -> usize {
        segment / self.per_line() * self.offsets[self.per_line()] + self.offsets[segment % self.per_line()]
    }
}
