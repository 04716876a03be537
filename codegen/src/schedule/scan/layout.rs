//! How a scan's tile is laid over a block's threads, and how it gets there.
//!
//! Shapes fall into a few classes, so that a new size rarely needs a new module.

use crate::fusion::{Input, Job};
use crate::geometry::Sequences;
use crate::schedule::WARP;
use crate::schedule::packing::{Request, output_width};
use crate::schedule::reduce::is_light;
use crate::schedule::streams::Streams;
use crate::tuning::Tuning;

/// The threads of a full staged tile. With the elements that each of them takes, it fits in static shared memory.
const STAGED_THREADS: usize = 256;
/// A staged tile takes enough neighbouring sequences to span this many bytes, but no more than `WIDEST_STRIP`.
const STRIP_BYTES: usize = 128;
const WIDEST_STRIP: usize = 64;
/// Rows of up to this many elements leave most of a warp's loads and stores empty, unless they are staged.
const SHORT_ROW: usize = 64;
/// From this length on, tiles are twice as long, so that more bytes are on their way while a block looks back.
const LONG: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub threads: usize,
    /// The warps that scan one tile of a sequence.
    warps: usize,
    /// The lanes of each of those warps that work on one sequence.
    lanes: usize,
    /// The packs that a thread scans.
    packs: usize,
    /// The elements in such a pack.
    width: usize,
    /// The neighbouring sequences that a warp scans side by side.
    columns: usize,
    /// The neighbouring sequences that make one unit of work.
    pub strip: usize,
    route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Route {
    /// Each thread loads and stores what it scans. A ragged sequence does not end with a whole pack.
    Direct {
        is_ragged: bool,
    },
    Staged {
        reads: Side,
        writes: Side,
    },
}

/// How one side of a staged tile lies in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Side {
    /// Neighbours in memory belong to neighbouring sequences.
    is_across: bool,
    /// The elements in a pack.
    width: usize,
}

impl Layout {
    pub fn direct(job: &Job, size: usize, tuning: &Tuning, streams: &mut Streams) -> Self {
        let (Sequences { outer, length, inner }, light) = (job.sequences(), is_light(job, size, streams));
        let columns = if inner == 1 { 1 } else { inner.next_power_of_two().clamp(4, WARP) };
        let single = outer == 1 && inner == 1;
        // A warp takes several short sequences, but only if its share of lanes holds the whole of each. A sequence
        // that needs several warps must have all of their lanes.
        let unpacked_elements = if light { 2 * tuning.scan_packs } else { 2 };
        let is_short = columns == 1 && !single && length <= tuning.scan_short_lanes * unpacked_elements;
        let lanes = if is_short { tuning.scan_short_lanes } else { WARP / columns };
        let dividing = if single { 0 } else { length };
        let widest =
            output_width(job, if light && lanes == WARP { 1 << (64 / size.max(4)).ilog2() } else { 1 }, dividing);
        let width = streams.pack(job, tuning, Request::new(widest, dividing));
        streams.pack_outputs(job, width);
        let packs = match width {
            _ if !light => 2,
            // A tile of columns is only as long as its packs make it, and a short tile spends more on looking back.
            1 if columns == WARP && size <= 8 && length > 2 * unpacked_elements => 2 * unpacked_elements,
            // Loads that are past a sequence's end would read its last element again.
            1 if lanes == 1 && length <= 4 => 4,
            1 if size <= 4 && length >= LONG / 8 => 2 * unpacked_elements,
            1 => unpacked_elements,
            2..=4 if length >= LONG && width * size.max(streams.loaded_bytes(job)) <= 16 => {
                (2 * tuning.scan_packs).min(8)
            }
            2..=4 if width * size <= 16 => tuning.scan_packs,
            // The values are wider than what is loaded or stored, as in a sum of `f32` that is taken in `f64`.
            2..=4 if length >= LONG && size <= 8 && width * streams.loaded_bytes(job) <= 32 => tuning.scan_packs.min(4),
            _ => 2,
        };
        let needed = length.div_ceil(lanes * width * packs).next_power_of_two();
        let warps = if single { tuning.scan_warps } else { needed.min(tuning.scan_warps) };
        let threads = WARP * if warps > 1 { warps } else { tuning.scan_warps };
        let route = Route::Direct { is_ragged: !length.is_multiple_of(width) };
        Self { threads, warps, lanes, packs, width, columns, strip: columns, route }
    }

