//! Lowers the patterns of `let` and `match`.

use super::{Lowered, Lowerer, Meaning, unsupported, variant};
use crate::ir::{Expr, ExprKind, LabelId, LocalId, Stmt};
use crate::operations::Operation;
use crate::syntax::{self, Arm, Bound, ConstantIndex, Pattern, Variable};
use crate::types::Scalar;

/// One way for a pattern to match.
#[derive(Clone, Default)]
struct Case {
    /// This is `None` if the case always matches.
    condition: Option<Expr>,
    bindings: Vec<Binding>,
}

#[derive(Clone)]
struct Binding {
    variable: Variable,
    value: Expr,
    /// Whether the variable is a `&mut` to that value's place.
    is_alias: bool,
}

fn has_alias(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Alias(..) => true,
        Pattern::Any | Pattern::Compare(_) => false,
        Pattern::Bind(_, inner) | Pattern::Constructor(_, inner) => has_alias(inner),
        Pattern::Members(front, back) => front.iter().chain(*back).any(has_alias),
        Pattern::Fields(fields) => fields.iter().any(|(_, part)| has_alias(part)),
        Pattern::Either(alternatives) => alternatives.iter().any(has_alias),
    }
}

/// The condition under which any of these cases matches. There is none if one of them always does.
fn any_of(cases: &[Case]) -> Option<Expr> {
    let conditions: Option<Vec<_>> = cases.iter().map(|case| case.condition.clone()).collect();
    conditions?.into_iter().reduce(|a, b| Expr::predicate(Operation::Or, vec![a, b]))
}

