//! One operation of all ranks, and the few steps that every such operation is made of.
//!
//! Code in this module's callers may return an error at any point. [`Session::settle`] carries it to the next roll call,
//! which is where the other ranks will be.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use rustc_hash::{FxBuildHasher, FxHasher};

use super::link::{Answer, Message};
use super::{Ranked, wire};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::graph::node::{Component, Kind, Node};
use crate::ground::bytes::read_element;
use crate::ground::shape::checked_shape;
use crate::runner::{self, Destination};
use crate::{Device, Error, Result, planner};

/// A host holds this much of an array at a time, where it goes through all of one.
pub(super) const PIECE_BYTES: usize = 4 << 20;

pub(super) struct Session<'a> {
    pub(super) ranked: &'a Ranked,
    pub cluster: &'a Device,
    pub rank: usize,
    pub ranks: usize,
    /// How many calls the ranks have finished before this one.
    pub call: u64,
    /// What the ranks are doing, in words and as a number.
    purpose: (&'a str, u64),
    /// Whether all ranks know of the error that is being returned.
    is_error_shared: Cell<bool>,
    /// Whether all ranks were at the same step in the last roll call.
    was_unanimous: Cell<bool>,
    /// In a rehearsal nothing is allocated, computed or sent, and each step is only written down here.
    notes: Option<RefCell<Vec<String>>>,
}

/// A dense array on the host or on the local device, and the rank that it goes to or comes from.
pub(super) type Parcel = (usize, Layout);

