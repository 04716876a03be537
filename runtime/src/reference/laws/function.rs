//! A reduction's function, called on values that are plain lists of scalars.

use kernelsmith_codegen::types::{Scalar, Type};
use smallvec::SmallVec;

use crate::Result;
use crate::backend::Work;
use crate::backend::host::frame::Pointers;
use crate::ground::bytes::{read_element, show, write_element};
use crate::kernel::entry::Block;
use crate::kernel::registry::Registered;
use crate::kernel::unwind::catch;
use crate::reference::Plain;
use crate::reference::values::Values;

/// The bits of each scalar of a value. Only a [`Function`] makes one, and only floats are changed.
pub type Value = SmallVec<[u64; 4]>;

pub struct Function<'a> {
    registered: &'static Registered,
    /// Room for two operands and a result.
    room: Values<'a>,
    pub identity: Value,
}

impl<'a> Function<'a> {
    pub fn new(work: Work<'a>) -> Result<Self> {
        let registered = *work.functions().last().expect("the reduction's own");
        let mut function = Self { registered, room: Values::new(work, 3)?, identity: Value::new() };
        // SAFETY: the place has room for one value, which is written before it is read.
        function.identity = unsafe {
            (work.combining().identity)(&function.room.at(0));
            function.read(0)
        };
        Ok(function)
    }

    pub fn name(&self) -> &'static str {
        self.registered.kernel.name()
    }

    pub fn scalars(&self) -> Vec<Scalar> {
        self.registered.kernel.results.iter().flat_map(Type::scalars).collect()
    }

    pub fn show(&self, value: &Value) -> String {
        let shown: Vec<_> = self.scalars().into_iter().zip(value).map(|(scalar, bits)| show(scalar, *bits)).collect();
        if let [only] = &shown[..] { only.clone() } else { format!("({})", shown.join(", ")) }
    }

    /// # Safety
    /// A value has been written at this place.
    unsafe fn read(&self, place: usize) -> Value {
        let mut bits = Vec::new();
        for (ty, strand) in self.registered.kernel.results.iter().zip(self.room.at(place)) {
            // SAFETY: the caller's promise.
            unsafe { read_element(ty, strand, &mut bits) };
        }
        bits.into()
    }

    /// The value that the job gives the function at one position, or `None` after a fault.
    pub(super) fn input(&self, plain: &mut Plain, position: usize) -> Option<Value> {
        // SAFETY: the place has room for one value, which is written before it is read.
        unsafe { plain.compute(position, &self.room.at(0)).ok().map(|()| self.read(0)) }
    }

    /// `None` after a fault.
    pub fn call(&self, a: &Value, b: &Value) -> Option<Value> {
        let mut arguments = Pointers::new();
        for (place, value) in [a, b].into_iter().enumerate() {
            let (strands, mut bits) = (self.room.at(place), value.iter());
            for (ty, strand) in self.registered.kernel.results.iter().zip(&strands) {
                // SAFETY: the place has room for one value.
                unsafe { write_element(ty, *strand, &mut bits) };
            }
            arguments.extend(strands);
        }
        // SAFETY: both operands were just written, and the result is read only if the call wrote it.
        unsafe {
            catch(|| (self.registered.host.plain)(&Block::of(&arguments, &self.room.at(2), 1)))
                .ok()
                .map(|()| self.read(2))
        }
    }
}