    /// Gives `None` if the direct route serves as well. Otherwise it also gives the domain, seen so that `inner` counts
    /// the neighbouring sequences.
    pub fn staged(job: &Job, size: usize, tuning: &Tuning, streams: &mut Streams) -> Option<(Self, Sequences)> {
        let (own, mut turned) = (job.sequences(), Streams::new(job));
        let read = turned.follow_memory(job);
        let (reads_across, writes_across) = (read.inner > 1, own.inner > 1);
        let sequences @ Sequences { length, inner, .. } = match (reads_across, writes_across) {
            (false, false) => Sequences { outer: 1, inner: own.outer, ..own },
            (true, false) => read,
            (_, true) => own,
        };
        let arrays = job.fusion.inputs.iter().filter(|input| matches!(input, Input::Array(_))).map(Input::element);
        let outputs = job.fusion.outputs.iter().map(|output| job.fusion.type_of(*output));
        let narrowest = arrays.chain(outputs).map(|ty| ty.size()).min()?.max(1);
        let is_needed =
            reads_across != writes_across || if writes_across { narrowest < 4 } else { length <= SHORT_ROW };
        let is_filled = sequences.outer == 1 || inner * length >= STAGED_THREADS;
        if !is_needed || !is_filled || inner == 1 || !is_light(job, size, streams) {
            return None;
        }
        *streams = turned;

        let most = if size <= 2 {
            32
        } else if size <= 8 {
            16
        } else {
            8
        };
        let cells = STAGED_THREADS * if streams.loaded_bytes(job) * most > 128 { most / 2 } else { most };
        let wanted = (STRIP_BYTES / narrowest).next_power_of_two().min(WIDEST_STRIP).min(inner.next_power_of_two());
        let tile = length.next_power_of_two().min(cells / wanted);
        let width = tile.min(cells / STAGED_THREADS);
        let parts = tile / width;
        let strip = (STAGED_THREADS / parts).min(inner.next_power_of_two().max(WARP / parts.min(WARP)));
        let columns = strip.min(WARP);
        let (lanes, threads) = (WARP / columns, strip * parts);

        let limits = |is_across: bool| if is_across { (width.min(strip), inner) } else { (width, length) };
        let ((widest_read, read_dividing), (widest_write, write_dividing)) =
            (limits(reads_across), limits(writes_across));
        let reads = Side {
            is_across: reads_across,
            width: streams.pack(job, tuning, Request::new(widest_read, read_dividing)),
        };
        let writes = Side { is_across: writes_across, width: output_width(job, widest_write, write_dividing) };
        streams.pack_outputs(job, writes.width);
        let route = Route::Staged { reads, writes };
        Some((Self { threads, warps: parts / lanes, lanes, packs: 1, width, columns, strip, route }, sequences))
    }

    /// The elements of one sequence that a tile holds.
    pub fn tile(&self) -> usize {
        self.warps * self.packs * self.lanes * self.width
    }

    pub fn units_per_block(&self) -> usize {
        self.threads / (self.warps * self.lanes * self.strip)
    }

    pub fn is_staged(&self) -> bool {
        matches!(self.route, Route::Staged { .. })
    }

    pub fn constants(&self) -> Vec<(&'static str, usize)> {
        let Self { warps, lanes, packs, width, columns, strip, .. } = *self;
        let mut constants = vec![
            ("WARPS", warps),
            ("PACKS", packs),
            ("LANES", lanes),
            ("WIDTH", width),
            ("COLUMNS", columns),
            ("STRIP", strip),
        ];
        let [reads_across, writes_across] = match self.route {
            Route::Direct { is_ragged } => {
                constants.push(("RAGGED", is_ragged.into()));
                [columns > 1; 2]
            }
            Route::Staged { reads, writes } => {
                constants.extend([("READ_WIDTH", reads.width), ("WRITE_WIDTH", writes.width)]);
                [reads.is_across, writes.is_across]
            }
        };
        constants.extend([("READS_ACROSS", reads_across.into()), ("WRITES_ACROSS", writes_across.into())]);
        constants
    }
}
