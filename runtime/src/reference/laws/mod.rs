//! Tries the laws of a reduction's function on the data that it is given.
//!
//! Every device combines values in the same order, so all agree even on a function that is not
//! associative. Comparing devices cannot show that such a result is wrong, and this can.

mod function;
mod rounding;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use kernelsmith_codegen::fusion::{Job, Pattern};
use kernelsmith_codegen::geometry::Shape;
use rustc_hash::FxHashMap;

use super::{Plain, chain};
use crate::backend::Work;
use crate::backend::host::Stopped;
use crate::backend::host::frame::{Frame, Numbering};
use crate::ground::warn;
use crate::kernel::hook;
use crate::kernel::registry::Registered;
use crate::{Error, Result};
use function::{Function, Value};

/// The laws are tried on stretches of this many neighbouring elements, and on their partial results.
const STRETCH: usize = 64;
/// They are tried on about this many elements of a pass, spread evenly over it.
const ELEMENTS: usize = 1 << 14;
/// They are tried on this many passes of one function, so that a long loop is not slowed throughout.
const PASSES: usize = 64;

#[derive(Clone, Copy)]
enum Law {
    Associative,
    Commutative,
    Identity,
}

/// Both sides of a law for some operands, followed by any partial results. `None` after a fault.
fn sides(law: Law, function: &Function, operands: &[Value]) -> Option<Vec<Value>> {
    Some(match (law, operands) {
        (Law::Associative, [a, b, c]) => {
            let (ab, bc) = (function.call(a, b)?, function.call(b, c)?);
            vec![function.call(&ab, c)?, function.call(a, &bc)?, ab, bc]
        }
        (Law::Commutative, [a, b]) => vec![function.call(a, b)?, function.call(b, a)?],
        (Law::Identity, [a]) => vec![function.call(&function.identity, a)?, a.clone()],
        _ => unreachable!("each law is given its own number of operands"),
    })
}

fn try_law(law: Law, function: &Function, operands: &[Value]) -> Result<()> {
    let evaluate = |operands: &[Value]| sides(law, function, operands);
    let Some(found) = evaluate(operands).filter(|found| found[0] != found[1]) else { return Ok(()) };
    if rounding::explains(&function.scalars(), operands, &found, evaluate) {
        return Ok(());
    }
    let (name, shown) = (function.name(), operands.iter().map(|value| function.show(value)).collect::<Vec<_>>());
    let (a, left, right) = (&shown[0], function.show(&found[0]), function.show(&found[1]));
    let problem = match law {
        Law::Associative => {
            let (b, c) = (&shown[1], &shown[2]);
            format!("is not associative: f(f({a}, {b}), {c}) is {left}, but f({a}, f({b}, {c})) is {right}")
        }
        Law::Commutative => {
            format!("is not commutative: f({a}, {b}) is {left}, but f({b}, {a}) is {right}", b = shown[1])
        }
        Law::Identity => {
            format!("does not have the identity {e}: f({e}, {a}) is {left}", e = function.show(&function.identity))
        }
    };
    let message = format!(
        "`{name}` {problem}. A reduction's function is given partial results on both sides, so it cannot be written \
         as a fold such as `acc + x * x`. Map each element first, with an `#[elementwise]` kernel, and then reduce."
    );
    Err(Error::BrokenLaw { kernel: name.into(), message })
}

/// Only neighbours are combined, in order, because a scan's function need not be lawful for any others.
fn try_stretch(function: &Function, mut values: Vec<Value>, needs_commutativity: bool) -> Result<()> {
    while !values.is_empty() {
        values.windows(3).try_for_each(|three| try_law(Law::Associative, function, three))?;
        if needs_commutativity {
            values.windows(2).try_for_each(|two| try_law(Law::Commutative, function, two))?;
        }
        values.windows(1).try_for_each(|one| try_law(Law::Identity, function, one))?;
        values = values.chunks_exact(2).map_while(|pair| function.call(&pair[0], &pair[1])).collect();
    }
    Ok(())
}

/// The function whose laws a job depends on. A scatter has none, since it takes its updates in order.
fn subject(work: Work) -> Option<&'static Registered> {
    let has_laws =
        matches!(work.job().fusion.pattern, Pattern::Reduce { .. } | Pattern::Scan { .. } | Pattern::Segments { .. });
    // A trial may overflow where the real order does not, and that must not end the process.
    has_laws
        .then(|| work.functions().last())
        .flatten()
        .copied()
        .filter(|_| cfg!(panic = "unwind") || !work.job().fusion.can_fail())
}

