//! Moves typed values in and out of strands.
//!
//! A strand is a dense run of values of one component, reached through an untyped pointer. A tuple
//! has a strand for each of its components.

use std::hint::assert_unchecked;
use std::marker::PhantomData;
use std::mem::transmute_copy;

use kernelsmith_codegen::Section;
use kernelsmith_codegen::encoding::AxisCode;
use kernelsmith_codegen::fusion::Operand;

use crate::{Element, View, Window};

/// What the strand of a view or window points to.
#[derive(Clone, Copy)]
pub struct Whole<'a> {
    pub(crate) operand: &'a Operand<'a>,
    pub(crate) input: usize,
    pub(crate) radius: &'a [usize],
    pub(crate) section: Option<Section>,
    /// For a window, where it finds its cells. That is its array, or else a padded copy of a few rows.
    pub(crate) cells: Cells,
}

/// Memory in which the cell `[z, y, x]` is `z * pitches[0] + y * pitches[1] + x` elements from the origin.
#[derive(Clone, Copy)]
pub(crate) struct Cells {
    pub origin: *const u8,
    pub pitches: [isize; 2],
}

/// What the strand of a returned view holds.
#[derive(Clone, Copy)]
pub struct Row {
    pub(crate) data: *const u8,
    pub(crate) input: usize,
}

/// Where a stencil is. Other kernels ignore it.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// The cell's coordinates. Before them come its item's number in a batch and then zeros, to make three in all.
    pub(crate) coordinates: [usize; 3],
    /// Whether every cell within the radius can be read from memory as it stands.
    pub(crate) interior: bool,
    /// Whether it is known to be neither the first nor the last of its row.
    pub(crate) is_between_ends: bool,
}

impl Cell {
    #[inline(always)]
    pub(crate) fn anywhere(coordinates: [usize; 3]) -> Self {
        Self { coordinates, interior: false, is_between_ends: false }
    }

    #[inline(always)]
    pub(crate) fn interior(coordinates: [usize; 3], is_between_ends: bool) -> Self {
        Self { coordinates, interior: true, is_between_ends }
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array or derived struct",
    note = "for a struct of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Argument: Copy {
    /// What a loop needs to read this argument. It is small enough to stay in registers.
    type Reader: Copy;
    const HAS_WINDOW: bool = false;
    const HAS_VIEW: bool = false;
    const IS_WHOLE: bool = false;
    const COMPONENT_COUNT: usize = 1;

    /// # Safety
    /// `strands` yields this type's strands.
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8) -> Self::Reader;

    /// Makes each view in a reader heed this thread's taps.
    #[inline(always)]
    fn tapped(reader: Self::Reader) -> Self::Reader {
        reader
    }

    /// Gives each view in a reader a literal stride of 1 along its last axis, which it must have already.
    #[inline(always)]
    fn with_unit_strides(reader: Self::Reader) -> Self::Reader {
        reader
    }

    /// # Safety
    /// `index` is within the block, and `cell` describes it.
    unsafe fn read(reader: Self::Reader, index: usize, cell: Cell) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array or derived struct",
    note = "for a struct of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Output: Argument {
    type Writer: Copy;
    /// Whether every component is an `f32` or an `f64`.
    const IS_FLOATS: bool = false;

    /// The sum of each pair of components, for a type that `IS_FLOATS`.
    #[inline(always)]
    fn plus(self, _: Self) -> Self {
        unreachable!("only floats are added")
    }

    /// The bytes that one component takes in its strand, or 0 if there is no such component.
    fn component_size(component: usize) -> usize;

    fn writer(strands: &mut impl FnMut() -> *mut u8) -> Self::Writer;

    /// # Safety
    /// The writer's strands are this type's, and have room at `index`.
    unsafe fn write(self, writer: Self::Writer, index: usize);
}

#[diagnostic::do_not_recommend]
impl<T: Element> Argument for T {
    type Reader = *const T;

