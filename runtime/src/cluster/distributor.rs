//! The operations that all ranks do together.

use std::any::Any;
use std::hash::Hasher;
use std::slice::from_ref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHasher;

use super::Ranked;
use super::holdings::Holdings;
use super::localise::Localiser;
use super::nodes::{fingerprint, hash_layout, in_order};
use super::resolve::{Resolver, layout_of};
use super::session::{Session, hashed};
use super::spread::{Cuts, Spread, is_split, view_in};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::ground::shape::checked_shape;
use crate::planner::require_closed;
use crate::runner::{Distributor, Layouts, Spreading, distributor};
use crate::{Device, Error, Result, Statistics};

/// Does work that every rank does, and gives all of them the same error if any fails. `purpose` says what that is, after
/// the words "rank 0". The ranks must agree on it, and on the `details`.
pub(super) fn together<T>(
    device: &Device,
    purpose: &str,
    details: u64,
    work: impl FnOnce(&Session) -> Result<T>,
) -> Result<T> {
    let ranked = ranked(device);
    let (mut calls, details) = (ranked.link.turn(), hashed((ranked.number.load(Relaxed), purpose, details)));
    let session = Session::new(ranked, device, (purpose, details), Some(*calls));
    session.settle(work(&session)).inspect(|_| *calls += 1)
}

fn ranked(device: &Device) -> &Ranked {
    distributor(device).and_then(|own| (own as &dyn Any).downcast_ref()).expect("it is a cluster")
}

/// The same, for work that gives the user new arrays. Each gets a name that is the same on all ranks.
fn making<T: AsRef<[Layout]>>(
    device: &Device,
    purpose: &str,
    details: u64,
    work: impl FnOnce(&Session) -> Result<T>,
) -> Result<T> {
    together(device, purpose, details, |session| {
        let name =
            |(place, array): (usize, &Layout)| Spread::of(array).name.store(hashed((session.call, place)), Relaxed);
        work(session).inspect(|arrays| arrays.as_ref().iter().enumerate().for_each(name))
    })
}

fn making_one(
    device: &Device,
    purpose: &str,
    details: u64,
    work: impl FnOnce(&Session) -> Result<Layout>,
) -> Result<Layout> {
    making(device, purpose, details, |session| Ok([work(session)?])).map(|[array]| array)
}

fn computes(roots: &[Component]) -> String {
    format!("computes `{}` of shape {:?}", roots[0].node.name(), roots[0].shape())
}

pub(super) fn details(roots: &[Component], layouts: &[Layout]) -> u64 {
    let mut hasher = FxHasher::with_seed(fingerprint(roots) as usize);
    layouts.iter().for_each(|layout| hash_layout(layout, &mut hasher));
    hasher.finish()
}

/// New arrays for the roots.
fn results(session: &Session, roots: &[Component], spreading: Option<Spreading>) -> Result<Layouts> {
    require_closed(roots)?;
    let mut resolver = Resolver::new(session);
    let resolved = resolver.resolve(roots)?;
    // An array that has just been computed, and that nothing else has, is a result as it stands.
    let is_new = |root: &Component| {
        layout_of(root).is_some_and(|layout| {
            let is_all = layout.is_dense() && layout.count() * layout.storage.ty.size() == layout.storage.bytes;
            is_all
                && (Arc::strong_count(&root.node), Arc::strong_count(&layout.storage)) == (1, 1)
                && spreading.is_none()
        })
    };
    let new = Vec::from_iter(resolved.iter().map(is_new));
    let rest = Vec::from_iter(resolved.iter().zip(&new).filter(|(_, is_new)| !**is_new).map(|(root, _)| root.clone()));
    let mut stored = match (spreading, rest.first().and_then(|root| resolver.even(root))) {
        (Some(Spreading::Split), Some(split)) => {
            let copy = session.allocate_split(rest[0].ty(), rest[0].shape(), &split)?;
            resolver.write(&rest, from_ref(&copy)).map(|()| vec![copy])
        }
        (Some(Spreading::Replicated), _) => {
            resolver.store(&rest)?.iter().map(|stored| session.replicate(stored)).collect()
        }
        _ => resolver.store(&rest),
    }?
    .into_iter();
    let result = |(root, is_new): (&Component, bool)| match layout_of(root).filter(|_| is_new) {
        Some(layout) => session.dense(layout),
        None => Ok(stored.next().expect("one for each")),
    };
    resolved.iter().zip(new).map(result).collect()
}