/// Pairs the patterns before and after a `..` with the members that they match.
fn aligned<'p>(
    front: &'p [Pattern],
    back: &'p [Pattern],
    count: usize,
    member: impl Fn(usize) -> Expr,
) -> Vec<(&'p Pattern, Expr)> {
    let indices = (0..front.len()).chain(count - back.len()..count);
    front.iter().chain(back).zip(indices.map(member)).collect()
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
            Some(value) if has_alias(pattern) => {
                let cases = self.place(value).and_then(|place| self.cases(pattern, &place))?;
                self.bind_first(cases)?;
            }
            Some(value) => self.expr(value).and_then(|value| self.bind(pattern, value))?,
            None => self.declare_unassigned(pattern),
        }
        Ok(Expr::unit())
    }

    pub(super) fn declare_or_leave(
        &mut self,
        pattern: &Pattern,
        value: &syntax::Expr,
        otherwise: &syntax::Expr,
    ) -> Lowered {
        let value = if has_alias(pattern) { self.place(value)? } else { self.place_or_value("matched", value)? };
        let cases = self.cases(pattern, &value)?;
        if let Some(matches) = any_of(&cases) {
            self.when(matches.negated(), |this| this.expr(otherwise))?;
        }
        self.bind_first(cases).map(|()| Expr::unit())
    }

    fn declare_unassigned(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Bind(variable, _) => {
                self.variables[*variable] =
                    Meaning::Local(self.pending_local(self.description.syntax.variables[*variable]));
            }
            Pattern::Members(front, back) => front.iter().chain(*back).for_each(|part| self.declare_unassigned(part)),
            Pattern::Fields(fields) => fields.iter().for_each(|(_, part)| self.declare_unassigned(part)),
            Pattern::Constructor(_, fields) => self.declare_unassigned(fields),
            Pattern::Any | Pattern::Alias(..) | Pattern::Compare(_) | Pattern::Either(_) => {}
        }
    }

    /// Binds a pattern that always matches.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: Expr) -> Lowered<()> {
        let value = if matches!(pattern, Pattern::Bind(_, Pattern::Any) | Pattern::Any) {
            value
        } else {
            self.share("parts", value)
        };
        let cases = self.cases(pattern, &value)?;
        self.bind_first(cases)
    }

    /// Binds the variables of the first case that matches, given that one does.
    fn bind_first(&mut self, mut cases: Vec<Case>) -> Lowered<()> {
        let mut bindings = cases.pop().map(|case| case.bindings).unwrap_or_default();
        for case in cases.into_iter().rev() {
            for preferred in case.bindings {
                if preferred.is_alias {
                    return unsupported("a `let` binds a `&mut` in each side of an `|`; use `match`".into());
                }
                let Binding { value, .. } =
                    bindings.iter_mut().find(|other| other.variable == preferred.variable).expect("rustc checked this");
                *value =
                    Expr::select(case.condition.clone().unwrap_or(Expr::boolean(true)), preferred.value, value.clone());
            }
        }
        self.introduce(bindings);
        Ok(())
    }

    fn introduce(&mut self, bindings: Vec<Binding>) {
        for Binding { variable, value, is_alias } in bindings {
            let name = self.description.syntax.variables[variable];
            let is_named =
                |local| self.variables.iter().any(|known| matches!(known, Meaning::Local(own) if own == local));
            self.variables[variable] = match (&value.kind, self.statements.last()) {
                _ if is_alias => Meaning::Alias(value),
                // If a temporary was just made for this very value, it takes the user's name and no copy is needed.
                (ExprKind::Local(local), Some(Stmt::Let(last, Some(Expr { kind: ExprKind::Access(..), .. }))))
                    if local == last && !is_named(local) && self.locals[local.0].name == "item" =>
                {
                    self.locals[local.0].name = name;
                    Meaning::Local(*local)
                }
                _ => Meaning::Local(self.define(name, value)),
            };
        }
    }

    pub(super) fn matching(&mut self, value: &syntax::Expr, arms: &[Arm]) -> Lowered {
        let is_borrowed = arms.iter().any(|arm| has_alias(&arm.pattern));
        let value = if is_borrowed { self.place(value)? } else { self.place_or_value("matched", value)? };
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
            Pattern::Bind(variable, inner) | Pattern::Alias(variable, inner) => {
                let is_alias = matches!(pattern, Pattern::Alias(..));
                let binding = Case {
                    condition: None,
                    bindings: vec![Binding { variable: *variable, value: value.clone(), is_alias }],
                };
                return Ok(self.cases(inner, value)?.into_iter().map(|case| case.and(binding.clone())).collect());
            }
            Pattern::Members(front, back) => {
                aligned(front, back, value.ty.members().len(), |index| value.member(index))
            }
            Pattern::Constructor(blank, fields) => return self.constructor(*blank, fields, value),
            Pattern::Fields(_) => unreachable!("only a constructor has fields"),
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
        self.all_of(None, parts)
    }

    fn constructor(&mut self, blank: Option<ConstantIndex>, pattern: &Pattern, value: &Expr) -> Lowered<Vec<Case>> {
        let ty = &value.ty;
        let index = match blank {
            Some(blank) => variant::of_blank(&self.description.constants[blank]),
            None if variant::count(ty) == 1 => 0,
            None => return unsupported(format!("a parameter's pattern names a variant of `{ty}`; use `match`")),
        };
        let fields = variant::fields(value, index);
        let named = |name| match variant::field_named(ty, index, name) {
            Some(field) => Ok(fields[field].clone()),
            None => unsupported(format!("`{ty}` has no field `{name}` that kernels can read")),
        };
        let parts = match pattern {
            Pattern::Members(front, back) => aligned(front, back, fields.len(), |field| fields[field].clone()),
            Pattern::Fields(parts) => {
                parts.iter().map(|(name, part)| Ok((part, named(name)?))).collect::<Lowered<_>>()?
            }
            _ => unreachable!("a constructor has members or fields"),
        };
        self.all_of(variant::test(value, index), parts)
    }

    /// The ways in which a condition can hold and several patterns can all match.
    fn all_of(&mut self, condition: Option<Expr>, parts: Vec<(&Pattern, Expr)>) -> Lowered<Vec<Case>> {
        let mut cases = vec![Case { condition, bindings: Vec::new() }];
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
        Ok(vec![Case { condition: any_of(&cases), bindings: Vec::new() }])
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
