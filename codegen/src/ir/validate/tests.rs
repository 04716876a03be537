//! Each test breaks one rule in a function that is otherwise valid.

use std::any::TypeId;

use super::*;
use crate::ir::{Effects, Local, Mode};
use crate::site::Failure;

const I32: Type = Type::Scalar(Scalar::I32);
const SITE: Site = Site { failure: Failure::DivisionByZero, file: "kernel.rs", line: 1, column: 0, tracked: true };
const LABEL: LabelId = LabelId(1);

// The locals of every function here. The first four are its parameters, and only `MUTABLE` is marked as assigned.
const A: usize = 0;
const B: usize = 1;
const VIEW: usize = 2;
const WINDOW: usize = 3;
const FIXED: usize = 4;
const MUTABLE: usize = 5;
const UNTYPED: usize = 6;

fn type_of(local: usize) -> Type {
    match local {
        VIEW => Type::View(Arc::new(I32), 1),
        WINDOW => Type::Window(Arc::new(I32), 1),
        _ => I32,
    }
}

fn function(body: Vec<Stmt>, effects: Effects) -> Function {
    let local = |n| Local { name: "x", ty: (n != UNTYPED).then(|| type_of(n)), assigned: n == MUTABLE };
    let mode = Mode { check_radius: false, radius: [0; 3], fast_math: false, overflow_checks: None, section: None };
    let (identity, locals) = ((TypeId::of::<()>(), mode), (0..=UNTYPED).map(local).collect());
    Function { identity, name: "f", parameter_count: 4, locals, result: I32, body, effects }
}

fn every_effect() -> Effects {
    Effects { sites: vec![SITE], open_loop: true, ..Effects::default() }
}

fn flaw<const N: usize>(body: [Stmt; N]) -> Option<Flaw> {
    Validated::new(function(body.into(), every_effect())).err()
}

fn flaw_with_no_effects(statement: Stmt) -> Option<Flaw> {
    Validated::new(function(vec![statement], Effects::default())).err()
}

fn read(local: usize) -> Expr {
    Expr { ty: type_of(local), kind: ExprKind::Local(LocalId(local)) }
}

fn int(kind: ExprKind) -> Expr {
    Expr { ty: I32, kind }
}

fn define(local: usize, value: Expr) -> Stmt {
    Stmt::Let(LocalId(local), Some(value))
}

fn give(value: Expr) -> Stmt {
    Stmt::Return(Some(value))
}

fn array(element: Expr) -> Expr {
    Expr { ty: Type::Array(Arc::new(element.ty.clone()), 1), kind: ExprKind::Aggregate(vec![element]) }
}

fn wrong_type(expected: Type, found: Type) -> Option<Flaw> {
    Some(Flaw::WrongType { expected, found })
}

#[test]
fn operands_and_results_have_the_types_in_the_table() {
    let apply = |operation, operands| flaw([give(Expr::operation(operation, operands, I32))]);
    assert_eq!(apply(Operation::Add, vec![read(A), read(B)]), None);
    assert_eq!(apply(Operation::Shl, vec![read(A), Expr::usize(1)]), None);
    for (operation, operands) in [
        (Operation::Add, vec![read(A), Expr::usize(1)]),
        (Operation::Add, vec![read(A)]),
        (Operation::Add, vec![]),
        (Operation::Pow, vec![read(A), read(B)]),
        (Operation::Lt, vec![read(A), read(B)]),
        (Operation::UnsignedAbs, vec![read(A)]),
        (Operation::Sqrt, vec![read(A)]),
        (Operation::NextPowerOfTwo, vec![read(A)]),
        (Operation::Clone, vec![read(A)]),
    ] {
        assert_eq!(apply(operation, operands), Some(Flaw::BadSignature(operation)));
    }
}