impl Distributor for Ranked {
    fn run(&self, device: &Device, roots: &[Component], spreading: Option<Spreading>) -> Result<Layouts> {
        let details = hashed((fingerprint(roots), spreading.map(|spreading| spreading as u8)));
        making(device, &computes(roots), details, |session| results(session, roots, spreading))
    }

    fn run_into(&self, device: &Device, roots: &[Component], targets: &[Layout]) -> Result<()> {
        together(device, &computes(roots), details(roots, targets), |session| {
            require_closed(roots)?;
            let (mut resolver, node) = (Resolver::new(session), &roots[0].node);
            let is_whole_state = roots.len() == node.components.len()
                && roots.iter().enumerate().all(|(index, root)| (root.node.id, root.index) == (node.id, index));
            resolver.destinations = is_whole_state.then(|| (node.id, targets.to_vec()));
            let is_left = |(root, target): &(Component, Layout)| {
                !layout_of(root).is_some_and(|own| {
                    Arc::ptr_eq(&own.storage, &target.storage) && own.arrangement() == target.arrangement()
                })
            };
            let (roots, targets): (Vec<_>, Vec<_>) =
                resolver.resolve(roots)?.into_iter().zip(targets.iter().cloned()).filter(is_left).unzip();
            resolver.write(&roots, &targets)
        })
    }

    fn scatter_into(&self, device: &Device, node: &Node, targets: &[Layout], spoils: &mut bool) -> Result<()> {
        let Kind::Scatter { updates, .. } = &node.kind else { unreachable!("only a scatter is given") };
        let purpose = format!("scatters {:?} updates onto shape {:?}", node.inputs[0].shape(), targets[0].shape);
        together(device, &purpose, details(&node.inputs, targets), |session| {
            require_closed(&node.inputs)?;
            let mut resolver = Resolver::new(session);
            let inputs = resolver.resolve(&node.inputs)?;
            resolver.scatter_into(updates, &inputs, targets, spoils)
        })
    }

    fn replicated(&self, device: &Device, local: Result<Layout>) -> Result<Layout> {
        let purpose = local
            .as_ref()
            .map_or(String::new(), |local| format!("makes an array of {}{:?}", local.storage.ty, local.shape));
        making_one(device, &purpose, 0, |session| {
            let local = local?;
            let digest = if session.ranks > 1 { session.digest(&local)? } else { 0 };
            if session.greatest(digest)? != !session.greatest(!digest)? {
                let remedy = "use `array_from_part` for rows that only one rank has";
                let reason = format!("the ranks disagree: each {purpose}, but with other elements; {remedy}");
                return Err(Error::Cluster { reason });
            }
            Spread::replicated(device, &local)
        })
    }

    fn joined(&self, device: &Device, part: Result<Layout>) -> Result<Layout> {
        let purpose = part.as_ref().map_or(String::new(), |part| {
            format!("gives a part of {}, whose rows have shape {:?}", part.storage.ty, &part.shape[1..])
        });
        making_one(device, &purpose, 0, |session| {
            let part = part.and_then(|part| Layout::wait_for(&[&part]).map(|()| part))?;
            let rows = Cuts::of_counts(session.dealt(&vec![part.shape[0]; session.ranks])?);
            checked_shape(&[&[rows.length()], &part.shape[1..]].concat())?;
            Spread::split(device, &part, &rows)
        })
    }

