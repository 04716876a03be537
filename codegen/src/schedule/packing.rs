//! How packs move, for the schedules whose warps load and store together.
//!
//! A pack moves in *chunks* of up to 16 bytes. A pack of numbers is one chunk. A pack of structs is several, and so is
//! a pack of *records*, which are the interleaved elements of neighbouring streams, such as the channels of a pixel.
//! `spread.cuh` moves those.

use smallvec::{SmallVec, smallvec};

use super::WIDEST_ACCESS;
use super::streams::{Access, Streams};
use crate::fusion::{Input, Job};
use crate::geometry::{Strides, collapse};
use crate::tuning::Tuning;
use crate::types::Type;

/// The most chunks in a pack. The work of handing them to their owners grows with the square of this.
pub const MAX_CHUNKS: usize = 8;
/// Shuffles move words, so smaller chunks are not worth spreading.
const SMALLEST_SPREAD_CHUNK: usize = 4;
const WIDEST: usize = WIDEST_ACCESS as usize;
/// The longest row that packs run across. With a pack's own length, that leaves a lane for each value that it needs.
const LONGEST_CYCLE: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Packing {
    /// Whether the lanes of a warp move each other's chunks.
    pub spreads: bool,
    /// The loads that are not simply a pack of one stream.
    pub records: Vec<Record>,
    /// For each output, the chunks of a pack. It is `None` where a plain store serves.
    pub stores: SmallVec<[Option<Chunks>; 4]>,
    /// The inputs that a transposing map loads along another axis.
    pub turned: SmallVec<[usize; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chunks {
    pub bytes: usize,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// Each input that it holds, with that input's place in it.
    pub members: SmallVec<[(usize, usize); 4]>,
    /// Its length in elements, which is the stride of every member.
    pub length: usize,
    pub chunks: Chunks,
}

/// What a schedule asks of its packs of inputs.
#[derive(Clone, Copy)]
pub struct Request {
    /// The most elements in a pack.
    pub widest: usize,
    /// The width must divide this. With 0 it need not divide anything.
    pub dividing: usize,
    /// The schedule never takes the last position in a pack, so a pack may read on as far as the next position.
    pub spares_last: bool,
    /// Packs may run on from one short row to the next.
    pub crosses_rows: bool,
    /// The axis along which turned inputs are packed.
    pub turned_axis: usize,
}

impl Request {
    pub fn new(widest: usize, dividing: usize) -> Self {
        Self { widest, dividing, spares_last: false, crosses_rows: false, turned_axis: 0 }
    }
}

impl Chunks {
    /// How `width` values of `size` bytes move, if they can move as a pack. `byte_counts` has the bits of every address
    /// and stride at which a pack can start.
    fn of(width: usize, size: usize, byte_counts: usize) -> Option<Self> {
        let natural = 1 << (WIDEST | (width * size)).trailing_zeros();
        let bytes = 1 << (natural | byte_counts).trailing_zeros();
        let count = width * size / bytes;
        let is_widest = width == 1 || (bytes == natural && width << size.trailing_zeros().min(4) <= WIDEST);
        let is_cheap = count == 1 || ((2..=MAX_CHUNKS).contains(&count) && bytes >= SMALLEST_SPREAD_CHUNK);
        (is_widest && is_cheap).then_some(Self { bytes, count })
    }

    /// Whether `load_pack` and `store_pack` move a pack in just this way.
    fn is_plain(self, width: usize, ty: &Type) -> bool {
        self.count == 1 && (width > 1 || ty.scalar().is_some())
    }
}

impl Packing {
    /// Whether a job's streams lie beside each other as its records need. Alignment alone does not show that.
    pub fn suits(&self, job: &Job) -> bool {
        self.records.iter().all(|record| {
            let size = job.fusion.inputs[record.members[0].0].element().size();
            let start =
                |(input, place): &(usize, usize)| job.operands[*input].address.wrapping_sub((place * size) as u64);
            record.members.iter().all(|member| start(member) == start(&record.members[0]))
        })
    }

    /// Whether every lane of a warp must take part in each load and store, because they move each other's chunks.
    pub fn needs_whole_warps(&self) -> bool {
        let all = self.records.iter().map(|record| record.chunks).chain(self.stores.iter().flatten().copied());
        self.spreads && all.into_iter().any(|chunks| chunks.count > 1)
    }

    /// Whether some pack holds elements that belong to no stream.
    pub fn has_gaps(&self) -> bool {
        self.records.iter().any(|record| record.members.len() < record.length)
    }
}

fn widths(widest: usize, dividing: usize) -> impl Iterator<Item = usize> {
    [16, 8, 4, 2].into_iter().filter(move |width| *width <= widest && dividing.is_multiple_of(*width))
}

fn output_chunks(job: &Job, width: usize) -> impl Iterator<Item = Option<Chunks>> {
    job.fusion.outputs.iter().zip(job.outputs).enumerate().map(move |(index, (output, address))| {
        let (size, mut starts) = (job.fusion.type_of(*output).size(), Strides::new());
        if let Some(strides) = job.output_strides.get(index) {
            starts = strides.clone();
            collapse(job.domain, std::slice::from_mut(&mut starts));
            // Packs lie along the last axis, so only the other strides lead from the start of one run of them to another.
            if width > 1 && starts.pop() != Some(1) {
                return None;
            }
        }
        Chunks::of(width, size, starts.iter().fold(*address as usize, |all, stride| all | (*stride as usize * size)))
    })
}

/// The most elements, up to `widest`, that every output can take as one pack.
pub fn output_width(job: &Job, widest: usize, dividing: usize) -> usize {
    widths(widest, dividing).find(|width| output_chunks(job, *width).all(|chunks| chunks.is_some())).unwrap_or(1)
}

/// An array among the streams.
struct Stream<'a> {
    input: usize,
    ty: &'a Type,
    address: usize,
    strides: &'a [isize],
    /// The axis along which it is packed.
    axis: usize,
}

impl Stream<'_> {
    /// The bits of the distances between the starts of its packs.
    fn byte_counts(&self, width: usize) -> usize {
        let counted = self.strides.iter().enumerate().filter(|(axis, _)| width == 1 || *axis != self.axis);
        counted.fold(0, |all, (_, stride)| all | (stride.unsigned_abs() * self.ty.size()))
    }

    /// The record that starts with this stream. `others` lie no lower in memory.
    fn record(&self, others: &[Self], width: usize, allows_gaps: bool) -> Option<Record> {
        let (size, length) = (self.ty.size(), usize::try_from(self.strides[self.axis]).ok()?);
        if size == 0 || !(2..=MAX_CHUNKS).contains(&length) {
            return None;
        }
        let widest_chunk = 1 << (WIDEST | (width * length * size)).trailing_zeros();
        let lead = if allows_gaps { self.address % widest_chunk / size } else { 0 };
        let member = |other: &Self| {
            let (distance, is_alike) =
                (other.address - self.address, (other.ty, other.strides) == (self.ty, self.strides));
            (is_alike && distance.is_multiple_of(size)).then_some((other.input, lead + distance / size))
        };
        let mut members: SmallVec<_> = [self].into_iter().chain(others).filter_map(member).collect();
        members.retain(|(_, place)| *place < length);
        members.dedup_by_key(|(_, place)| *place);
        // Numbers of a word or more fill their sectors well enough alone.
        let is_worthwhile = members.len() == length || (allows_gaps && (members.len() > 1 || (size < 4 && width > 1)));
        let chunks = Chunks::of(width, length * size, (self.address - lead * size) | self.byte_counts(width))?;
        (lead < length && is_worthwhile).then_some(Record { members, length, chunks })
    }
}