    #[inline(always)]
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8) -> *const T {
        strands().cast_const().cast()
    }

    #[inline(always)]
    unsafe fn read(reader: *const T, index: usize, _: Cell) -> T {
        // SAFETY: the caller's promise.
        unsafe { *reader.add(index) }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> Output for T {
    type Writer = *mut T;
    const IS_FLOATS: bool = T::__IS_FLOAT;

    #[inline(always)]
    fn plus(self, other: T) -> T {
        assert!(T::__IS_FLOAT);
        // SAFETY: `T` is the float of its size.
        unsafe {
            match size_of::<T>() {
                4 => transmute_copy(&(transmute_copy::<T, f32>(&self) + transmute_copy::<T, f32>(&other))),
                _ => transmute_copy(&(transmute_copy::<T, f64>(&self) + transmute_copy::<T, f64>(&other))),
            }
        }
    }

    #[inline(always)]
    fn component_size(component: usize) -> usize {
        if component == 0 { size_of::<T>() } else { 0 }
    }

    #[inline(always)]
    fn writer(strands: &mut impl FnMut() -> *mut u8) -> *mut T {
        strands().cast()
    }

    #[inline(always)]
    unsafe fn write(self, writer: *mut T, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { writer.add(index).write(self) }
    }
}

impl<T: Element, const N: usize> Argument for View<'_, T, N> {
    type Reader = Self;
    const HAS_VIEW: bool = true;
    const IS_WHOLE: bool = true;

    #[inline(always)]
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8) -> Self {
        // SAFETY: a view's strand points to a `Whole`.
        let Whole { operand, input, .. } = unsafe { &*strands().cast::<Whole>() };
        let (shape, strides) =
            (std::array::from_fn(|axis| operand.shape[axis]), std::array::from_fn(|axis| operand.strides[axis]));
        Self {
            data: operand.address as *const T,
            shape,
            strides,
            first_axis: AxisCode::first_of(*input),
            tap: None,
            array: PhantomData,
        }
    }

    #[inline(always)]
    fn tapped(reader: Self) -> Self {
        Self { tap: super::tap::on_input(reader.first_axis.input()), ..reader }
    }

    #[inline(always)]
    fn with_unit_strides(mut reader: Self) -> Self {
        if let Some(last) = reader.strides.last_mut() {
            *last = 1;
        }
        reader
    }

    #[inline(always)]
    unsafe fn read(reader: Self, _: usize, _: Cell) -> Self {
        reader
    }
}

impl<T: Element, const N: usize> Output for View<'_, T, N> {
    type Writer = *mut Row;

    #[inline(always)]
    fn component_size(component: usize) -> usize {
        if component == 0 { size_of::<Row>() } else { 0 }
    }

    #[inline(always)]
    fn writer(strands: &mut impl FnMut() -> *mut u8) -> *mut Row {
        strands().cast()
    }

    #[inline(always)]
    unsafe fn write(self, writer: *mut Row, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { writer.add(index).write(Row { data: self.data.cast(), input: self.first_axis.input() }) }
    }
}

impl<T: Element, const N: usize> Argument for Window<'_, T, N> {
    type Reader = Self;
    const HAS_WINDOW: bool = true;
    const IS_WHOLE: bool = true;

    #[inline(always)]
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8) -> Self {
        // SAFETY: a window's strand points to a `Whole`.
        let Whole { operand, input, radius, section, cells } = unsafe { &*strands().cast::<Whole>() };
        let shape: [usize; N] = *operand.shape.last_chunk().expect("its rank was checked");
        Self {
            centre: cells.origin.cast(),
            pitches: std::array::from_fn(|axis| [cells.pitches[0], cells.pitches[1], 1][3 - N + axis]),
            item_pitch: if N < 3 { cells.pitches[2 - N] } else { 0 },
            position: [0; N],
            shape,
            section: section.unwrap_or(Section { start: 0, length: shape[0] }),
            radius: std::array::from_fn(|axis| radius[axis]),
            edges: operand.edges.as_ptr().cast(),
            outside: operand.bytes.as_ptr().cast(),
            first_axis: AxisCode::first_of(*input),
            interior: false,
            array: PhantomData,
        }
    }

    #[inline(always)]
    unsafe fn read(reader: Self, _: usize, cell: Cell) -> Self {
        let item = if N < 3 { cell.coordinates[2 - N] as isize } else { 0 };
        let (mut position, mut centre) = ([0; N], reader.centre.wrapping_offset(item.wrapping_mul(reader.item_pitch)));
        #[expect(clippy::needless_range_loop, reason = "iterators make every stencil slower to compile")]
        for axis in 0..N {
            position[axis] = cell.coordinates[3 - N + axis];
            centre = centre.wrapping_offset((position[axis] as isize).wrapping_mul(reader.pitches[axis]));
        }
        if cell.is_between_ends {
            // Kernels that hold a rim still test for it in these ways. The compiler drops each test that it is told of.
            let (x, length) = (position[N - 1], reader.shape[N - 1]);
            // SAFETY: the caller's promise that the cell is as described.
            unsafe {
                assert_unchecked(x != 0);
                assert_unchecked(x != length.wrapping_sub(1));
                assert_unchecked(x < length.wrapping_sub(1));
                assert_unchecked(x.wrapping_add(1) < length);
            }
        }
        Self { centre, position, interior: cell.interior, ..reader }
    }
}

/// A kernel's parameters, as nested pairs.
pub trait Parameters: Argument {
    /// For each of the first 64, the low byte of its size, or 0 if it is a view or a window.
    const VALUE_SIZES: [u8; 64];

