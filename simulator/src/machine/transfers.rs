//! Moves data between registers and memory.

use super::access::{Purpose, Request};
use super::warp::Warp;
use super::{Machine, Outcome};
use crate::error::Status;
use crate::lanes::{Lanes, Mask, WARP_SIZE, lanes_of, lanes_where, map_lanes};
use crate::memory::address::to_generic;
use crate::program::{Access, Combine, Step, Strength};
use crate::ptx::Space;

/// A `cp.async` that has read its source, and lands when its thread waits for it.
pub struct PendingCopy {
    mask: Mask,
    addresses: Lanes,
    bytes: usize,
    data: [[u8; 16]; WARP_SIZE],
    /// How many groups each lane has committed since this copy began.
    commits: Lanes,
}

/// Evaluates the body with `N` as a constant, so that each width gets its own plain moves.
macro_rules! with_width {
    ($bytes:expr, [$($width:literal),*], $body:expr) => {
        match $bytes {
            $($width => {
                const N: usize = $width;
                $body
            })*
            _ => unreachable!("decoding refuses other widths"),
        }
    };
}

#[inline]
fn word_from(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

#[inline]
fn word_into(bytes: &mut [u8], word: u64) {
    bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
}

fn addresses(warp: &Warp, step: &Step, access: Access) -> Lanes {
    let window = to_generic(access.space, 0);
    map_lanes(warp.row(step.inputs[0]), |base| base.wrapping_add_signed(access.offset) | window)
}

fn request(addresses: &Lanes, access: Access, purpose: Purpose, mask: Mask) -> Request<'_> {
    Request { addresses, mask, space: access.space, purpose, strength: access.strength }
}

/// The word of a vector in which an element lies, and its shift within that word.
fn place(access: Access, element: usize) -> (usize, usize) {
    let bit = element * access.element.bits as usize;
    (bit / 64, bit % 64)
}