/// Tries the laws on a job's values, and tells whether those had any variety.
fn try_job(work: Work) -> Result<bool> {
    let (job, sequences) = (work.job(), work.job().sequences());
    let numbering = Numbering::new(work);
    let (mut plain, function) = (Plain(Frame::new(work, &numbering, 1)?), Function::new(work)?);
    if job.fusion.can_fail() {
        drop(hook::put_in_front());
    }
    let needs_commutativity = matches!(job.fusion.pattern, Pattern::Reduce { .. });
    // A stretch that only repeats the last value tried is free, so sparse data is searched to the end.
    let (share, mut credit) = (ELEMENTS as f64 / job.count() as f64, STRETCH as f64);
    let (mut last_tried, mut has_variety) = (None, false);
    for sequence in 0..sequences.count() {
        for start in (0..sequences.length).step_by(STRETCH) {
            let elements = start..sequences.length.min(start + STRETCH);
            let cost = elements.len() as f64;
            credit += share * cost;
            if credit < cost {
                continue;
            }
            let positions = elements.map(|element| sequences.start(sequence) + element * sequences.inner);
            // The run itself reports a fault in the input.
            let Some(values) = positions.map(|at| function.input(&mut plain, at)).collect::<Option<Vec<_>>>() else {
                return Ok(has_variety);
            };
            if values.iter().any(|value| Some(value) != last_tried.as_ref()) {
                has_variety |= values.iter().any(|value| *value != function.identity);
                (credit, last_tried) = (credit - cost, values.last().cloned());
                try_stretch(&function, values, needs_commutativity)?;
            }
        }
    }
    Ok(has_variety)
}

/// Tries the laws in the passes of one run, for `check`.
#[derive(Default)]
pub struct Examiner {
    passes: FxHashMap<*const Registered, usize>,
}

impl Examiner {
    pub fn examine(&mut self, work: Work) -> Result<()> {
        let Some(function) = subject(work) else { return Ok(()) };
        let passes = self.passes.entry(function).or_default();
        if *passes < PASSES {
            *passes += usize::from(try_job(work)?);
        }
        Ok(())
    }
}

/// How many more jobs like this one a debug build should try unasked.
#[inline]
fn trials_left(work: Work) -> Option<&'static AtomicU8> {
    let is_scan = matches!(work.job().fusion.pattern, Pattern::Scan { .. } | Pattern::Segments { .. });
    subject(work).map(|function| &function.law_trials[usize::from(is_scan)])
}

/// Whether [`warn_if_broken`] should be called for this job.
#[inline]
pub fn are_due(work: Work) -> bool {
    if let Pattern::Chain(links) = work.job().fusion.pattern {
        return work.functions().iter().enumerate().any(|(step, function)| {
            let is_scan = links.is_scan(step);
            (is_scan || links.is_reduction(step)) && function.law_trials[usize::from(is_scan)].load(Relaxed) > 0
        });
    }
    trials_left(work).is_some_and(|trials| trials.load(Relaxed) > 0)
}

/// The part of a job's domain, from its first position, that [`warn_if_broken`] reads.
pub fn sampled_domain(job: &Job) -> Shape {
    let (mut domain, mut room, axes) = (Shape::from_slice(job.domain), ELEMENTS, job.along.axes.clone());
    // Inner axes of a sequence are kept whole first, so that neighbours stay neighbours.
    for axis in axes.clone().rev().chain((0..domain.len()).rev().filter(|axis| !axes.contains(axis))) {
        domain[axis] = domain[axis].min(room);
        room /= domain[axis];
    }
    domain
}

/// Tries the laws on a corner of the data. The first time that a function breaks one, it says so.
#[cold]
pub fn warn_if_broken(work: Work) -> Result<()> {
    if let Pattern::Chain(_) = work.job().fusion.pattern {
        return warn_of_chain(work);
    }
    let (Some(function), Some(trials)) = (subject(work), trials_left(work)) else { return Ok(()) };
    let job = Job { domain: &sampled_domain(work.job()), ..work.job().clone() };
    // SAFETY: it reads a part of what the whole job reads, and `try_job` writes no output.
    match try_job(unsafe { Work::new(&job, work.functions()) }) {
        Ok(true) => trials.store(0, Relaxed),
        Ok(false) => _ = trials.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)),
        Err(Error::BrokenLaw { message, .. }) => {
            if trials.swap(0, Relaxed) > 0 {
                function.law_trials.iter().for_each(|trials| trials.store(0, Relaxed));
                warn(&message);
            }
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// A chain's later reductions are given what its earlier steps compute, so those steps are run on the corner too.
fn warn_of_chain(work: Work) -> Result<()> {
    let job = Job { domain: &sampled_domain(work.job()), outputs: &[], ..work.job().clone() };
    // SAFETY: it reads a part of what the whole job reads, and has no outputs to write.
    let corner = unsafe { Work::new(&job, work.functions()) };
    let outcome = chain::for_each_job(corner, &mut |step| {
        if are_due(step) {
            warn_if_broken(step)?;
        }
        super::run(step)
    });
    match outcome {
        Err(Stopped::Other(error)) => Err(*error),
        // A corner's totals are not those of whole rows, so a fault that follows from them means nothing.
        Ok(()) | Err(Stopped::Fault(_)) => Ok(()),
    }
}
