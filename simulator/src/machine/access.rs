//! The one way to memory: finds the bytes that each lane names, and checks and counts the access.

use super::races::Visit;
use super::refusals::{Problem, Refusal};
use super::warp::Warp;
use super::{Machine, Outcome};
use crate::lanes::{Lanes, Mask, first_lane, for_each_lane, lanes_of, lanes_where, map_lanes};
use crate::memory::address::{LOCAL, PARAMETERS, shared_slot, space_of, to_generic};
use crate::program::Strength;
use crate::ptx::Space;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Write,
    Update,
    /// Starts an asynchronous copy: the bytes are unreadable until it lands.
    Reserve,
    Land,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Generic addresses.
    pub addresses: &'a Lanes,
    pub mask: Mask,
    pub space: Space,
    pub purpose: Purpose,
    pub strength: Strength,
}

impl Machine<'_> {
    /// Calls `transfer` with each lane and its `N` bytes.
    pub(super) fn access<const N: usize>(
        &mut self,
        warp: &mut Warp,
        request: Request,
        mut transfer: impl FnMut(usize, &mut [u8; N]),
    ) -> Outcome {
        self.admit(request, N)
            .and_then(|()| self.check_and_transfer(warp, request, &mut transfer))
            .map_err(|refusal| self.refuse(warp, request, N, refusal))
    }

    /// A read that is aligned and counted as a whole, but touches each byte only in the lanes that
    /// `wanted` gives for its offset. The rest may be unwritten, another thread's or past the end.
    pub(super) fn read_part(
        &mut self,
        warp: &mut Warp,
        request: Request,
        bytes: usize,
        wanted: impl Fn(usize) -> Mask,
        mut deliver: impl FnMut(usize, usize, &[u8]),
    ) -> Outcome {
        self.admit(request, bytes).map_err(|refusal| self.refuse(warp, request, bytes, refusal))?;
        let mut offset = 0;
        while offset < bytes {
            let addresses = &map_lanes(request.addresses, |address| address.wrapping_add(offset as u64));
            let piece = Request { addresses, mask: request.mask & wanted(offset), ..request };
            let is_word = bytes >= 4 && offset % 4 == 0 && (1..4).all(|next| wanted(offset + next) == wanted(offset));
            let (width, outcome) = if is_word {
                (4, self.check_and_transfer::<4>(warp, piece, &mut |lane, bytes| deliver(lane, offset, bytes)))
            } else {
                (1, self.check_and_transfer::<1>(warp, piece, &mut |lane, bytes| deliver(lane, offset, bytes)))
            };
            outcome.map_err(|refusal| self.refuse(warp, piece, width, refusal))?;
            offset += width;
        }
        Ok(())
    }

    /// Checks the alignment, and counts the access.
    fn admit(&mut self, request: Request, bytes: usize) -> Result<(), Refusal> {
        let misaligned = request.mask & lanes_where(request.addresses, |address| address & (bytes as u64 - 1) != 0);
        if misaligned != 0 {
            return Err((first_lane(misaligned), Problem::Misaligned));
        }
        if self.counts_traffic {
            self.count(request, bytes);
        }
        Ok(())
    }

    fn check_and_transfer<const N: usize>(
        &mut self,
        warp: &mut Warp,
        request: Request,
        transfer: &mut impl FnMut(usize, &mut [u8; N]),
    ) -> Result<(), Refusal> {
        if request.strength == Strength::Strong && request.purpose != Purpose::Write {
            self.races.order.strong_read(warp.first_thread, request.mask);
        }
        // Each round serves the lanes that are in the same buffer as the first one left.
        let mut remaining = request.mask;
        while remaining != 0 {
            let lane = first_lane(remaining);
            let space = space_of(request.addresses[lane]);
            let is_reachable = match request.space {
                Space::Generic => true,
                Space::Const => space == Space::Global,
                Space::Param => matches!(space, Space::Param | Space::Local),
                stated => space == stated,
            };
            let request = Request { mask: remaining, ..request };
            remaining &= !match space {
                _ if !is_reachable => {
                    return Err((lane, Problem::Invalid("is not in the instruction's address space")));
                }
                Space::Local | Space::Param => self.access_private(warp, space, request, transfer)?,
                _ => self.access_buffer(warp.first_thread, space, request, transfer)?,
            };
        }

        Ok(())
    }

    fn access_private<const N: usize>(
        &self,
        warp: &mut Warp,
        space: Space,
        request: Request,
        transfer: &mut impl FnMut(usize, &mut [u8; N]),
    ) -> Result<Mask, Refusal> {
        let (base, len) = match space {
            Space::Local => (to_generic(space, LOCAL), self.kernel.local_bytes),
            _ if request.purpose == Purpose::Read => (to_generic(space, PARAMETERS), self.launch.parameters.len()),
            _ => return Err((first_lane(request.mask), Problem::Invalid("is read-only"))),
        };
        let served = in_bounds(request, N, base, len)?;
        for lane in lanes_of(served) {
            let offset = (request.addresses[lane] - base) as usize;
            if space == Space::Local {
                transfer(lane, chunk(&mut warp.local, lane * len + offset));
            } else {
                transfer(lane, &mut std::array::from_fn(|index| self.launch.parameters[offset + index]));
            }
        }
        Ok(served)
    }

    fn access_buffer<const N: usize>(
        &mut self,
        first_thread: usize,
        space: Space,
        request: Request,
        transfer: &mut impl FnMut(usize, &mut [u8; N]),
    ) -> Result<Mask, Refusal> {
        let first = first_lane(request.mask);
        let address = request.addresses[first];
        let buffer = match space {
            Space::Shared => self.shared.get_mut(shared_slot(address)).ok_or("is in no shared variable"),
            _ => self.heap.near(address).and_then(|allocation| {
                let is_visible = allocation.device == self.launch.device || allocation.is_on_host();
                is_visible.then_some(&mut allocation.buffer).ok_or("is on another device")
            }),
        };
        let buffer = buffer.map_err(|reason| (first, Problem::Invalid(reason)))?;
        let base = buffer.base;
        if request.strength == Strength::Strong && space != Space::Shared {
            self.has_talked = true;
            self.races.order.talk(request.purpose != Purpose::Write, request.purpose != Purpose::Read);
        }
        let served = in_bounds(request, N, base, buffer.len)?;
        let (bytes, flags) = buffer.parts();
        let offset = |lane: usize| (request.addresses[lane] - base) as usize;
        let purpose = request.purpose;
        let mut changes = 0;
        for_each_lane(served, |lane| {
            let bytes = chunk::<N>(bytes, offset(lane));
            let before = *bytes;
            transfer(lane, bytes);
            changes |= Mask::from(before != *bytes) << lane;
        });
        if !self.allowed.races {
            let visit = Visit {
                first_thread,
                mask: served,
                bytes: N,
                strength: request.strength,
                is_shared: space == Space::Shared,
                changes: (purpose != Purpose::Read).then_some(changes),
            };
            self.races
                .record(base, visit, request.addresses)
                .map_err(|(lane, conflict)| (lane, Problem::Race(conflict)))?;
        }
        let Some(flags) = flags else { return Ok(served) };
        if matches!(purpose, Purpose::Read | Purpose::Update)
            && !self.allowed.uninitialised
            && let Some(lane) = lanes_of(served).find(|&lane| *chunk(flags, offset(lane)) != [1; N])
        {
            return Err((lane, Problem::Uninitialised));
        }
        if purpose != Purpose::Read {
            let is_readable = purpose != Purpose::Reserve;
            for_each_lane(served, |lane| *chunk(flags, offset(lane)) = [is_readable.into(); N]);
        }
        Ok(served)
    }

    fn count(&mut self, request: Request, bytes: usize) {
        if matches!(request.space, Space::Const | Space::Param) || request.purpose == Purpose::Land {
            return;
        }
        let within = |space| match request.space {
            Space::Generic => request.mask & lanes_where(request.addresses, |address| space_of(address) == space),
            stated if stated == space => request.mask,
            _ => 0,
        };
        let [global, shared, local] = [Space::Global, Space::Shared, Space::Local].map(within);
        let traffic = match request.purpose {
            Purpose::Read => &mut self.counts.global_loads,
            Purpose::Update => &mut self.counts.global_atomics,
            _ => &mut self.counts.global_stores,
        };
        if global != 0 {
            traffic.count(request.addresses, global, bytes);
        }
        if shared != 0 {
            self.counts.count_shared(request.addresses, shared, bytes);
        }
        self.counts.local_accesses += u64::from(local != 0);
    }
}

/// The requested lanes that lie within a buffer, which must include the first.
#[inline]
fn in_bounds(request: Request, bytes: usize, base: u64, len: usize) -> Result<Mask, Refusal> {
    let starts = (len + 1).saturating_sub(bytes) as u64;
    let served = request.mask & lanes_where(request.addresses, |address| address.wrapping_sub(base) < starts);
    let first = first_lane(request.mask);
    if served >> first & 1 == 1 { Ok(served) } else { Err((first, Problem::OutOfBounds { base, len })) }
}

#[inline(always)]
fn chunk<const N: usize>(bytes: &mut [u8], offset: usize) -> &mut [u8; N] {
    bytes[offset..].first_chunk_mut().expect("the access is within bounds")
}