#[test]
fn values_have_the_types_that_their_places_need() {
    for statement in [
        give(Expr::usize(0)),
        define(FIXED, Expr::usize(0)),
        give(Expr::select(Expr::boolean(true), read(A), Expr::usize(0))),
        give(Expr { ty: Type::USIZE, ..read(A) }),
    ] {
        assert_eq!(flaw([statement]), wrong_type(I32, Type::USIZE));
    }
    assert_eq!(flaw([Stmt::If(read(A), vec![], vec![])]), wrong_type(Type::BOOL, I32));
    assert_eq!(flaw([Stmt::Require(read(A), SITE, None)]), wrong_type(Type::BOOL, I32));
    assert_eq!(flaw([give(int(ExprKind::Element(Box::new([array(read(A)), read(B)]))))]), wrong_type(Type::USIZE, I32));
    for (kind, what) in [
        (ExprKind::Cast(Box::new(read(VIEW))), "a cast"),
        (ExprKind::Aggregate(vec![]), "an aggregate"),
        (ExprKind::Repeat(Box::new(read(A))), "a repetition"),
        (ExprKind::Member(Box::new(array(read(A))), 1), "a read of a member"),
        (ExprKind::Element(Box::new([read(A), Expr::usize(0)])), "a read of an element"),
        (ExprKind::Access(Box::new([read(A), read(B)]), None), "an access"),
    ] {
        assert_eq!(flaw([give(int(kind))]), Some(Flaw::Malformed(what)));
    }
}

#[test]
fn a_local_is_declared_once_and_used_in_its_scope() {
    let out_of_scope = Some(Flaw::OutOfScope(LocalId(FIXED)));
    assert_eq!(flaw([define(FIXED, read(A)), give(read(FIXED))]), None);
    assert_eq!(flaw([give(read(FIXED))]), out_of_scope);
    assert_eq!(flaw([define(FIXED, read(FIXED))]), out_of_scope);
    assert_eq!(flaw([Stmt::Block(LABEL, vec![define(FIXED, read(A))]), give(read(FIXED))]), out_of_scope);
    assert_eq!(flaw([give(read(99))]), Some(Flaw::OutOfScope(LocalId(99))));
    assert_eq!(flaw([define(A, read(B))]), Some(Flaw::Redeclared(LocalId(A))));
    assert_eq!(flaw([define(UNTYPED, read(B))]), Some(Flaw::Untyped(LocalId(UNTYPED))));
}

#[test]
fn only_a_marked_local_is_assigned() {
    let assign = |place| flaw([define(MUTABLE, read(A)), Stmt::Assign(place, read(B))]);
    assert_eq!(assign(read(MUTABLE)), None);
    assert_eq!(assign(read(A)), Some(Flaw::NotAssignable));
    assert_eq!(assign(Expr::scalar(Scalar::I32, 0)), Some(Flaw::NotAssignable));
}

#[test]
fn a_jump_names_a_statement_around_it() {
    assert_eq!(flaw([Stmt::Loop(LABEL, vec![Stmt::Continue(LABEL), Stmt::Break(LABEL)])]), None);
    assert_eq!(flaw([Stmt::Loop(LABEL, vec![]), Stmt::Break(LABEL)]), Some(Flaw::BadJump(LABEL)));
    assert_eq!(flaw([Stmt::Block(LABEL, vec![Stmt::Continue(LABEL)])]), Some(Flaw::BadJump(LABEL)));
    assert_eq!(flaw([Stmt::Block(LABEL, vec![]), Stmt::Block(LABEL, vec![])]), Some(Flaw::RedefinedLabel(LABEL)));
}

#[test]
fn an_operation_that_can_panic_follows_its_check() {
    let (operation, predicate) = (Operation::WrappingDiv, Operation::DividesByZero);
    let divide = |divisor| give(Expr::operation(operation, vec![read(A), divisor], I32));
    let check = |divisor| Stmt::Require(Expr::predicate(predicate, vec![read(A), read(divisor)]).negated(), SITE, None);
    let unchecked = Some(Flaw::Unchecked { operation, predicate });
    assert_eq!(flaw([check(B), divide(read(B))]), None);
    assert_eq!(flaw([divide(Expr::scalar(Scalar::I32, 2))]), None);
    assert_eq!(flaw([divide(Expr::scalar(Scalar::I32, 0))]), unchecked);
    assert_eq!(flaw([divide(read(B))]), unchecked);
    assert_eq!(flaw([check(A), divide(read(B))]), unchecked);
    assert_eq!(flaw([Stmt::If(Expr::boolean(true), vec![check(B)], vec![]), divide(read(B))]), unchecked);
}