    /// How many components come before one of the parameters.
    fn components_before(parameter: usize) -> usize;

    /// Turns a bit for each parameter into a bit for each component.
    fn components_of(parameters: u64) -> u128;

    /// As [`Argument::read`], but each parameter that has a bit in `fixed` is read from the start of its strands.
    ///
    /// # Safety
    /// As [`Argument::read`].
    unsafe fn read_each(reader: Self::Reader, index: usize, cell: Cell, fixed: u64) -> Self;
}

impl Parameters for () {
    const VALUE_SIZES: [u8; 64] = [0; 64];

    #[inline(always)]
    fn components_before(_: usize) -> usize {
        0
    }

    #[inline]
    fn components_of(_: u64) -> u128 {
        0
    }

    #[inline(always)]
    unsafe fn read_each((): (), _: usize, _: Cell, _: u64) {}
}

impl<First: Argument, Rest: Parameters> Parameters for (First, Rest) {
    const VALUE_SIZES: [u8; 64] = {
        let (mut sizes, mut parameter) = ([if First::IS_WHOLE { 0 } else { size_of::<First>() as u8 }; 64], 1);
        while parameter < 64 {
            sizes[parameter] = Rest::VALUE_SIZES[parameter - 1];
            parameter += 1;
        }
        sizes
    };

    #[inline(always)]
    fn components_before(parameter: usize) -> usize {
        if parameter == 0 { 0 } else { First::COMPONENT_COUNT + Rest::components_before(parameter - 1) }
    }

    #[inline]
    fn components_of(parameters: u64) -> u128 {
        // Only a parameter of one component is ever fixed.
        u128::from(parameters & 1) | Rest::components_of(parameters >> 1).unbounded_shl(First::COMPONENT_COUNT as u32)
    }

    #[inline(always)]
    unsafe fn read_each(reader: Self::Reader, index: usize, cell: Cell, fixed: u64) -> Self {
        let own = if fixed & 1 == 1 { 0 } else { index };
        // SAFETY: the caller's promise, and no strand is empty.
        unsafe { (First::read(reader.0, own, cell), Rest::read_each(reader.1, index, cell, fixed >> 1)) }
    }
}

impl Argument for () {
    type Reader = ();
    const COMPONENT_COUNT: usize = 0;

    unsafe fn reader(_: &mut impl FnMut() -> *mut u8) {}

    #[inline(always)]
    unsafe fn read((): (), _: usize, _: Cell) {}
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member: Argument),*> Argument for ($($member,)*) {
            type Reader = ($($member::Reader,)*);
            const HAS_WINDOW: bool = $($member::HAS_WINDOW)||*;
            const HAS_VIEW: bool = $($member::HAS_VIEW)||*;
            const COMPONENT_COUNT: usize = 0 $(+ $member::COMPONENT_COUNT)*;

            #[inline(always)]
            unsafe fn reader(strands: &mut impl FnMut() -> *mut u8) -> Self::Reader {
                // SAFETY: a tuple's strands are its members' strands, in order.
                unsafe { ($($member::reader(strands),)*) }
            }

            #[inline(always)]
            fn tapped(reader: Self::Reader) -> Self::Reader {
                ($($member::tapped(reader.$index),)*)
            }

            #[inline(always)]
            fn with_unit_strides(reader: Self::Reader) -> Self::Reader {
                ($($member::with_unit_strides(reader.$index),)*)
            }

            #[inline(always)]
            unsafe fn read(reader: Self::Reader, index: usize, cell: Cell) -> Self {
                // SAFETY: the caller's promise holds for each member.
                unsafe { ($($member::read(reader.$index, index, cell),)*) }
            }
        }

        impl<$($member: Output),*> Output for ($($member,)*) {
            type Writer = ($($member::Writer,)*);
            const IS_FLOATS: bool = $($member::IS_FLOATS)&&*;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                ($(self.$index.plus(other.$index),)*)
            }

            #[inline(always)]
            fn component_size(component: usize) -> usize {
                let (mut size, mut _before) = (0, 0);
                $(
                    size += $member::component_size(component.wrapping_sub(_before));
                    _before += $member::COMPONENT_COUNT;
                )*
                size
            }

            #[inline(always)]
            fn writer(strands: &mut impl FnMut() -> *mut u8) -> Self::Writer {
                ($($member::writer(strands),)*)
            }

            #[inline(always)]
            unsafe fn write(self, writer: Self::Writer, index: usize) {
                // SAFETY: the caller's promise holds for each member.
                unsafe { $(self.$index.write(writer.$index, index);)* }
            }
        }
    };
}
for_tuples!(tuple);