impl Streams {
    /// Finds the widest pack that every stream can load, and settles how each is read. The outputs are stored an
    /// element at a time, unless [`Streams::pack_outputs`] follows.
    pub fn pack(&mut self, job: &Job, tuning: &Tuning, request: Request) -> usize {
        let last = self.rank() - 1;
        let is_cyclic = request.crosses_rows
            && self.output_strides.is_empty()
            && tuning.map_spreads == 1
            && self.find_cycles(job, request.widest);
        let rows = if last > 0 && !is_cyclic { self.shape[last] } else { 0 };
        let fitting = widths(request.widest, request.dividing).filter(|width| rows.is_multiple_of(*width));
        let attempt = |width| Some((width, self.records(job, width, request)?));
        let (width, records) = fitting.chain([1]).find_map(attempt).expect("single elements always move");
        for (access, strides) in self.accesses.iter_mut().zip(&self.strides) {
            if width > 1 && strides[last] == 0 && !matches!(access, Access::Kept | Access::Cyclic) {
                *access = Access::Repeated;
            }
        }
        let packing = self.packing.get_or_insert_default();
        (packing.spreads, packing.records) = (tuning.map_spreads == 1, records);
        self.pack_outputs(job, 1);
        width
    }

    /// Whether the rows are too short for packs, and every stream is either dense or the same in each row, as the gains
    /// of an image's channels are. If so, it marks the second kind.
    fn find_cycles(&mut self, job: &Job, widest: usize) -> bool {
        let [_, length @ ..=LONGEST_CYCLE] = self.shape[..] else { return false };
        let serves = |(((_, input), strides), access): (((_, &Input), &Strides), &Access)| {
            *access == Access::Dense || (strides[0] == 0 && matches!(input, Input::Array(ty) if ty.scalar().is_some()))
        };
        let mut streams = job.fusion.streams().zip(&self.strides).zip(&self.accesses);
        if length.is_multiple_of(widest) || !streams.all(serves) {
            return false;
        }
        self.accesses.iter_mut().filter(|access| **access != Access::Dense).for_each(|access| *access = Access::Cyclic);
        true
    }

