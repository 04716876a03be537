//! How a window's cells get from global memory to a tile, in one or two dimensions.

use crate::cuda::{self, Module};
use crate::fusion::Operand;
use crate::geometry::padded;
use crate::types::Type;

/// The bytes that a thread should move in one access, at the least.
const WORD: usize = 4;

/// The order in which a block reads a tile. Generated code relies on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Walk {
    /// Along rows whose cells are neighbours in memory.
    Dense = 0,
    /// Along rows of any stride.
    Strided = 1,
    /// Down the columns, where the array is transposed.
    Turned = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fill {
    pub walk: Walk,
    /// The cells that are read together, so that narrow ones make whole words. They are neighbours along the walk.
    pack: usize,
    /// The bytes of the pieces that such a pack moves in, which neighbouring lanes share. With `None`, each cell moves
    /// as the value that it is.
    piece: Option<usize>,
}

/// The fewest neighbouring values of a type that make whole words.
pub fn word_pack(element: &Type) -> usize {
    WORD >> (element.size() | WORD).trailing_zeros()
}

impl Fill {
    pub const PLAIN: Self = Self { walk: Walk::Dense, pack: 1, piece: None };

    /// `shape` is the array's height and width.
    pub fn new(element: &Type, operand: &Operand, shape: [usize; 2], allows_packs: bool) -> Self {
        let [row, column] = padded(operand.strides, 0);
        let walk = match (row.unsigned_abs(), column.unsigned_abs()) {
            _ if column == 1 || shape[1] == 1 => Walk::Dense,
            (row @ 1.., column) if row < column && shape[0] > 1 => Walk::Turned,
            _ => Walk::Strided,
        };
        let (pack, size) = (word_pack(element), element.size());
        // A line is a row or a column, whichever the walk follows.
        let (is_dense, line_stride, line_length) = match walk {
            Walk::Turned => (row == 1 && pack * size == WORD, column, shape[0]),
            Walk::Dense | Walk::Strided => (walk == Walk::Dense, if shape[0] > 1 { row } else { 0 }, shape[1]),
        };
        let item_bytes = if let [item, _, _] = operand.strides { item.unsigned_abs() * size } else { 0 };
        let starts = operand.address as usize | (line_stride.unsigned_abs() * size) | item_bytes;
        let is_aligned = starts.is_multiple_of(WORD) && line_length.is_multiple_of(pack);
        match cuda::is_unpadded(element) {
            true if allows_packs && pack > 1 && is_dense && is_aligned => Self { walk, pack, piece: Some(WORD) },
            true if element.scalar().is_none() => Self { walk, pack: 1, piece: Some(element.alignment()) },
            _ => Self { walk, ..Self::PLAIN },
        }
    }

    /// The cells that a tile holds at each end of a row, for a window of this radius.
    pub fn margin(self, radius: usize) -> usize {
        if self.walk == Walk::Turned { radius } else { radius.next_multiple_of(self.pack) }
    }

    /// Packs can run down a tile's columns only if its height is a whole number of them.
    pub fn for_height(self, height: usize) -> Self {
        let fits = self.walk != Walk::Turned || height.is_multiple_of(self.pack);
        if fits { self } else { Self { walk: self.walk, ..Self::PLAIN } }
    }

    /// The last arguments of the template `Tile`.
    pub fn arguments(self, element: &Type, module: &mut Module) -> String {
        let piece = self.piece.map_or_else(|| module.ty(element), |bytes| format!("Chunk<{bytes}>::Type"));
        format!("{piece}, {}, Walk({})", self.pack, self.walk as u8)
    }
}
