//! Proves that a pass reads a changing field at places that do not depend on the field's values.
//!
//! Those places can then be found before the field is computed, by running the pass on a field of zeros. The proof
//! follows which values are *tainted*, which means that they may depend on the field. It errs towards refusing.

use crate::Kernel;
use crate::fusion::{Fusion, Source};
use crate::ir::{Expr, ExprKind, Function, Stmt, Stride};
use crate::types::Type;

/// Helpers are followed at every call, so the time that the proof takes grows with the cost.
const MAX_COST: usize = 100_000;

/// What an input has to do with the field.
#[derive(Clone, Copy, PartialEq)]
pub enum Dependence {
    None,
    /// It is a view of the field.
    Field,
    /// It was computed from the field's values.
    Tainted,
}

/// For each input, the most elements of the field that one position reads through it. The error is a kernel that
/// may choose what to read by what it has read, or that reads in a loop of unknown length.
pub fn point_reads(fusion: &Fusion, inputs: &[Dependence]) -> Result<Vec<usize>, &'static Kernel> {
    let mut proof = Proof { reads: vec![0; inputs.len()], may_have_failed: false };
    let mut results: Vec<Known> = Vec::new();
    for step in &fusion.steps {
        let function = &step.kernel.function;
        if function.effects.open_loop || step.kernel.cost() > MAX_COST || inputs.len() > u64::BITS as usize {
            return Err(step.kernel);
        }
        let mut components = step.arguments.iter().map(|source| match *source {
            Source::Step { step, .. } => results[step],
            Source::Input(input) => Known {
                is_tainted: inputs[input] == Dependence::Tainted,
                fields: u64::from(inputs[input] == Dependence::Field) << input,
            },
        });
        let whole = |ty: &Type| components.by_ref().take(ty.components().len()).fold(Known::default(), Known::join);
        let arguments = function.parameter_types().map(whole).collect();
        let result = proof.call(function, arguments, false, Some(1)).ok_or(step.kernel)?;
        results.push(result);
    }
    Ok(proof.reads)
}

/// What is known about a value, and about every member of it.
#[derive(Clone, Copy, Default, PartialEq)]
struct Known {
    is_tainted: bool,
    /// A bit for each input that is a view of the field, and that this value may be a view of.
    fields: u64,
}

impl Known {
    fn join(self, other: Self) -> Self {
        Self { is_tainted: self.is_tainted || other.is_tainted, fields: self.fields | other.fields }
    }

    fn tainted_if(self, is_tainted: bool) -> Self {
        self.join(Self { is_tainted, fields: 0 })
    }
}

struct Proof {
    reads: Vec<usize>,
    /// Whether a check has been passed whose outcome is tainted. Nothing is read after a fault.
    may_have_failed: bool,
}

impl Proof {
    /// `is_steered` says whether the field decides if the call is made, and `times` is how often it is made.
    fn call(
        &mut self,
        function: &Function,
        mut locals: Vec<Known>,
        is_steered: bool,
        times: Option<usize>,
    ) -> Option<Known> {
        locals.resize(function.locals.len(), Known::default());
        let mut frame = Frame { proof: self, locals, result: Known::default(), is_steered, has_strayed: false, times };
        frame.block(&function.body)?;
        Some(frame.result)
    }
}

struct Frame<'a> {
    proof: &'a mut Proof,
    locals: Vec<Known>,
    result: Known,
    /// Whether this place is inside a branch that the field chooses.
    is_steered: bool,
    /// Whether such a branch may have jumped, so that the field decides if all that follows is reached.
    has_strayed: bool,
    /// How often this place may be reached, if that is known.
    times: Option<usize>,
}

