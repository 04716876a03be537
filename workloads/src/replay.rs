//! Draws a batch from a replay buffer. The storage stays on the device, and all five fields come in one launch.

use anyhow::Result;
use kernelsmith::prelude::*;

use crate::options::Size;
use crate::random;
use crate::workload::{Workload, expect_equal};

#[gather]
fn sample(
    index: i64,
    obs: View<u8, 4>,
    action: View<f32, 2>,
    reward: View<f32, 1>,
    next_obs: View<u8, 4>,
    done: View<bool, 1>,
) -> (View<u8, 3>, View<f32, 1>, f32, View<u8, 3>, bool) {
    // A negative index becomes a huge one, and is reported as what it was.
    let row = [index as usize];
    (obs.at(row), action.at(row), reward[row], next_obs.at(row), done[row])
}

/// obs, action, reward, next_obs and done.
pub type Transitions = (Array<u8>, Array<f32>, Array<f32>, Array<u8>, Array<bool>);

pub fn batch<'a>(storage: &'a Transitions, indices: ArrayView<'a, i64>) -> Expr<'a, (u8, f32, f32, u8, bool)> {
    let (obs, action, reward, next_obs, done) = storage;
    sample::on(indices, obs, action, reward, next_obs, done)
}

pub struct Replay {
    storage: Transitions,
    /// A row of indices for each run in turn, so that none finds its frames in a cache.
    draws: Array<i64>,
    draw: usize,
    batch: Transitions,
}

impl Replay {
    pub fn random(device: &Device, size: Size) -> Result<Self> {
        let rows = size.pick(20, 20_000);
        let frames = |seed| random::array(device, &[rows, 4, 84, 84], |position| random::byte::on(position, seed));
        let done = random::array(device, &[rows], |position| random::rarely::on(position, 5, 100))?;
        let (action, reward) = (random::uniform(device, &[rows, 6], 2)?, random::uniform(device, &[rows], 3)?);
        let storage = (frames(1)?, action, reward, frames(4)?, done);
        let draws =
            random::array(device, &[200, size.pick(8, 1024)], |position| random::below::on(position, 6, rows as u32))?;
        let batch = batch(&storage, draws.index_axis(0, 0)?).run()?;
        Ok(Self { storage, draws, draw: 0, batch })
    }
}

impl Workload for Replay {
    fn run(&mut self) -> Result<()> {
        self.draw = (self.draw + 1) % self.draws.shape()[0];
        Ok(batch(&self.storage, self.draws.index_axis(0, self.draw)?).run_into(&mut self.batch)?)
    }

    fn check(&mut self) -> Result<()> {
        let (found, expected) = (&self.batch, batch(&self.storage, self.draws.index_axis(0, self.draw)?).reference()?);
        expect_equal(found.0.view(), &expected.0)?;
        expect_equal(found.1.view(), &expected.1)?;
        expect_equal(found.2.view(), &expected.2)?;
        expect_equal(found.3.view(), &expected.3)?;
        expect_equal(found.4.view(), &expected.4)
    }

    fn work(&self) -> (usize, &'static str) {
        let (obs, action, reward, next_obs, done) = &self.batch;
        (2 * (obs.len() + 4 * action.len() + 4 * reward.len() + next_obs.len() + done.len()), "GB")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(batch(&self.storage, self.draws.index_axis(0, 0)?).cuda_source()?)
    }
}
