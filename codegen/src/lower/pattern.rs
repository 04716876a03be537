//! Lowers the patterns of `let` and `match`.

use super::value::field;
use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, ExprKind, LabelId, LocalId, Stmt};
use crate::operations::Operation;
use crate::syntax::{self, Arm, Bound, Pattern, Variable};
use crate::types::Scalar;

/// One way for a pattern to match.
#[derive(Clone, Default)]
struct Case {
    /// This is `None` if the case always matches.
    condition: Option<Expr>,
    bindings: Vec<(Variable, Expr)>,
}

impl Case {
    fn and(mut self, other: Self) -> Self {
        self.condition = self
            .condition
            .into_iter()
            .chain(other.condition)
            .reduce(|a, b| Expr::predicate(Operation::And, vec![a, b]));
        self.bindings.extend(other.bindings);
        self
    }
}

impl Lowerer<'_> {
    pub(super) fn declare(&mut self, pattern: &Pattern, value: Option<&syntax::Expr>) -> Lowered {
        match value {
            Some(value) => self.expr(value).and_then(|value| self.bind(pattern, value))?,
            None => self.declare_unassigned(pattern),
        }
        Ok(Expr::unit())
    }

    fn declare_unassigned(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Bind(variable, _) => {
                self.variables[*variable] = self.pending_local(self.description.syntax.variables[*variable]);
            }
            Pattern::Members(front, back) => front.iter().chain(*back).for_each(|part| self.declare_unassigned(part)),
            Pattern::Fields(fields) => fields.iter().for_each(|(_, part)| self.declare_unassigned(part)),
            Pattern::Any | Pattern::Compare(_) | Pattern::Either(_) => {}
        }
    }

    /// Binds a pattern that always matches.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: Expr) -> Lowered<()> {
        let value = if matches!(pattern, Pattern::Bind(_, Pattern::Any) | Pattern::Any) {
            value
        } else {
            self.share("parts", value)
        };
        let mut cases = self.cases(pattern, &value)?;
        let mut bindings = cases.pop().map(|case| case.bindings).unwrap_or_default();
        for case in cases.into_iter().rev() {
            for (variable, preferred) in case.bindings {
                let (_, value) = bindings.iter_mut().find(|(other, _)| *other == variable).expect("rustc checked this");
                *value = Expr::select(case.condition.clone().unwrap_or(Expr::boolean(true)), preferred, value.clone());
            }
        }
        self.introduce(bindings);
        Ok(())
    }

    fn introduce(&mut self, bindings: Vec<(Variable, Expr)>) {
        for (variable, value) in bindings {
            let name = self.description.syntax.variables[variable];
            self.variables[variable] = match (&value.kind, self.statements.last()) {
                // If a temporary was just made for this very value, it takes the user's name and no copy is needed.
                (ExprKind::Local(local), Some(Stmt::Let(last, Some(Expr { kind: ExprKind::Access(..), .. }))))
                    if local == last && !self.variables.contains(local) && self.locals[local.0].name == "item" =>
                {
                    self.locals[local.0].name = name;
                    *local
                }
                _ => self.define(name, value),
            };
        }
    }

    pub(super) fn matching(&mut self, value: &syntax::Expr, arms: &[Arm]) -> Lowered {
        let value = self.place_or_value("matched", value)?;
        let (result, label) = (self.pending_local("result"), self.new_label());
        let mut branches = Vec::new();
        for arm in arms {
            for Case { condition, bindings } in self.cases(&arm.pattern, &value)? {
                let (body, _) = self.nested(|this| {
                    this.introduce(bindings);
                    this.arm(arm, result, label)
                })?;
                branches.push((condition, body, arm.guard.is_some()));
            }
        }
        // rustc proved the arms exhaustive, so the last needs no test.
        let mut chain = branches.pop_if(|(_, _, guarded)| !*guarded).map(|(_, body, _)| body).unwrap_or_default();
        for (condition, body, guarded) in branches.into_iter().rev() {
            let condition = condition.unwrap_or(Expr::boolean(true));
            if guarded {
                chain.insert(0, Stmt::If(condition, body, Vec::new()));
            } else {
                chain = vec![Stmt::If(condition, body, chain)];
            }
        }
        self.statements.push(Stmt::Block(label, chain));
        self.read(result)
    }

    fn arm(&mut self, arm: &Arm, result: LocalId, end: LabelId) -> Lowered<()> {
        let body = |this: &mut Self| this.expr(&arm.body).map(|value| this.write(result, value));
        let Some(guard) = &arm.guard else { return body(self) };
        let guard = self.expr(guard)?;
        let (body, _) = self.nested(|this| body(this).and_then(|()| this.diverge(Stmt::Break(end))))?;
        self.statements.push(Stmt::If(guard, body, Vec::new()));
        Ok(())
    }

    /// The ways in which a pattern can match, in the order that Rust tries them.
    fn cases(&mut self, pattern: &Pattern, value: &Expr) -> Lowered<Vec<Case>> {
        let parts: Vec<(&Pattern, Expr)> = match pattern {
            Pattern::Any => Vec::new(),
            Pattern::Bind(variable, inner) => {
                let binding = Case { condition: None, bindings: vec![(*variable, value.clone())] };
                return Ok(self.cases(inner, value)?.into_iter().map(|case| case.and(binding.clone())).collect());
            }
            Pattern::Members(front, back) => {
                let count = value.ty.members().len();
                let indices = (0..front.len()).chain(count - back.len()..count);
                front.iter().chain(*back).zip(indices).map(|(part, index)| (part, value.member(index))).collect()
            }
            Pattern::Fields(fields) => {
                fields.iter().map(|(name, part)| Ok((part, field(value, name)?))).collect::<Lowered<_>>()?
            }
            Pattern::Compare(tests) => {
                let mut case = Case::default();
                for (operator, bound) in *tests {
                    let bound = self.bound(bound, value)?;
                    let condition = Some(self.operator(*operator, vec![value.clone(), bound], 0)?);
                    case = case.and(Case { condition, bindings: Vec::new() });
                }
                return Ok(vec![case]);
            }
            Pattern::Either(alternatives) => return self.alternatives(alternatives, value),
        };
        let mut cases = vec![Case::default()];
        for (part, value) in parts {
            let inner = self.cases(part, &value)?;
            cases = cases.iter().flat_map(|case| inner.iter().map(|inner| case.clone().and(inner.clone()))).collect();
        }
        Ok(cases)
    }

    fn alternatives(&mut self, alternatives: &[Pattern], value: &Expr) -> Lowered<Vec<Case>> {
        let mut cases = Vec::new();
        for alternative in alternatives {
            cases.extend(self.cases(alternative, value)?);
        }
        if cases.iter().any(|case| !case.bindings.is_empty()) {
            return Ok(cases);
        }
        let conditions: Option<Vec<_>> = cases.into_iter().map(|case| case.condition).collect();
        let condition =
            conditions.and_then(|all| all.into_iter().reduce(|a, b| Expr::predicate(Operation::Or, vec![a, b])));
        Ok(vec![Case { condition, bindings: Vec::new() }])
    }

    fn bound(&self, bound: &Bound, value: &Expr) -> Lowered {
        let parsed = "rustc accepted the literal";
        Ok(match (bound, value.ty.scalar()) {
            (Bound::Constant(index), _) => self.constant(*index, "pattern"),
            (Bound::Integer(integer), Some(scalar)) => Expr::scalar(scalar, *integer as u64),
            (Bound::Float(text), Some(Scalar::F32)) => {
                Expr::scalar(Scalar::F32, text.parse::<f32>().expect(parsed).to_bits().into())
            }
            (Bound::Float(text), Some(Scalar::F64)) => {
                Expr::scalar(Scalar::F64, text.parse::<f64>().expect(parsed).to_bits())
            }
            _ => return unsupported(format!("kernels cannot match `{}` against a literal", value.ty)),
        })
    }
}