impl Frame<'_> {
    fn depends_on_field(&self) -> bool {
        self.is_steered || self.has_strayed
    }

    fn learn(&mut self, local: usize, value: Known) {
        self.locals[local] = self.locals[local].join(value.tainted_if(self.depends_on_field()));
    }

    fn block(&mut self, statements: &[Stmt]) -> Option<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Option<()> {
        match statement {
            Stmt::Let(_, None) => {}
            Stmt::Let(local, Some(value)) => {
                let value = self.expr(value)?;
                self.learn(local.0, value);
            }
            // The place is joined in for the sake of its indices.
            Stmt::Assign(place, value) => {
                let value = self.exprs([place, value])?;
                self.learn(place.root()?.0, value);
            }
            Stmt::Require(condition, ..) => {
                self.proof.may_have_failed |= self.expr(condition)?.is_tainted || self.depends_on_field();
            }
            Stmt::If(condition, yes, no) => {
                let (outside, is_tainted) = (self.is_steered, self.expr(condition)?.is_tainted);
                self.is_steered |= is_tainted;
                self.block(yes)?;
                self.block(no)?;
                self.is_steered = outside;
            }
            Stmt::Block(_, body) => self.block(body)?,
            Stmt::Loop(_, body) => self.repeat(None, body)?,
            Stmt::For(_, counter, range, body) => {
                let strides = range.strides.iter().filter_map(|stride| match stride {
                    Stride::StepBy(step) => Some(step),
                    Stride::Reverse => None,
                });
                let bounds = self.exprs([&range.start, &range.end].into_iter().chain(strides))?;
                self.has_strayed |= bounds.is_tainted;
                self.learn(counter.0, bounds);
                self.repeat(range.most_turns(), body)?;
            }
            Stmt::Break(_) | Stmt::Continue(_) => self.has_strayed |= self.is_steered,
            Stmt::Return(value) => {
                self.result = self.result.join(self.exprs(value)?.tainted_if(self.depends_on_field()));
                self.has_strayed |= self.is_steered;
            }
        }
        Some(())
    }

    /// Follows a loop's body until a turn teaches nothing new, and counts its reads only once.
    fn repeat(&mut self, turns: Option<usize>, body: &[Stmt]) -> Option<()> {
        let (outside, reads) = (self.times, self.proof.reads.clone());
        self.times = outside.zip(turns).and_then(|(outside, turns)| outside.checked_mul(turns));
        loop {
            let before = (self.locals.clone(), self.has_strayed, self.proof.may_have_failed);
            self.proof.reads.clone_from(&reads);
            self.block(body)?;
            if before == (self.locals.clone(), self.has_strayed, self.proof.may_have_failed) {
                self.times = outside;
                return Some(());
            }
        }
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<Known> {
        exprs.into_iter().try_fold(Known::default(), |known, expr| Some(known.join(self.expr(expr)?)))
    }

    fn expr(&mut self, expr: &Expr) -> Option<Known> {
        match &expr.kind {
            ExprKind::Constant(..) => Some(Known::default()),
            ExprKind::Local(local) => Some(self.locals[local.0]),
            ExprKind::Operation(_, parts) | ExprKind::Aggregate(parts) => self.exprs(parts),
            ExprKind::Cast(value) | ExprKind::Repeat(value) | ExprKind::Member(value, _) => self.expr(value),
            ExprKind::Select(parts) => self.exprs(&parts[..]),
            ExprKind::Tag(value) | ExprKind::Payload(value, _) => self.expr(value),
            ExprKind::Element(parts) | ExprKind::WithPayload(parts, _) => self.exprs(&parts[..]),
            ExprKind::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.expr(argument)).collect::<Option<_>>()?;
                let is_steered = self.depends_on_field();
                self.proof.call(function, arguments, is_steered, self.times)
            }
            ExprKind::Access(parts, _) => {
                let (view, index) = (self.expr(&parts[0])?, self.expr(&parts[1])?);
                let known = view.tainted_if(index.is_tainted);
                self.proof.may_have_failed |= known.is_tainted || self.depends_on_field();
                if matches!(expr.ty, Type::View(..)) || view.fields == 0 {
                    return Some(known);
                }
                let times = self.times.filter(|_| !self.proof.may_have_failed)?;
                for (_, reads) in self.proof.reads.iter_mut().enumerate().filter(|(at, _)| view.fields >> at & 1 == 1) {
                    *reads = reads.checked_add(times)?;
                }
                Some(Known { is_tainted: true, fields: 0 })
            }
        }
    }
}