impl Machine<'_> {
    pub(super) fn load(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        access: Access,
        used_bytes: u32,
        mask: Mask,
    ) -> Outcome {
        let addresses = addresses(warp, step, access);
        let request = request(&addresses, access, Purpose::Read, mask);
        with_width!(access.bytes(), [1, 2, 4, 8, 16, 32], {
            let mut words = [[0; WARP_SIZE]; N.div_ceil(8)];
            if used_bytes.trailing_ones() as usize >= N {
                self.access::<N>(warp, request, |lane, bytes| {
                    for (word, bytes) in words.iter_mut().zip(bytes.chunks(8)) {
                        word[lane] = word_from(bytes);
                    }
                })?;
            } else {
                let wanted = |offset| if used_bytes >> offset & 1 == 1 { mask } else { 0 };
                self.read_part(warp, request, N, wanted, |lane, offset, bytes| {
                    words[offset / 8][lane] |= word_from(bytes) << (offset % 8 * 8);
                })?;
            }
            for (element, &output) in step.outputs.iter().enumerate() {
                let (word, shift) = place(access, element);
                warp.write(output, &map_lanes(&words[word], |word| access.element.extend(word >> shift)), mask);
            }
        });
        Ok(())
    }

    pub(super) fn store(&mut self, warp: &mut Warp, step: &Step, access: Access, mask: Mask) -> Outcome {
        let addresses = addresses(warp, step, access);
        let request = request(&addresses, access, Purpose::Write, mask);
        with_width!(access.bytes(), [1, 2, 4, 8, 16, 32], {
            let mut words = [[0; WARP_SIZE]; N.div_ceil(8)];
            for (element, &input) in step.inputs[1..].iter().enumerate() {
                let (word, shift) = place(access, element);
                for (word, value) in words[word].iter_mut().zip(warp.row(input)) {
                    *word |= (value & access.element.mask()) << shift;
                }
            }
            self.access::<N>(warp, request, |lane, bytes| {
                for (word, bytes) in words.iter().zip(bytes.chunks_mut(8)) {
                    word_into(bytes, word[lane]);
                }
            })
        })
    }

    pub(super) fn atomic(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        access: Access,
        combine: &Combine,
        mask: Mask,
    ) -> Outcome {
        let addresses = addresses(warp, step, access);
        let request = request(&addresses, access, Purpose::Update, mask);
        let [first, second] = [1, 2].map(|index| *warp.row(step.inputs[index]));
        let mut old = [0; WARP_SIZE];
        with_width!(
            access.bytes(),
            [2, 4, 8],
            self.access::<N>(warp, request, |lane, bytes| {
                old[lane] = word_from(bytes);
                word_into(bytes, combine(old[lane], first[lane], second[lane]));
            })
        )?;
        if let Some(&output) = step.outputs.first() {
            warp.write(output, &old, mask);
        }
        Ok(())
    }

    pub(super) fn start_copy(&mut self, warp: &mut Warp, step: &Step, bytes: usize, mask: Mask) -> Outcome {
        let [targets, sources, lengths] = [0, 1, 2].map(|index| *warp.row(step.inputs[index]));
        let longer_than = |length: usize| mask & lanes_where(&lengths, |own| own as u32 as usize > length);
        if let Some(lane) = lanes_of(longer_than(bytes)).next() {
            let message = format!("a {bytes}-byte copy cannot take {} bytes", lengths[lane] as u32);
            return Err(self.fault(warp.first_thread + lane, Status::LAUNCH_FAILED, message));
        }
        let mut copy =
            PendingCopy { mask, addresses: targets, bytes, data: [[0; 16]; WARP_SIZE], commits: [0; WARP_SIZE] };
        let request = Request {
            addresses: &sources,
            mask: longer_than(0),
            space: Space::Global,
            purpose: Purpose::Read,
            strength: Strength::Weak,
        };
        let mut deliver =
            |lane: usize, offset: usize, bytes: &[u8]| copy.data[lane][offset..][..bytes.len()].copy_from_slice(bytes);
        if longer_than(bytes - 1) == request.mask {
            with_width!(bytes, [4, 8, 16], self.access::<N>(warp, request, |lane, bytes| deliver(lane, 0, bytes)))?;
        } else {
            self.read_part(warp, request, bytes, longer_than, deliver)?;
        }
        self.write_copy(warp, &copy, Purpose::Reserve, mask)?;
        warp.copies.push(copy);
        Ok(())
    }

    pub(super) fn finish_copies(&mut self, warp: &mut Warp, pending_groups: Option<u32>, mask: Mask) -> Outcome {
        let mut copies = std::mem::take(&mut warp.copies);
        for copy in &mut copies {
            let due = lanes_where(&copy.commits, |commits| pending_groups.is_none_or(|groups| commits > groups.into()));
            let landing = copy.mask & mask & due;
            self.write_copy(warp, copy, Purpose::Land, landing)?;
            copy.mask &= !landing;
        }
        copies.retain(|copy| copy.mask != 0);
        warp.copies = copies;
        Ok(())
    }

    fn write_copy(&mut self, warp: &mut Warp, copy: &PendingCopy, purpose: Purpose, mask: Mask) -> Outcome {
        let request =
            Request { addresses: &copy.addresses, mask, space: Space::Shared, purpose, strength: Strength::Weak };
        with_width!(
            copy.bytes,
            [4, 8, 16],
            self.access::<N>(warp, request, |lane, bytes| bytes.copy_from_slice(&copy.data[lane][..N]))
        )
    }

    /// Reads `N` bytes at a generic address on behalf of one lane.
    pub(super) fn peek<const N: usize>(&mut self, warp: &mut Warp, lane: usize, address: u64) -> Outcome<u64> {
        let addresses = &[address; WARP_SIZE];
        let request = Request {
            addresses,
            mask: 1 << lane,
            space: Space::Generic,
            purpose: Purpose::Read,
            strength: Strength::Weak,
        };
        let mut value = 0;
        self.access::<N>(warp, request, |_, bytes| value = word_from(bytes))?;
        Ok(value)
    }
}

impl Warp {
    pub fn commit_copies(&mut self, mask: Mask) {
        for copy in &mut self.copies {
            lanes_of(mask).for_each(|lane| copy.commits[lane] += 1);
        }
    }
}