    /// The width is one that [`output_width`] allows.
    pub fn pack_outputs(&mut self, job: &Job, width: usize) {
        let types = job.fusion.outputs.iter().map(|output| job.fusion.type_of(*output));
        let stores =
            output_chunks(job, width).zip(types).map(|(chunks, ty)| chunks.filter(|it| !it.is_plain(width, ty)));
        self.packing.get_or_insert_default().stores = stores.collect();
    }

    /// The bytes that a thread loads for each position.
    pub fn loaded_bytes(&self, job: &Job) -> usize {
        let loaded = job.fusion.streams().zip(&self.accesses).filter(|(_, access)| access.is_loaded());
        loaded.map(|((_, input), _)| if let Input::Array(ty) = input { ty.size() } else { 0 }).sum()
    }

    /// Gives `None` if some stream cannot be loaded in packs of this width.
    fn records(&self, job: &Job, width: usize, request: Request) -> Option<Vec<Record>> {
        let (last, mut arrays) = (self.rank() - 1, Vec::new());
        for (((input, kind), strides), access) in job.fusion.streams().zip(&self.strides).zip(&self.accesses) {
            if let (Input::Array(ty), true) = (kind, access.is_loaded()) {
                let is_turned = self.packing.as_ref().is_some_and(|packing| packing.turned.contains(&input));
                let (address, axis) =
                    (job.operands[input].address as usize, if is_turned { request.turned_axis } else { last });
                // Where packs cross rows, a dense stream is one long row.
                let (strides, axis) =
                    if self.accesses.contains(&Access::Cyclic) { (&[1][..], 0) } else { (&strides[..], axis) };
                arrays.push(Stream { input, ty, address, strides, axis });
            }
        }
        arrays.sort_by_key(|stream| stream.address);
        let mut records = Vec::<Record>::new();
        for (number, stream) in arrays.iter().enumerate() {
            let is_taken = records.iter().flat_map(|record| &record.members).any(|(input, _)| *input == stream.input);
            if is_taken || stream.strides[stream.axis] == 0 {
                continue;
            }
            if let Some(record) = stream.record(&arrays[number + 1..], width, request.spares_last && last == 0) {
                records.push(record);
                continue;
            }
            let chunks = Chunks::of(width, stream.ty.size(), stream.address | stream.byte_counts(width));
            match chunks.filter(|_| width == 1 || stream.strides[stream.axis] == 1) {
                Some(chunks) if !chunks.is_plain(width, stream.ty) => {
                    records.push(Record { members: smallvec![(stream.input, 0)], length: 1, chunks })
                }
                None if width > 1 => return None,
                _ => {}
            }
        }
        // The order of the addresses must not reach the source, or equal jobs would get different modules.
        records.sort_by_key(|record| record.members[0].0);
        Some(records)
    }
}
