//! Cuts a run of a stencil's cells into those that its vector loop can take, and the rest.
//!
//! The vector loop knows nothing of boundaries. It takes the interior from the arrays themselves. It takes long
//! stretches near an edge from a padded copy, in which the ghost cells have been filled. A scalar loop that tests
//! each read takes what is left, which is called the rim.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Edge, Input};
use kernelsmith_codegen::geometry::{self, padded};
use smallvec::SmallVec;

use super::step::Step;
use super::{Work, strided};
use crate::backend::host::frame::Pointers;
use crate::kernel::entry::Block;
use crate::kernel::pointwise::Loops;
use crate::kernel::processor::has_vectors;
use crate::kernel::strands::{Cells, Whole};
use crate::kernel::window::fold_index;

/// The ends of the rows are taken after this many cells at most, while those rows are still in the first-level cache.
const RECTANGLE_CELLS: usize = 8192;
/// Neighbouring rows share most of their padded copy, so it has room for this many more than one row needs.
const PADDED_ROWS: usize = 16;
/// A shorter stretch does not repay a padded copy.
const WORTH_PADDING: usize = 32;
/// The padded copies are made this large if they can be, so that they stay in the first-level cache.
const PADDED_BYTES: usize = 16 << 10;
/// A stencil that needs more for its shortest stretch probably states a radius far beyond what it reads.
const MAX_PADDED_BYTES: usize = 1 << 20;

pub struct Stencil {
    shape: [usize; 3],
    /// The widest of its windows' radii.
    radius: [usize; 3],
    /// The same, but 0 along an axis where every window is open. Cells this far from the edges are interior.
    reach: [usize; 3],
    /// For each window, its place among the arguments, and the size of its elements.
    windows: SmallVec<[(usize, usize); 2]>,
    /// How many cells at each end of a row are not taken from the arrays by the vector loop.
    margin: usize,
    /// The most cells in a stretch that is padded, or 0 if none ever is.
    stretch: usize,
    /// Whether those margins are padded too. That pays where a cell has many neighbours to read.
    pads_margins: bool,
    /// Whether the vector loop may run on from one row into the next. What it leaves in the margins is then replaced.
    joins_rows: bool,
}

impl Stencil {
    pub fn of(work: Work, step: usize, loops: &Loops) -> Option<Self> {
        let (job, step) = (work.job(), &work.job().fusion.steps[step]);
        let (mut windows, mut radius) = (SmallVec::<[_; 2]>::new(), [0; 3]);
        let (mut is_closed, mut is_dense) = ([false; 3], true);
        for (argument, source) in step.arguments.iter().enumerate() {
            if let Some(input) = source.input()
                && let (Input::Window(ty, own), operand) = (&job.fusion.inputs[input], &job.operands[input])
            {
                windows.push((argument, ty.size()));
                for ((sides, own), axis) in operand.edges.chunks(2).zip(*own).zip(3 - own.len()..) {
                    radius[axis] = radius[axis].max(*own);
                    is_closed[axis] |= !matches!(sides[0], Edge::Open(_));
                }
                is_dense &= geometry::is_dense(operand.shape, operand.strides);
            }
        }
        let shape = padded::<_, 3>(job.grid().filter(|_| !windows.is_empty())?, 1);
        let reach: [usize; 3] = std::array::from_fn(|axis| if is_closed[axis] { radius[axis] } else { 0 });
        // An old processor has only the loop that takes any cell.
        if !has_vectors() {
            return Some(Self {
                shape,
                radius,
                reach,
                windows,
                margin: shape[2],
                stretch: 0,
                pads_margins: false,
                joins_rows: false,
            });
        }
        let column_bytes =
            (2 * radius[0] + 1) * (2 * radius[1] + 1) * windows.iter().map(|window| window.1).sum::<usize>();
        let stretch = (PADDED_BYTES / column_bytes.max(1)).max(8 * WORTH_PADDING).max(2 * radius[2]).min(shape[2]);
        let pads =
            shape[2] >= WORTH_PADDING && column_bytes.saturating_mul(stretch + 2 * radius[2]) <= MAX_PADDED_BYTES;
        let pads_margins = pads && reach[2] >= 2 && loops.lockstep.is_some();
        let margin = reach[2].max(if pads_margins { WORTH_PADDING } else { loops.avoids_ends.into() });
        let is_blind = !step.kernel.reads_position() && !loops.avoids_ends;
        let joins_rows = is_blind && is_dense && !pads_margins && (margin == 0 || !step.kernel.is_guarded());
        Some(Self {
            shape,
            radius,
            reach,
            windows,
            margin,
            stretch: if pads { stretch } else { 0 },
            pads_margins,
            joins_rows,
        })
    }

