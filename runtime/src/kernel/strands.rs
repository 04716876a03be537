//! Moves typed values in and out of strands.
//!
//! A strand is a dense run of values of one component, reached through an untyped pointer. A tuple
//! has a strand for each of its components.

use std::marker::PhantomData;

use kernelsmith_codegen::encoding::AxisCode;
use kernelsmith_codegen::fusion::Operand;

use crate::{Element, View, Window};

/// What the strand of a view or window points to.
pub struct Whole<'a> {
    pub(crate) operand: &'a Operand<'a>,
    pub(crate) input: usize,
    pub(crate) radius: &'a [usize],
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
    /// The cell's coordinates, with leading zeros to make three of them.
    pub(crate) coordinates: [usize; 3],
    pub(crate) interior: bool,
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
    const COMPONENT_COUNT: usize = 1;

    /// # Safety
    /// `strands` yields this type's strands, for a block that starts at position `first`.
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8, first: usize) -> Self::Reader;

    /// Makes each view in a reader heed this thread's taps.
    #[inline(always)]
    fn tapped(reader: Self::Reader) -> Self::Reader {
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

    fn writer(strands: &mut impl FnMut() -> *mut u8) -> Self::Writer;

    /// # Safety
    /// The writer's strands are this type's, and have room at `index`.
    unsafe fn write(self, writer: Self::Writer, index: usize);
}

#[diagnostic::do_not_recommend]
impl<T: Element> Argument for T {
    type Reader = *const T;

    #[inline(always)]
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8, _: usize) -> *const T {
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

    #[inline(always)]
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8, _: usize) -> Self {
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
    unsafe fn read(reader: Self, _: usize, _: Cell) -> Self {
        reader
    }
}

impl<T: Element, const N: usize> Output for View<'_, T, N> {
    type Writer = *mut Row;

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

    #[inline(always)]
    unsafe fn reader(strands: &mut impl FnMut() -> *mut u8, first: usize) -> Self {
        // SAFETY: a window's strand points to a `Whole`.
        let Whole { operand, input, radius } = unsafe { &*strands().cast::<Whole>() };
        Self {
            centre: (operand.address as *const T).wrapping_add(first),
            position: [0; N],
            shape: std::array::from_fn(|axis| operand.shape[axis]),
            radius: std::array::from_fn(|axis| radius[axis]),
            edges: operand.edges.as_ptr().cast(),
            outside: operand.bytes.as_ptr().cast(),
            first_axis: AxisCode::first_of(*input),
            interior: false,
            array: PhantomData,
        }
    }

    #[inline(always)]
    unsafe fn read(reader: Self, index: usize, cell: Cell) -> Self {
        let position = std::array::from_fn(|axis| cell.coordinates[3 - N + axis]);
        // SAFETY: the caller's promise puts this cell in the array.
        Self { centre: unsafe { reader.centre.add(index) }, position, interior: cell.interior, ..reader }
    }
}

/// A kernel's parameters, as nested pairs.
pub trait Parameters: Argument {
    /// How many components come before one of the parameters.
    fn components_before(parameter: usize) -> usize;
}

impl Parameters for () {
    #[inline(always)]
    fn components_before(_: usize) -> usize {
        0
    }
}

impl<First: Argument, Rest: Parameters> Parameters for (First, Rest) {
    #[inline(always)]
    fn components_before(parameter: usize) -> usize {
        if parameter == 0 { 0 } else { First::COMPONENT_COUNT + Rest::components_before(parameter - 1) }
    }
}

impl Argument for () {
    type Reader = ();
    const COMPONENT_COUNT: usize = 0;

    unsafe fn reader(_: &mut impl FnMut() -> *mut u8, _: usize) {}

    #[inline(always)]
    unsafe fn read((): (), _: usize, _: Cell) {}
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member: Argument),*> Argument for ($($member,)*) {
            type Reader = ($($member::Reader,)*);
            const HAS_WINDOW: bool = $($member::HAS_WINDOW)||*;
            const COMPONENT_COUNT: usize = 0 $(+ $member::COMPONENT_COUNT)*;

            #[inline(always)]
            unsafe fn reader(strands: &mut impl FnMut() -> *mut u8, first: usize) -> Self::Reader {
                // SAFETY: a tuple's strands are its members' strands, in order.
                unsafe { ($($member::reader(strands, first),)*) }
            }

            #[inline(always)]
            fn tapped(reader: Self::Reader) -> Self::Reader {
                ($($member::tapped(reader.$index),)*)
            }

            #[inline(always)]
            unsafe fn read(reader: Self::Reader, index: usize, cell: Cell) -> Self {
                // SAFETY: the caller's promise holds for each member.
                unsafe { ($($member::read(reader.$index, index, cell),)*) }
            }
        }

        impl<$($member: Output),*> Output for ($($member,)*) {
            type Writer = ($($member::Writer,)*);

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