    fn zeros(&self, device: &Device, ty: Type, shape: Shape) -> Result<Layout> {
        making_one(device, &format!("makes zeros of {ty}{shape:?}"), 0, |session| {
            let (rows, mut own) = (shape.first().map(|rows| Cuts::even(*rows, session.ranks)), shape.clone());
            rows.iter().for_each(|rows| own[0] = rows.share(session.rank).len());
            let part = Layout::dense(Storage::zeroed(session.local(), ty.clone(), own.iter().product())?, own);
            rows.map_or_else(|| Spread::replicated(device, &part), |rows| Spread::split(device, &part, &rows))
        })
    }

    fn reshaped(&self, view: &Layout) -> Result<Layout> {
        let purpose = format!("reshapes an array to {:?}", view.shape);
        let reshaped =
            making_one(&view.storage.device, &purpose, details(&[], from_ref(view)), |session| session.dense(view))?;
        Ok(Layout { status: view.status.clone(), ..reshaped })
    }

    fn is_split(&self, array: &Layout) -> bool {
        Spread::of(array).cuts.is_some()
    }

    fn part(&self, whole: &Layout) -> (usize, Layout) {
        let (spread, mut own) = (Spread::of(whole), whole.clone());
        let (held, mut first) = (spread.held_by(self.link.rank), 0);
        if is_split(whole) {
            (first, own.shape[0], own.offset) = (held.start / spread.row, held.len() / spread.row, held.start as isize);
        }
        (first, Layout { status: whole.status.clone(), ..view_in(&spread.part, held.start, &own) })
    }

    unsafe fn read(&self, layout: &Layout, to: Result<*mut u8>) -> Result<()> {
        together(
            &layout.storage.device,
            &format!("reads an array of shape {:?}", layout.shape),
            details(&[], from_ref(layout)),
            |session| {
                Status::all_good([&layout.status])?;
                // SAFETY: the caller's promise.
                unsafe { session.read(layout, to?) }
            },
        )
    }

    fn gathered(&self, device: &Device, roots: &[Component]) -> Result<Components> {
        together(device, &format!("gathers all that it {}", computes(roots)), fingerprint(roots), |session| {
            require_closed(roots)?;
            let (resolver, nothing) = (Resolver::new(session), Holdings::default());
            let gather =
                |layout: &Layout| Some(Status::all_good([&layout.status]).and_then(|()| session.whole(layout)));
            let mut localiser = Localiser::new(&resolver, &nothing, 0..0);
            localiser.stand_in = &gather;
            for node in in_order(roots, |_| true) {
                localiser.get(&Component::of(node), None)?;
            }
            roots.iter().map(|root| localiser.get(root, None)).collect()
        })
    }

    fn explain(&self, device: &Device, roots: &[Component]) -> Result<String> {
        let session = Session::new(self, device, ("", 0), None);
        results(&session, roots, None)?;
        let notes = session.into_notes();
        Ok([format!("On {device}:")].iter().chain(&notes).map(|note| format!("{}\n", note.trim_end())).collect())
    }

    fn synchronize(&self, device: &Device, time: Duration) -> Result<Duration> {
        together(device, "waits for all ranks", 0, |session| {
            session.local().synchronize()?;
            session.greatest(time.as_nanos() as u64).map(Duration::from_nanos)
        })
    }

    fn meet(&self, device: &Device, purpose: &str, mut failure: Option<Error>) -> Result<()> {
        loop {
            let mut calls = self.link.turn();
            // The purpose is not compared, or ranks at two such places would wait for each other for ever.
            let session = Session::new(self, device, (purpose, 0), Some(*calls));
            match session.settle(failure.clone().map_or(Ok(()), Err)) {
                // The others have just been given an error in some call within that code, and will come here next.
                Err(error) if !session.was_unanimous() && !self.link.has_ended() => failure = Some(error),
                outcome => return outcome.inspect(|()| *calls += 1),
            }
        }
    }

    fn statistics(&self, device: &Device) -> Statistics {
        let (messages, message_bytes) = (self.link.messages.load(Relaxed), self.link.bytes.load(Relaxed));
        Statistics { messages, message_bytes, ..device.local().statistics() }
    }
}
