//! Random calls of closures, of the methods of arrays, and of the methods and operators in `random.rs`.

use crate::Generator;
use crate::types::{Ty, U32, USIZE};

const REAL: Ty = Ty::Float("f64");

impl Generator {
    /// Names a closure and calls it twice. The arguments come first, since the closure may change what they read.
    pub fn closure_calls(&mut self, ty: &Ty, depth: usize) -> String {
        let (parameter, name) = (self.ty(), self.fresh("closure"));
        let [first, second] = [0, 1].map(|_| self.expr(&parameter, false, depth));
        let closure = self.scoped(|this| {
            (this.targets, this.result) = (Vec::new(), ty.clone());
            format!("|({}): {parameter}| -> {ty} {}", this.binding(&parameter), this.block(ty, false, depth))
        });
        let arguments = format!("let {name}_arguments: [{parameter}; 2] = [{first}, {second}];");
        format!(
            "{{ {arguments} let mut {name} = {closure}; {name}({name}_arguments[0]); {name}({name}_arguments[1]) }}"
        )
    }

    /// A call that gives this type, if there is one.
    pub fn call_of_method(&mut self, ty: &Ty, depth: usize) -> Option<String> {
        let record = |this: &mut Self| this.operand(&Ty::Record, true, depth);
        Some(match (ty, self.below(3)) {
            (Ty::Record, 0) => format!("{} + {}", record(self), record(self)),
            (Ty::Record, 1) => format!("{} * -{}", self.operand(&REAL, true, depth), record(self)),
            (Ty::Record, _) => format!("Record::new({})", self.expr(&U32, false, depth)),
            (Ty::Array(element, length), 0) => {
                format!("std::array::from_fn::<_, {length}, _>({})", self.closure("", &[&USIZE], element, depth))
            }
            (Ty::Array(element, length), _) => {
                let from = self.scalar();
                let array = self.operand(&Ty::Array(Box::new(from.clone()), *length), true, depth);
                format!("{array}.map({})", self.closure("", &[&from], element, depth))
            }
            (Ty::Bool, 0) if !self.keeps_lockstep => {
                let item = self.number();
                let list = Ty::Array(Box::new(item.clone()), 2);
                self.frozen(|this| {
                    format!("{}.contains(&{})", this.operand(&list, true, depth), this.operand(&item, true, depth))
                })
            }
            (Ty::Bool, _) => self.search(depth),
            (Ty::Float(_), _) => format!("{}.abs() as {ty}", record(self)),
            (Ty::Integer(_), _) => {
                let shapes = self.mutable_places(|ty| *ty == Ty::Shape);
                let shape = if shapes.is_empty() {
                    format!("({{ {} }})", self.expr(&Ty::Shape, true, depth))
                } else {
                    self.pick(&shapes).0
                };
                format!("{shape}.grow({}) as {ty}", self.frozen(|this| this.expr(&Ty::Integer("i16"), false, depth)))
            }
            _ => return None,
        })
    }

    fn mutable_places(&mut self, suits: impl Fn(&Ty) -> bool) -> Vec<(String, Ty)> {
        self.places()
            .into_iter()
            .filter(|(_, ty, mutable)| *mutable && suits(ty))
            .map(|(place, ty, _)| (place, ty))
            .collect()
    }

    /// A statement that changes a variable through a `&mut`, if any variable can be changed.
    pub fn mutation(&mut self, depth: usize) -> Option<String> {
        let mut places = self.mutable_places(|ty| !ty.is_number());
        places.extend(self.mutable_places(Ty::is_number).pop());
        let (place, ty) = (!places.is_empty()).then(|| self.pick(&places))?;
        let name = self.fresh("given");
        let (given, statement) = match (&ty, self.below(3)) {
            (Ty::Record, 0 | 1) => (U32, format!("{place} += {name}")),
            (Ty::Shape, 0 | 1) => (Ty::Integer("i16"), format!("{place}.grow({name})")),
            (Ty::Option(payload), 0) => ((**payload).clone(), format!("{place}.replace({name})")),
            (Ty::Option(_), 1) if self.one_in(2) => {
                (ty.clone(), format!("{place} = {name}.take().or({place}).xor({name})"))
            }
            (Ty::Option(payload), 1) if !self.keeps_lockstep => {
                ((**payload).clone(), format!("if let Some(held) = &mut {place} {{ *held = {name}; }}"))
            }
            (Ty::Array(_, length), 0) => (USIZE, format!("{place}.swap({name} % {}, 0)", length + self.below(2))),
            (Ty::Array(element, _), 1) => (
                Ty::Bool,
                format!(
                    "if {name} {{ {place}.{}() }}",
                    if matches!(**element, Ty::Integer(_)) { "sort" } else { "reverse" }
                ),
            ),
            _ if self.keeps_lockstep => return None,
            (_, 0) => (ty.clone(), format!("std::mem::swap(&mut {place}, &mut {name})")),
            (_, 1) => {
                (ty.clone(), format!("let alias = &mut {place}; *alias = choose(*alias == {name}, *alias, {name})"))
            }
            _ => (ty.clone(), format!("replace(&mut {place}, {name})")),
        };
        Some(format!("let mut {name}: {given} = {}; {statement};", self.expr(&given, false, depth)))
    }
}