#[test]
fn an_access_is_checked_as_its_base_needs() {
    let access = |base, index, site| int(ExprKind::Access(Box::new([read(base), array(Expr::scalar(index, 0))]), site));
    assert_eq!(flaw([define(FIXED, access(VIEW, Scalar::Usize, Some(SITE)))]), None);
    assert_eq!(flaw([give(access(WINDOW, Scalar::Isize, None))]), None);
    assert_eq!(flaw([give(access(VIEW, Scalar::Usize, Some(SITE)))]), Some(Flaw::NestedFault));
    assert_eq!(flaw([give(access(VIEW, Scalar::Usize, None))]), Some(Flaw::WrongAccessCheck));
    assert_eq!(flaw([define(FIXED, access(WINDOW, Scalar::Isize, Some(SITE)))]), Some(Flaw::WrongAccessCheck));
    assert!(matches!(flaw([give(access(WINDOW, Scalar::Usize, None))]), Some(Flaw::WrongType { .. })));
}

#[test]
fn effects_list_every_site_and_open_loop() {
    let counted = |end, open| {
        let range = Range { start: Expr::scalar(Scalar::I32, 0), end, inclusive: false, strides: vec![], open };
        Stmt::For(LABEL, LocalId(FIXED), Box::new(range), vec![])
    };
    assert_eq!(flaw_with_no_effects(counted(Expr::scalar(Scalar::I32, 4), false)), None);
    assert_eq!(flaw([counted(read(A), true)]), None);
    assert_eq!(flaw([counted(read(A), false)]), Some(Flaw::UnlistedOpenLoop));
    assert_eq!(flaw_with_no_effects(counted(read(A), true)), Some(Flaw::UnlistedOpenLoop));
    assert_eq!(flaw_with_no_effects(Stmt::Loop(LABEL, vec![])), Some(Flaw::UnlistedOpenLoop));
    let fail = || Stmt::Require(Expr::boolean(false), SITE, None);
    assert_eq!(flaw_with_no_effects(fail()), Some(Flaw::UnlistedSite(SITE)));
    assert_eq!(flaw([fail(), Stmt::Return(None)]), None);
    assert_eq!(flaw([Stmt::Return(None)]), Some(Flaw::ReturnWithoutFault));
}

#[test]
fn a_call_fits_its_callee_and_takes_on_its_effects() {
    let call = |effects, arguments: &[usize]| {
        let callee = Validated::new(function(vec![give(read(A))], effects)).unwrap();
        int(ExprKind::Call(callee, arguments.iter().copied().map(read).collect()))
    };
    let (all, looping) = ([A, B, VIEW, WINDOW], Effects { open_loop: true, ..Effects::default() });
    assert_eq!(flaw([give(call(Effects::default(), &all))]), None);
    assert_eq!(flaw([define(FIXED, call(every_effect(), &all))]), None);
    assert_eq!(flaw([give(call(Effects::default(), &[A]))]), Some(Flaw::Malformed("a call")));
    assert_eq!(flaw([give(call(Effects::default(), &[A, B, A, WINDOW]))]), wrong_type(type_of(VIEW), I32));
    assert_eq!(flaw([give(call(every_effect(), &all))]), Some(Flaw::NestedFault));
    assert_eq!(flaw_with_no_effects(define(FIXED, call(every_effect(), &all))), Some(Flaw::UnlistedSite(SITE)));
    assert_eq!(flaw_with_no_effects(define(FIXED, call(looping, &all))), Some(Flaw::UnlistedOpenLoop));
}