pub(super) fn hashed(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub(super) fn array(layout: &Layout) -> Component {
    Component::of(Node::array(layout))
}

pub(super) fn sliced(layout: &Layout, axis: usize, range: Range<usize>) -> Result<Layout> {
    layout.rearranged(|view| view.slice_axis(axis, range))
}

pub(super) fn bytes_of(layout: &Layout) -> usize {
    layout.count() * layout.storage.ty.size()
}

impl<'a> Session<'a> {
    /// With no `call` it is a rehearsal.
    pub(super) fn new(ranked: &'a Ranked, cluster: &'a Device, purpose: (&'a str, u64), call: Option<u64>) -> Self {
        let (rank, ranks, notes) = (ranked.link.rank, ranked.link.ranks, call.is_none().then(RefCell::default));
        let (call, (is_error_shared, was_unanimous)) = (call.unwrap_or(0), Default::default());
        Self { ranked, cluster, rank, ranks, call, purpose, is_error_shared, was_unanimous, notes }
    }

    pub fn local(&self) -> &'a Device {
        self.cluster.local()
    }

    pub(super) fn is_rehearsal(&self) -> bool {
        self.notes.is_some()
    }

    pub(super) fn note(&self, text: impl FnOnce() -> String) {
        if let Some(notes) = &self.notes {
            notes.borrow_mut().push(text());
        }
    }

    pub(super) fn into_notes(self) -> Vec<String> {
        self.notes.map(RefCell::into_inner).unwrap_or_default()
    }

    /// Passes if all ranks are at this step and none has failed. It gives the greatest of their numbers.
    fn roll_call(&self, step: impl Hash, failure: Option<&Error>, number: u64) -> Result<u64> {
        if self.is_rehearsal() {
            return failure.cloned().map_or(Ok(number), Err);
        }
        let (link, mut answer) = (&self.ranked.link, Answer::at(hashed((self.purpose.1, step))));
        (answer.has_failed, answer.number) = (failure.is_some().into(), number);
        let heard = link.roll_call(answer).inspect(|heard| self.was_unanimous.set(heard.is_unanimous()));
        let outcome = heard.and_then(|heard| match (heard.has_failed, heard.is_unanimous()) {
            (0, true) => Ok(heard.number),
            (0, false) => Err(disagreement(link.share(self.purpose.0.as_bytes()))),
            _ => {
                let own = failure.map(|error| wire::encode(error, &format!("rank {}", self.rank))).unwrap_or_default();
                let errors = link.share(&own).into_iter().filter(|bytes| !bytes.is_empty()).map(wire::decode);
                Err(errors.min_by_key(wire::precedence).expect("a rank has failed"))
            }
        });
        outcome.inspect_err(|_| self.is_error_shared.set(true))
    }

    /// Fails unless all ranks have the same value.
    pub fn agree_on(&self, value: impl Hash) -> Result<()> {
        self.roll_call(value, None, 0).map(drop)
    }

    pub(super) fn greatest(&self, number: u64) -> Result<u64> {
        self.roll_call("greatest", None, number)
    }

    /// Gives the same error on all ranks, if any has one.
    pub fn settle<T>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(error) if self.is_error_shared.get() => Err(error),
            outcome => self.roll_call("settle", outcome.as_ref().err(), 0).and(outcome),
        }
    }

    /// Gives `None` on all ranks if any has met a fault, so that they can do the work again in a way that tells more.
    pub(super) fn unless_faulty<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match self.settle(outcome) {
            Err(Error::Fault(_)) => {
                self.recover();
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Whether the error that is being returned came from a roll call.
    pub(super) fn has_shared_error(&self) -> bool {
        self.is_error_shared.get()
    }

    pub(super) fn was_unanimous(&self) -> bool {
        self.was_unanimous.get()
    }

    /// Call this on all ranks, to go on after an error that they have all been given.
    pub(super) fn recover(&self) {
        self.is_error_shared.set(false);
    }

    /// Something must write the elements before they are read.
    pub fn allocate(&self, device: &Device, ty: &Type, shape: &[usize]) -> Result<Layout> {
        let (shape, count): (Shape, _) = (checked_shape(shape)?, shape.iter().product());
        let storage = match self.is_rehearsal() {
            // SAFETY: a rehearsal touches no element.
            true => unsafe { Storage::foreign_of_type(device, ty.clone(), 0, count, None) },
            false => Storage::uninitialised(device, ty.clone(), count)?.into(),
        };
        Ok(Layout::dense(storage, shape))
    }

    /// Runs a graph of one device, and waits for it if it can fail. Each target has its root's type and shape. The graph
    /// reads a target only at the position that it writes.
    pub(super) fn compute(&self, roots: &[Component], targets: &[Layout]) -> Result<()> {
        if let Some(notes) = &self.notes {
            let is_work = roots.iter().any(|root| !root.node.is_leaf() && root.node.device.is_some());
            notes.borrow_mut().extend(is_work.then(|| planner::explain(roots)).transpose()?);
            return Ok(());
        }
        let mut targets = targets.to_vec();
        runner::run_into(roots, &mut Vec::from_iter(targets.iter_mut().map(Destination::whole)))?;
        wait_if_pending(&targets)
    }

    /// The same, into new arrays.
    pub(super) fn computed(&self, device: &Device, roots: &[Component]) -> Result<Vec<Layout>> {
        let targets: Vec<_> =
            roots.iter().map(|root| self.allocate(device, root.ty(), root.shape())).collect::<Result<_>>()?;
        self.compute(roots, &targets).map(|()| targets)
    }

    /// A dense array on the local device with a component's values. It is a new one unless the component is that already.
    pub(super) fn stored(&self, component: &Component) -> Result<Layout> {
        match &component.node.kind {
            Kind::Array(layout) => self.on(self.local(), layout),
            _ => Ok(self.computed(self.local(), std::slice::from_ref(component))?.remove(0)),
        }
    }

    pub(super) fn copy(&self, from: &Layout, to: &Layout) -> Result<()> {
        if from.count() == 0 { Ok(()) } else { self.compute(&[array(from)], std::slice::from_ref(to)) }
    }

    /// A dense array on a device of this process. It is a copy unless the array is that already.
    pub fn on(&self, device: &Device, layout: &Layout) -> Result<Layout> {
        match () {
            () if layout.storage.device == *device && layout.is_dense() => Ok(layout.clone()),
            () if self.is_rehearsal() => self.allocate(device, &layout.storage.ty, &layout.shape),
            () => runner::copied_to(layout, device),
        }
    }

    /// A number that is the same for two dense arrays only if their elements are. Padding does not count.
    pub(super) fn digest(&self, layout: &Layout) -> Result<u64> {
        let (ty, count, mut hasher) = (&layout.storage.ty, layout.count(), FxHasher::default());
        let is_packed = !ty.holds_enum() && ty.scalars().iter().map(|one| one.size()).sum::<usize>() == ty.size();
        let (flat, most) = (layout.rearranged(|view| view.reshape(&[count]))?, PIECE_BYTES / ty.size().max(1));
        for start in (0..count).step_by(most) {
            let piece = self.on(&Device::CPU, &sliced(&flat, 0, start..count.min(start + most))?)?;
            let (first, mut bits) = (piece.address() as *const u8, Vec::new());
            // SAFETY: the piece is dense and on the host, and no padding is read.
            unsafe {
                match is_packed {
                    true => hasher.write(std::slice::from_raw_parts(first, bytes_of(&piece))),
                    false => (0..piece.count()).for_each(|at| read_element(ty, first.add(at * ty.size()), &mut bits)),
                }
            }
            bits.hash(&mut hasher);
        }
        Ok(hasher.finish())
    }

    /// Where MPI reads and writes the messages of an array on this device.
    fn mailbox<'d>(&self, device: &'d Device) -> &'d Device {
        static CPU: Device = Device::CPU;
        if self.ranked.options.is_cuda_aware { device } else { &CPU }
    }

    /// Sends some arrays, receives others on a device, and calls `meanwhile` while they are under way. Each receipt is a
    /// rank, a type and a shape. All ranks must call this, with lists that match.
    pub(super) fn exchange<T>(
        &self,
        sends: &[Parcel],
        (device, receipts): (&Device, &[(usize, Type, Shape)]),
        meanwhile: impl FnOnce() -> T,
    ) -> Result<(Vec<Layout>, T)> {
        let stage = |(rank, layout): &Parcel| Ok((*rank, self.on(self.mailbox(&layout.storage.device), layout)?));
        let room =
            |(rank, ty, shape): &(usize, Type, Shape)| Ok((*rank, self.allocate(self.mailbox(device), ty, shape)?));
        let sends: Vec<Parcel> = sends.iter().map(stage).collect::<Result<_>>()?;
        let rooms: Vec<Parcel> = receipts.iter().map(room).collect::<Result<_>>()?;
        let outcome = self.deliver(&sends, &rooms, meanwhile)?;
        Ok((rooms.iter().map(|(_, room)| self.on(device, room)).collect::<Result<_>>()?, outcome))
    }

    /// The same, between dense arrays that MPI can reach as they are.
    pub(super) fn deliver<T>(&self, sends: &[Parcel], rooms: &[Parcel], meanwhile: impl FnOnce() -> T) -> Result<T> {
        let messages = |parcels: &[Parcel]| {
            let message =
                |(rank, layout): &Parcel| Message { rank: *rank, address: layout.address(), bytes: bytes_of(layout) };
            Vec::from_iter(parcels.iter().map(message))
        };
        assert!(sends.iter().chain(rooms).all(|(_, layout)| layout.is_dense()));
        if self.is_rehearsal() {
            for (verb, parcels) in [("sends", sends), ("receives", rooms)] {
                for Message { rank, bytes, .. } in messages(parcels).into_iter().filter(|message| message.bytes > 0) {
                    let way = if verb == "sends" { "to" } else { "from" };
                    self.note(|| format!("message: {verb} {bytes} bytes {way} rank {rank}"));
                }
            }
            return Ok(meanwhile());
        }
        // MPI knows nothing of a card's stream.
        if sends.iter().chain(rooms).any(|(_, layout)| !layout.storage.device.is_host()) {
            self.local().synchronize()?;
        }
        self.agree_on("exchange")?;
        // SAFETY: the ranks are at the same step of the same work, from which each has made its lists.
        Ok(unsafe { self.ranked.link.exchange(&messages(sends), &messages(rooms), meanwhile) })
    }

    /// Every rank's elements, one rank after another, in an array of one axis on the host.
    pub(super) fn gathered(&self, own: &Layout, counts: &[usize]) -> Result<Layout> {
        let all = self.allocate(&Device::CPU, &own.storage.ty, &[counts.iter().sum()])?;
        // SAFETY: it was just made with room for them.
        unsafe { self.gather_to(own, counts, all.address()) }.map(|()| all)
    }

    /// # Safety
    /// The host has room for all the elements at this address.
    pub(super) unsafe fn gather_to(&self, own: &Layout, counts: &[usize], to: u64) -> Result<()> {
        assert_eq!(own.count(), counts[self.rank]);
        let bytes = Vec::from_iter(counts.iter().map(|count| count * own.storage.ty.size()));
        if self.is_rehearsal() {
            let (own, all) = (bytes[self.rank], bytes.iter().sum::<usize>());
            self.note(|| format!("message: sends {own} bytes to all ranks, of {all} that each receives"));
            return Ok(());
        }
        let own = self.on(&Device::CPU, own)?;
        self.agree_on(&bytes)?;
        // SAFETY: the ranks have the same counts, and the caller promised the room.
        unsafe { self.ranked.link.gather(own.address(), &bytes, to) };
        Ok(())
    }

    /// Gives each rank its own entry of every rank's list.
    pub(super) fn dealt(&self, numbers: &[usize]) -> Result<Vec<usize>> {
        self.agree_on("deal").map(|()| self.ranked.link.deal(numbers))
    }

    /// Every rank's bytes.
    pub fn shared(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.agree_on("share").map(|()| self.ranked.link.share(own))
    }
}

pub(super) fn wait_if_pending(layouts: &[Layout]) -> Result<()> {
    match layouts.iter().all(|layout| matches!(layout.status, Status::Good)) {
        true => Ok(()),
        false => Layout::wait_for(&Vec::from_iter(layouts)),
    }
}

fn disagreement(purposes: Vec<Vec<u8>>) -> Error {
    let purposes = Vec::from_iter(purposes.iter().map(|purpose| String::from_utf8_lossy(purpose)));
    let reason = match purposes.iter().position(|purpose| *purpose != purposes[0]) {
        Some(other) => format!("rank 0 {}, and rank {other} {}", purposes[0], purposes[other]),
        None => format!("each {}, but with other plain values, shapes, arrays or steps on the way", purposes[0]),
    };
    Error::Cluster { reason: format!("the ranks disagree: {reason}") }
}
