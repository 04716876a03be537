//! Why an access is refused, and the words for it.

use super::access::{Purpose, Request};
use super::races::{Conflict, Earlier};
use super::warp::Warp;
use super::{Fault, Machine, describe};
use crate::error::Status;
use crate::memory::address::{from_generic, space_of};

pub enum Problem {
    Misaligned,
    Invalid(&'static str),
    OutOfBounds { base: u64, len: usize },
    Uninitialised,
    Race(Conflict),
}

/// The lane and what is wrong with its access.
pub type Refusal = (usize, Problem);

impl Machine<'_> {
    #[cold]
    pub(super) fn refuse(&self, warp: &Warp, request: Request, bytes: usize, (lane, problem): Refusal) -> Box<Fault> {
        let address = request.addresses[lane];
        let space = space_of(address);
        let (status, reason) = match problem {
            Problem::Misaligned => (Status::MISALIGNED_ADDRESS, "is misaligned".into()),
            Problem::Invalid(reason) => (Status::ILLEGAL_ADDRESS, reason.into()),
            Problem::OutOfBounds { base, len } => {
                let offset = address.wrapping_sub(base) as i64;
                (Status::ILLEGAL_ADDRESS, format!("is out of bounds: offset {offset} in {len} bytes"))
            }
            Problem::Uninitialised => (
                Status::LAUNCH_FAILED,
                "is uninitialised: a write, or the barrier or wait after one, is missing".into(),
            ),
            Problem::Race(conflict) => (Status::LAUNCH_FAILED, self.describe_conflict(conflict)),
        };
        let verb = match request.purpose {
            Purpose::Read => "read",
            Purpose::Update => "atomic",
            _ => "write",
        };
        let (name, address) = (format!("{space:?}").to_lowercase(), from_generic(space, address));
        self.fault(
            warp.first_thread + lane,
            status,
            format!("the {bytes}-byte {verb} at {name} address {address:#x} {reason}"),
        )
    }

    fn describe_conflict(&self, conflict: Conflict) -> String {
        let access = if conflict.with == Earlier::Write { "write" } else { "read" };
        let thread = conflict.thread.map_or("another thread".into(), |thread| self.thread_name(thread));
        let block = conflict.block.map(|block| format!(" of block {}", describe(block, self.launch.grid)));
        let other = format!("a {access} by {thread}{}", block.unwrap_or_default());
        if conflict.is_non_coherent {
            format!("follows {other}, but a launch must not write what it reads with ld.global.nc")
        } else {
            format!("races with {other}")
        }
    }
}
