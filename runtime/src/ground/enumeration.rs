//! Finds the layout that rustc gave an enum, by looking at a value of each variant.
//!
//! Stable Rust tells neither where an enum's tag is nor which bits stand for each variant. rustc lays a tag out in one
//! of two ways. A *direct* tag comes first, and holds the discriminant. A *niche* tag lies inside a field of the largest
//! variant, in a `bool` or in another enum's tag, and the other variants give it bits that the field cannot have.

use std::any::TypeId;
use std::mem::{MaybeUninit, discriminant};
use std::ptr;
use std::sync::Arc;

use kernelsmith_codegen::types::{Enum, Field, Scalar, Tag, Type, Variant};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bytes::MAX_ALIGNMENT;
use super::element::Element;

/// A variant whose tag is not known yet, and a value of it.
pub struct Sample<T> {
    variant: Variant,
    value: T,
}

pub fn sample<T>(name: &'static str, discriminant: i128, value: T, fields: Vec<Field>) -> Sample<T> {
    Sample { variant: Variant { name, discriminant, tag: None, fields }, value }
}

pub fn offset_within<T, F>(whole: &T, field: &F) -> usize {
    ptr::from_ref(field).addr() - ptr::from_ref(whole).addr()
}

/// Describes an enum, given a sample of each variant in order. It is worked out once for each type.
pub fn enumeration<T: Element>(name: &'static str, samples: impl FnOnce() -> Vec<Sample<T>>) -> Type {
    static KNOWN: RwLock<FxHashMap<TypeId, Type>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
    const { assert!(align_of::<T>() <= MAX_ALIGNMENT, "an element's alignment cannot be over 16 bytes") };
    if let Some(known) = KNOWN.read().get(&TypeId::of::<T>()) {
        return known.clone();
    }
    let (variants, values): (Vec<_>, Vec<_>) =
        samples().into_iter().map(|sample| (sample.variant, sample.value)).unzip();
    let variant_of = |bytes: &[u8]| {
        let mut room = MaybeUninit::<T>::uninit();
        // SAFETY: the bytes are those of a value, but for one `bool` or tag within it that has come from another value.
        // So the enum's own tag is valid, and nothing else is read.
        let found = unsafe {
            room.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), size_of::<T>());
            discriminant(&*room.as_ptr())
        };
        values.iter().position(|value| discriminant(value) == found)
    };
    let mut definition =
        Enum { name, size: size_of::<T>(), word: Scalar::unsigned_within(align_of::<T>()), tag: None, variants };
    find_tag(&mut definition, &Vec::from_iter(values.iter().map(bytes_of)), &variant_of)
        .unwrap_or_else(|| panic!("this rustc lays out `{name}` in a way that Kernelsmith does not know"));
    KNOWN.write().entry(TypeId::of::<T>()).or_insert(Type::Enum(Arc::new(definition))).clone()
}

/// A value's bytes. Its padding has whatever was in memory.
fn bytes_of<T: Copy>(value: &T) -> Vec<u8> {
    let mut room = MaybeUninit::new(*value);
    // SAFETY: for all that the compiler knows, the empty assembly writes every byte. So none is left uninitialised.
    unsafe {
        std::arch::asm!("/* {0} */", in(reg) room.as_mut_ptr(), options(nostack, preserves_flags));
        std::slice::from_raw_parts(room.as_ptr().cast(), size_of::<T>()).to_vec()
    }
}

fn bits_at(bytes: &[u8], offset: usize, scalar: Scalar) -> u64 {
    bytes[offset..][..scalar.size()].iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte))
}

/// Fills in the tag, and each variant's bits for it. It gives `None` if the samples fit neither way.
fn find_tag(definition: &mut Enum, samples: &[Vec<u8>], variant_of: &dyn Fn(&[u8]) -> Option<usize>) -> Option<()> {
    let fields = definition.variants.iter().flat_map(|variant| &variant.fields).filter(|field| field.ty.size() > 0);
    let room_in_front = fields.map(|field| field.offset).min().unwrap_or(definition.size);
    let (untagged, mut niche) = match (room_in_front, samples.len()) {
        (0, 1) => return Some(()),
        (0, _) => find_niche(definition, samples, variant_of).map(|(untagged, niche)| (Some(untagged), niche))?,
        _ => (None, Niche { offset: 0, width: Scalar::unsigned_within(room_in_front), taken: Vec::new() }),
    };
    for (index, variant) in definition.variants.iter_mut().enumerate() {
        variant.tag = match untagged {
            None => Some(niche.width.integer(variant.discriminant as u64) as u64),
            Some(untagged) => (index != untagged).then(|| bits_at(&samples[index], niche.offset, niche.width)),
        };
        niche.taken.extend(variant.tag);
    }
    let tells_apart = |read: &Scalar| {
        let mut seen: Vec<_> = niche.taken.iter().map(|bits| read.integer(*bits)).collect();
        seen.sort_unstable();
        seen.is_sorted_by(|a, b| a < b)
    };
    let read = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64].into_iter().find(tells_apart)?;
    definition.tag = Some(Tag { offset: niche.offset, read, written: niche.width });
    let is_read_back =
        |(index, bytes): (usize, &Vec<u8>)| definition.variant_with(Some(bits_at(bytes, niche.offset, read))) == index;
    samples.iter().enumerate().all(is_read_back).then_some(())
}

/// A place that has bits to spare.
struct Niche {
    offset: usize,
    width: Scalar,
    /// The bits that already mean something there.
    taken: Vec<u64>,
}

/// Gives the variant that has no tag, and the niche in it that rustc chose. That is the one which turns a value into
/// another variant when it is given that variant's bits.
fn find_niche(
    definition: &Enum,
    samples: &[Vec<u8>],
    variant_of: &dyn Fn(&[u8]) -> Option<usize>,
) -> Option<(usize, Niche)> {
    definition.variants.iter().enumerate().find_map(|(own, variant)| {
        let other = usize::from(own == 0);
        let is_tag = |niche: &Niche| {
            let (mut bytes, place) = (samples[own].clone(), niche.offset..niche.offset + niche.width.size());
            bytes[place.clone()].copy_from_slice(&samples[other][place]);
            variant_of(&bytes) == Some(other)
        };
        Some((own, niches_among(&variant.fields, 0).into_iter().find(is_tag)?))
    })
}

fn niches_among(fields: &[Field], base: usize) -> Vec<Niche> {
    fields.iter().flat_map(|field| niches(&field.ty, base + field.offset)).collect()
}

fn niches(ty: &Type, offset: usize) -> Vec<Niche> {
    match ty {
        Type::Scalar(Scalar::Bool) => vec![Niche { offset, width: Scalar::U8, taken: vec![0, 1] }],
        // rustc uses the niche of an array's first element.
        Type::Array(element, 1..) => niches(element, offset),
        Type::Struct(definition) => niches_among(&definition.fields, offset),
        Type::Enum(definition) => {
            let untagged = definition.variants.iter().find(|variant| variant.tag.is_none());
            let inner = untagged.map(|variant| niches_among(&variant.fields, offset)).unwrap_or_default();
            let Some(tag) = definition.tag else { return inner };
            let offset = offset + tag.offset;
            let inherited = inner.into_iter().filter(|niche| niche.offset == offset).flat_map(|niche| niche.taken);
            let taken = inherited.chain(definition.variants.iter().filter_map(|variant| variant.tag)).collect();
            vec![Niche { offset, width: tag.written, taken }]
        }
        _ => Vec::new(),
    }
}
