//! Shuffles, votes and the like: steps at which the lanes of a member mask wait for each other.

use std::array::from_fn;

use super::warp::{Path, Warp};
use super::{Machine, Outcome};
use crate::error::Status;
use crate::lanes::{Lanes, Mask, WARP_SIZE, first_lane, lanes_of, lanes_where, true_lanes, write_masked};
use crate::program::{Action, Collective, Shuffle};

impl Machine<'_> {
    /// Completes the collectives that were waiting for lanes on other paths, or for exits.
    /// Returns whether any lanes can go on.
    pub(super) fn release_collectives(&mut self, warp: &mut Warp) -> Outcome<bool> {
        let mut waiting = std::mem::take(&mut warp.at_collective);
        let mut released = 0;
        for path in &waiting {
            let alike = waiting.iter().filter(|other| self.collective_at(other) == self.collective_at(path));
            let alike = Vec::from_iter(alike.copied());
            if alike[0].mask == path.mask {
                self.line = self.kernel.steps[path.position].line;
                released |= self.try_collective(warp, &alike, false)?;
            }
        }
        waiting.retain_mut(|path| {
            warp.advance(&self.kernel.steps, path.position, path.mask & released);
            path.mask &= !released;
            path.mask != 0
        });
        warp.at_collective = waiting;
        Ok(released != 0)
    }

    fn collective_at(&self, path: &Path) -> Collective {
        match self.kernel.steps[path.position].action {
            Action::Collective(collective) => collective,
            _ => unreachable!("only collectives wait here"),
        }
    }

    /// An operand in each lane, from the step that the lane is at.
    fn gather(&self, warp: &Warp, paths: &[Path], index: usize) -> Lanes {
        let row = |path: &Path| warp.row(self.kernel.steps[path.position].inputs[index]);
        let mut values = *row(&paths[0]);
        for path in &paths[1..] {
            write_masked(&mut values, row(path), path.mask);
        }
        values
    }

    /// Performs one kind of collective for the lanes whose members are all among `paths`, and
    /// returns those lanes. A path that is still running goes on whole or not at all.
    pub(super) fn try_collective(&mut self, warp: &mut Warp, paths: &[Path], is_running: bool) -> Outcome<Mask> {
        let here = paths.iter().fold(0, |lanes, path| lanes | path.mask);
        let members = self.gather(warp, paths, 0);
        let (mut unsorted, mut ready) = (here, 0);
        while unsorted != 0 {
            let mask = members[first_lane(unsorted)] as Mask;
            let group = here & lanes_where(&members, |other| other as Mask == mask);
            if group & !mask != 0 {
                return self.bad_mask(warp, first_lane(group & !mask), mask, "leaves out the thread itself".into());
            }
            if mask & warp.alive == group {
                ready |= group;
            }
            unsorted &= !group;
        }
        if ready == 0 || is_running && ready != here {
            return Ok(0);
        }
        let results = match self.collective_at(&paths[0]) {
            Collective::Sync => {
                self.races.order.warp_barrier(warp.first_thread, ready);
                return Ok(ready);
            }
            Collective::Shuffle(mode) => {
                let operands = [1, 2, 3].map(|index| self.gather(warp, paths, index));
                self.shuffle(warp, mode, &members, &operands, ready)?
            }
            collective => combine(collective, &members, &self.gather(warp, paths, 1), ready),
        };
        for path in paths {
            for (&output, values) in self.kernel.steps[path.position].outputs.iter().zip(&results) {
                warp.write(output, values, path.mask & ready);
            }
        }
        Ok(ready)
    }

    /// Returns each lane's value, and whether its source was in range.
    fn shuffle(
        &mut self,
        warp: &Warp,
        mode: Shuffle,
        members: &Lanes,
        operands: &[Lanes; 3],
        ready: Mask,
    ) -> Outcome<[Lanes; 2]> {
        self.counts.shuffles += 1;
        let [values, distances, bounds] = operands;
        let mut results = [[0; WARP_SIZE]; 2];
        for lane in lanes_of(ready) {
            let source = source_lane(mode, lane, distances[lane], bounds[lane]);
            let from = source.unwrap_or(lane);
            let mask = members[lane] as Mask;
            let exited = mask & warp.present & !warp.alive;
            if !self.allowed.early_exit && exited != 0 {
                return self.bad_mask(warp, lane, mask, format!("names lane {}, which has exited", first_lane(exited)));
            }
            if !self.allowed.early_exit && (mask & ready) >> from & 1 == 0 {
                return self.bad_mask(
                    warp,
                    lane,
                    mask,
                    format!("brings no value from lane {from}, which the shuffle reads"),
                );
            }
            results[0][lane] = values[from];
            results[1][lane] = source.is_some().into();
        }
        Ok(results)
    }

    /// For use when no thread of the block can move.
    pub(super) fn check_no_collective_waits(&mut self, warp: &Warp) -> Outcome {
        let Some(path) = warp.at_collective.first() else {
            return Ok(());
        };
        self.line = self.kernel.steps[path.position].line;
        let lane = first_lane(path.mask);
        let mask = self.gather(warp, &[*path], 0)[lane] as Mask;
        self.bad_mask(warp, lane, mask, "names lanes that never arrive with the same mask".into())
    }

    fn bad_mask<T>(&self, warp: &Warp, lane: usize, mask: Mask, reason: String) -> Outcome<T> {
        Err(self.fault(
            warp.first_thread + lane,
            Status::LAUNCH_FAILED,
            format!("the member mask {mask:#010x} {reason}"),
        ))
    }
}

/// `bounds` packs the mask that splits the warp into segments, and the last lane within one.
#[inline]
fn source_lane(mode: Shuffle, lane: usize, distance: u64, bounds: u64) -> Option<usize> {
    let [lane, distance, clamp, segment] = [lane as u64, distance, bounds, bounds >> 8].map(|field| field as i32 & 31);
    let limit = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => return (lane - distance >= limit).then_some((lane - distance) as usize),
        Shuffle::Down => lane + distance,
        Shuffle::Butterfly => lane ^ distance,
        Shuffle::Index => lane & segment | distance & !segment,
    };
    (source <= limit).then_some(source as usize)
}

/// A vote, match or reduction. The second result is the predicate of `match.all`.
fn combine(collective: Collective, members: &Lanes, values: &Lanes, ready: Mask) -> [Lanes; 2] {
    let ayes = true_lanes(values);
    let result: Lanes = from_fn(|lane| {
        let group = members[lane] as Mask & ready;
        let same = |mask: u64| group & lanes_where(values, |value| (value ^ values[lane]) & mask == 0);
        match collective {
            Collective::All => (group & !ayes == 0).into(),
            Collective::Any => (group & ayes != 0).into(),
            Collective::Uniform => (group & ayes == 0 || group & !ayes == 0).into(),
            Collective::Ballot => (group & ayes).into(),
            Collective::MatchAny(ty) => same(ty.mask()).into(),
            Collective::MatchAll(ty) if same(ty.mask()) == group => group.into(),
            Collective::Reduce(reduction, ty) => {
                let values = lanes_of(group).map(|member| values[member]);
                values.reduce(|a, b| reduction.apply(ty, a, b)).unwrap_or(0)
            }
            _ => 0,
        }
    });
    [result, result.map(|result| (result != 0).into())]
}
