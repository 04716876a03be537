//! A value as a flat list of scalars, and the way between that list and memory.

use std::slice;

use super::{Scalar, Type};

impl Type {
    /// The scalars of a value, in declaration order. An enum has the index of its variant, and then the fields of every
    /// variant. Those of the other variants are zero. A view or a window has no scalars.
    pub fn scalars(&self) -> Vec<Scalar> {
        match self {
            Self::Scalar(scalar) => vec![*scalar],
            Self::Array(element, length) => element.scalars().repeat(*length),
            Self::Enum(definition) => {
                let fields = definition.variants.iter().flat_map(|variant| &variant.fields);
                [Scalar::U32].into_iter().chain(fields.flat_map(|field| field.ty.scalars())).collect()
            }
            _ => self.members().iter().flat_map(Self::scalars).collect(),
        }
    }

    /// Whether it is an enum or has one inside. The places of such a type's scalars depend on its value, and bytes
    /// that are all zero may not be a value of it.
    pub fn holds_enum(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::Complex(_) | Self::View(..) | Self::Window(..) => false,
            Self::Enum(_) => true,
            Self::Array(element, _) => element.holds_enum(),
            Self::Tuple(parts) => parts.iter().any(Self::holds_enum),
            Self::Struct(definition) => definition.fields.iter().any(|field| field.ty.holds_enum()),
        }
    }

    /// Visits the members of a stored type that is neither a scalar nor an enum, with their offsets from `base`.
    fn for_each_member(&self, base: usize, mut visit: impl FnMut(usize, &Self)) {
        match self {
            Self::Complex(part) => (0..2).for_each(|index| visit(base + index * part.size(), &Self::Scalar(*part))),
            Self::Array(element, length) => {
                (0..*length).for_each(|index| visit(base + index * element.size(), element))
            }
            Self::Struct(definition) => {
                definition.fields.iter().for_each(|field| visit(base + field.offset, &field.ty))
            }
            _ => unreachable!("{self} has no stored members"),
        }
    }

    /// Appends the scalars of the element at the offset `base`. `read` is never asked for padding.
    pub fn read_scalars(&self, base: usize, read: &impl Fn(usize, Scalar) -> u64, bits: &mut Vec<u64>) {
        match self {
            Self::Scalar(scalar) => bits.push(read(base, *scalar)),
            Self::Enum(definition) => {
                let held = definition.variant_with(definition.tag.map(|tag| read(base + tag.offset, tag.read)));
                bits.push(held as u64);
                for (index, variant) in definition.variants.iter().enumerate() {
                    for field in &variant.fields {
                        if index == held {
                            field.ty.read_scalars(base + field.offset, read, bits);
                        } else {
                            bits.resize(bits.len() + field.ty.scalars().len(), 0);
                        }
                    }
                }
            }
            _ => self.for_each_member(base, |offset, member| member.read_scalars(offset, read, bits)),
        }
    }

    /// Takes one element's scalars from `bits`, and writes that element at the offset `base`.
    pub fn write_scalars(&self, base: usize, bits: &mut slice::Iter<u64>, bytes: &mut [u8]) {
        let mut next = || *bits.next().expect("there are bits for each scalar");
        let mut write = |offset: usize, scalar: Scalar, bits: u64| {
            bytes[offset..][..scalar.size()].copy_from_slice(&bits.to_le_bytes()[..scalar.size()]);
        };
        match self {
            Self::Scalar(scalar) => write(base, *scalar, next()),
            Self::Enum(definition) => {
                let held = next() as usize;
                if let Some((tag, value)) = definition.tag.zip(definition.variants[held].tag) {
                    write(base + tag.offset, tag.written, value);
                }
                for (index, variant) in definition.variants.iter().enumerate() {
                    for field in &variant.fields {
                        if index == held {
                            field.ty.write_scalars(base + field.offset, bits, bytes);
                        } else {
                            *bits = bits.as_slice()[field.ty.scalars().len()..].iter();
                        }
                    }
                }
            }
            _ => self.for_each_member(base, |offset, member| member.write_scalars(offset, bits, bytes)),
        }
    }
}
