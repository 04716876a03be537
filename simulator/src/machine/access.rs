//! The one way to memory: finds the bytes that each lane names, and checks and counts the access.

use super::races::Conflict;
use super::warp::Warp;
use super::{Fault, Machine, Outcome, describe};
use crate::error::Status;
use crate::lanes::{Lanes, Mask, first_lane, lanes_of, lanes_where};
use crate::memory::address::{LOCAL, PARAMETERS, from_generic, shared_slot, space_of, to_generic};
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

enum Problem {
    Misaligned,
    Invalid(&'static str),
    OutOfBounds { base: u64, len: usize },
    Uninitialised,
    Race(Conflict),
}

/// The lane and what is wrong with its access.
type Refusal = (usize, Problem);

impl Machine<'_> {
    /// Calls `transfer` with each lane and its `N` bytes.
    pub(super) fn access<const N: usize>(
        &mut self,
        warp: &mut Warp,
        request: Request,
        mut transfer: impl FnMut(usize, &mut [u8; N]),
    ) -> Outcome {
        self.check_and_transfer(warp, request, &mut transfer)
            .map_err(|refusal| self.refuse(warp, request, N, refusal))
    }

    fn check_and_transfer<const N: usize>(
        &mut self,
        warp: &mut Warp,
        request: Request,
        transfer: &mut impl FnMut(usize, &mut [u8; N]),
    ) -> Result<(), Refusal> {
        let misaligned =
            request.mask & lanes_where(request.addresses, |address| address % N as u64 != 0);
        if misaligned != 0 {
            return Err((first_lane(misaligned), Problem::Misaligned));
        }
        if request.strength == Strength::Strong && request.purpose != Purpose::Write {
            self.races
                .order
                .strong_read(warp.first_thread, request.mask);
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
            let request = Request {
                mask: remaining,
                ..request
            };
            remaining &= !match space {
                _ if !is_reachable => {
                    return Err((
                        lane,
                        Problem::Invalid("is not in the instruction's address space"),
                    ));
                }
                Space::Local | Space::Param => {
                    self.access_private(warp, space, request, transfer)?
                }
                _ => self.access_buffer(warp.first_thread, space, request, transfer)?,
            };
        }
        if self.counts_traffic {
            self.count(request, N);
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
            _ if request.purpose == Purpose::Read => {
                (to_generic(space, PARAMETERS), self.launch.parameters.len())
            }
            _ => return Err((first_lane(request.mask), Problem::Invalid("is read-only"))),
        };
        let served = in_bounds(request, N, base, len)?;
        for lane in lanes_of(served) {
            let offset = (request.addresses[lane] - base) as usize;
            if space == Space::Local {
                transfer(lane, chunk(&mut warp.local, lane * len + offset));
            } else {
                transfer(
                    lane,
                    &mut std::array::from_fn(|index| self.launch.parameters[offset + index]),
                );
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
            Space::Shared => self
                .shared
                .get_mut(shared_slot(address))
                .ok_or("is in no shared variable"),
            _ => self.heap.near(address).and_then(|allocation| {
                let is_visible = allocation.device == self.launch.device || allocation.is_on_host();
                is_visible
                    .then_some(&mut allocation.buffer)
                    .ok_or("is on another device")
            }),
        };
        let buffer = buffer.map_err(|reason| (first, Problem::Invalid(reason)))?;
        let base = buffer.base;
        let served = in_bounds(request, N, base, buffer.len)?;
        let (bytes, mut flags) = buffer.parts();
        let purpose = request.purpose;
        let must_be_written =
            matches!(purpose, Purpose::Read | Purpose::Update) && !self.allowed.uninitialised;
        let visit = self.races.visit(
            request.strength,
            purpose != Purpose::Read,
            space == Space::Shared,
        );
        for lane in lanes_of(served) {
            let address = request.addresses[lane];
            let offset = (address - base) as usize;
            let bytes = chunk::<N>(bytes, offset);
            let before = *bytes;
            transfer(lane, bytes);
            if !self.allowed.races {
                let changes = before != *bytes;
                self.races
                    .record::<N>(visit, address, first_thread + lane, changes)
                    .map_err(|conflict| (lane, Problem::Race(conflict)))?;
            }
            if let Some(flags) = &mut flags {
                let flags = chunk::<N>(flags, offset);
                if must_be_written && *flags != [1; N] {
                    return Err((lane, Problem::Uninitialised));
                }
                if purpose != Purpose::Read {
                    *flags = [(purpose != Purpose::Reserve).into(); N];
                }
            }
        }
        Ok(served)
    }

    fn count(&mut self, request: Request, bytes: usize) {
        if matches!(request.space, Space::Const | Space::Param) || request.purpose == Purpose::Land
        {
            return;
        }
        let within = |space| match request.space {
            Space::Generic => {
                request.mask & lanes_where(request.addresses, |address| space_of(address) == space)
            }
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

    #[cold]
    fn refuse(
        &self,
        warp: &Warp,
        request: Request,
        bytes: usize,
        (lane, problem): Refusal,
    ) -> Box<Fault> {
        let address = request.addresses[lane];
        let space = space_of(address);
        let (status, reason) = match problem {
            Problem::Misaligned => (Status::MISALIGNED_ADDRESS, "is misaligned".into()),
            Problem::Invalid(reason) => (Status::ILLEGAL_ADDRESS, reason.into()),
            Problem::OutOfBounds { base, len } => {
                let offset = address.wrapping_sub(base) as i64;
                (
                    Status::ILLEGAL_ADDRESS,
                    format!("is out of bounds: offset {offset} in {len} bytes"),
                )
            }
            Problem::Uninitialised => (Status::LAUNCH_FAILED, "is uninitialised".into()),
            Problem::Race(conflict) => (Status::LAUNCH_FAILED, self.describe_conflict(conflict)),
        };
        let verb = match request.purpose {
            Purpose::Read => "read",
            Purpose::Update => "atomic",
            _ => "write",
        };
        let (name, address) = (
            format!("{space:?}").to_lowercase(),
            from_generic(space, address),
        );
        self.fault(
            warp.first_thread + lane,
            status,
            format!("the {bytes}-byte {verb} at {name} address {address:#x} {reason}"),
        )
    }

    fn describe_conflict(&self, conflict: Conflict) -> String {
        let access = if conflict.was_write { "write" } else { "read" };
        let thread = conflict
            .thread
            .map_or("another thread".into(), |thread| self.thread_name(thread));
        let block = conflict
            .block
            .map(|block| format!(" of block {}", describe(block, self.launch.grid)));
        let other = format!("a {access} by {thread}{}", block.unwrap_or_default());
        if conflict.is_non_coherent {
            format!("follows {other}, but a launch must not write what it reads with ld.global.nc")
        } else {
            format!("races with {other}")
        }
    }
}

/// The requested lanes that lie within a buffer, which must include the first.
#[inline]
fn in_bounds(request: Request, bytes: usize, base: u64, len: usize) -> Result<Mask, Refusal> {
    let starts = (len + 1).saturating_sub(bytes) as u64;
    let served = request.mask
        & lanes_where(request.addresses, |address| {
            address.wrapping_sub(base) < starts
        });
    let first = first_lane(request.mask);
    if served >> first & 1 == 1 {
        Ok(served)
    } else {
        Err((first, Problem::OutOfBounds { base, len }))
    }
}

#[inline]
fn chunk<const N: usize>(bytes: &mut [u8], offset: usize) -> &mut [u8; N] {
    bytes[offset..]
        .first_chunk_mut()
        .expect("the access is within bounds")
}