    pub fn pads(&self) -> bool {
        self.stretch > 0
    }

    /// The elements that a padded copy has for each plane.
    fn padded_plane(&self) -> usize {
        let (halo, stretches) = (
            self.radius.map(|radius| 2 * radius),
            [(self.stretch, 1), (self.stretch.min(8 * WORTH_PADDING), PADDED_ROWS)],
        );
        stretches
            .map(|(length, rows)| (length + halo[2]) * (rows.min(self.shape[1]) + halo[1]))
            .into_iter()
            .max()
            .expect("there are two")
    }

    /// The bytes that the padded copy of each window needs.
    pub fn padded_bytes(&self) -> impl Iterator<Item = usize> + Clone {
        let elements = (2 * self.radius[0] + 1) * self.padded_plane();
        self.windows.iter().map(move |(_, size)| elements * size)
    }
}

/// One call of a stencil on a run of cells.
pub struct Run<'a> {
    pub step: &'a Step,
    pub stencil: &'a Stencil,
    pub in_place: bool,
    /// Memory of the sizes that [`Stencil::padded_bytes`] gives.
    pub padding: &'a [*mut u8],
}

impl Run<'_> {
    /// # Safety
    /// The block is one row of the step's strands, for the cells from `first` on. Those are in the domain.
    pub unsafe fn take(&self, whole: &Block, first: usize) {
        let Stencil { shape: [depth, height, width], reach: [rz, ry, _], margin, .. } = *self.stencil;
        let ([mut z, mut y, mut x], mut done) = ([first / width / height, first / width % height, first % width], 0);
        while done < whole.length {
            let (left, is_inner_plane) = (whole.length - done, z >= rz && z + rz < depth);
            let is_inner = is_inner_plane && y >= ry && y + ry < height;
            let alike_until = if is_inner {
                height - ry
            } else if is_inner_plane && y < ry {
                ry.min(height)
            } else {
                height
            };
            let most =
                if self.stencil.pads_margins { left.min(PADDED_ROWS * width) } else { left.min(RECTANGLE_CELLS) };
            let rows = if x > 0 { 1 } else { (most / width).clamp(1, alike_until - y) };
            let end = width.min(x + left);
            let part = |columns: Range<usize>| Block {
                start: done + columns.start - x,
                length: columns.len(),
                rows,
                pitches: [width; 2],
                corner: [z, y, columns.start],
                ..*whole
            };
            let low = if is_inner { margin.clamp(x, end) } else { end };
            let high = width.saturating_sub(margin).clamp(low, end);
            // SAFETY: the caller's promise. Each part lies in the block, and the middle one is interior.
            unsafe {
                self.interior(part(low..high));
                for side in [x..low, high..end].into_iter().filter(|side| !side.is_empty()) {
                    self.near_edge(part(side), !is_inner || self.stencil.pads_margins);
                }
            }
            (done, x, y) = (done + rows * (end - x), 0, y + rows);
            (z, y) = if y == height { (z + 1, 0) } else { (z, y) };
        }
    }

    /// # Safety
    /// The block's cells are interior. If it has several rows, the rest of those rows is taken afterwards.
    unsafe fn interior(&self, mut block: Block) {
        if block.length == 0 {
            return;
        }
        if self.stencil.joins_rows && (self.stencil.margin == 0 || !self.in_place) {
            (block.length, block.rows) = (block.length + (block.rows - 1) * block.pitches[0], 1);
        }
        // SAFETY: the caller's promise. A cell between two interior ones reads only what lies between their reads.
        unsafe { self.step.run_in_vectors(&block, self.in_place) }
    }

    /// # Safety
    /// As for any loop's block.
    unsafe fn near_edge(&self, block: Block, may_pad: bool) {
        let rim = self.step.loops.rim.expect("a stencil has one");
        if !may_pad || !self.stencil.pads() || block.length < WORTH_PADDING {
            // SAFETY: the caller's promise.
            return unsafe { rim(&block) };
        }
        let ([z, y, x], avoided) = (block.corner, usize::from(self.step.loops.avoids_ends));
        let (low, high) = (x.max(avoided), (x + block.length).min(self.stencil.shape[2] - avoided));
        let part = |columns: Range<usize>| Block {
            start: block.start + columns.start - x,
            length: columns.len(),
            corner: [z, y, columns.start],
            ..block
        };
        // SAFETY: these are parts of the block.
        unsafe {
            [x..low, high..x + block.length].into_iter().filter(|end| !end.is_empty()).for_each(|end| rim(&part(end)));
            for left in (low..high).step_by(self.stencil.stretch) {
                let part = part(left..high.min(left + self.stencil.stretch));
                let [_, ry, rx] = self.stencil.radius;
                let together = self.stencil.padded_plane() / (part.length + 2 * rx) - 2 * ry;
                for row in (0..block.rows).step_by(together) {
                    let (start, rows) = (part.start + row * part.pitches[0], together.min(block.rows - row));
                    self.padded(Block { start, rows, corner: [z, y + row, left], ..part });
                }
            }
        }
    }

    /// # Safety
    /// The block fits the padded copies, and is one that the vector loop could take if it were interior.
    unsafe fn padded(&self, block: Block) {
        let (pitch, mut arguments) = (block.length + 2 * self.stencil.radius[2], Pointers::from_slice(block.arguments));
        let mut copies = SmallVec::<[Whole; 2]>::new();
        for (&(argument, size), memory) in self.stencil.windows.iter().zip(self.padding) {
            // SAFETY: a window's strand points to a `Whole`, and its memory has room for any stretch.
            unsafe {
                let window = &*block.arguments[argument].cast::<Whole>();
                copies.push(Whole { cells: pad(window, size, &block, (*memory, pitch)), ..*window });
            }
        }
        for ((argument, _), copy) in self.stencil.windows.iter().zip(&copies) {
            arguments[*argument] = std::ptr::from_ref(copy).cast_mut().cast();
        }
        // SAFETY: the caller's promise, and the copies hold all that the stretch reads.
        unsafe { self.step.run_in_vectors(&Block { arguments: &arguments, ..block }, self.in_place) }
    }
}

/// Copies all that a block of cells can read from a window, with what its boundaries put beyond the array.
///
/// # Safety
/// The stretch is in the window's array, whose elements have this size. The memory has room for those rows.
unsafe fn pad(window: &Whole, size: usize, stretch: &Block, (memory, pitch): (*mut u8, usize)) -> Cells {
    let (operand, rank) = (window.operand, window.radius.len());
    let [shape, radius] =
        [(operand.shape, 1), (window.radius, 0)].map(|(own, fill)| padded(own, fill).map(|n| n as isize));
    let low: [isize; 3] = std::array::from_fn(|axis| stretch.corner[axis] as isize - radius[axis]);
    // This gives the index inside an axis, or else the constant that stands in.
    let resolve = |axis: usize, index: isize| -> Result<isize, *const u8> {
        if (0..shape[axis]).contains(&index) {
            return Ok(index);
        }
        let side = 2 * (axis + rank - 3) + usize::from(index > 0);
        match operand.edges[side] {
            Edge::Constant => Err(operand.bytes[side * size..].as_ptr()),
            edge => Ok(fold_index(edge, index, shape[axis])),
        }
    };
    let ([_, _, width], height): ([isize; 3], _) = (shape, stretch.rows as isize + 2 * radius[1]);
    let (Cells { origin, pitches }, size) = (window.cells, size as isize);
    let (columns, mut to) = (low[2]..low[2] + stretch.length as isize + 2 * radius[2], memory);
    let inside = columns.start.max(0)..columns.end.min(width);
    for z in (low[0]..=low[0] + 2 * radius[0]).map(|z| resolve(0, z)) {
        for y in (low[1]..low[1] + height).map(|y| resolve(1, y)) {
            // Where a cell is beyond two edges with constants, that of the later axis counts.
            let (row, step) = match y.and_then(|y| Ok(z? * pitches[0] + y * pitches[1])) {
                Ok(offset) => (origin.wrapping_offset(offset * size), 1),
                Err(constant) => (constant, 0),
            };
            let (target, source) =
                (|x: isize| to.wrapping_offset((x - low[2]) * size), |x: isize| row.wrapping_offset(x * step * size));
            // SAFETY: the caller's promise, and each source is in the array or is a constant.
            unsafe {
                strided::copy(target(inside.start), 1, source(inside.start), step, size as usize, inside.len());
                for x in (columns.start..inside.start).chain(inside.end..columns.end) {
                    strided::copy(
                        target(x),
                        1,
                        resolve(2, x).map_or_else(|constant| constant, source),
                        0,
                        size as usize,
                        1,
                    );
                }
            }
            to = to.wrapping_add(pitch * size as usize);
        }
    }
    let pitches = [height * pitch as isize, pitch as isize];
    Cells { origin: memory.wrapping_offset(-(low[0] * pitches[0] + low[1] * pitches[1] + low[2]) * size), pitches }
}
