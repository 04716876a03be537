//! Finds the runs of passes that work row by row, such as the four of a softmax.

use std::borrow::Borrow;

use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::geometry::{Shape, is_dense};
use rustc_hash::FxHashMap;

use super::draft::{DraftLoop, Scope};
use crate::cpu::{LONGEST_ROW, band_height, folded_band_height};
use crate::ground::host_memory::CACHE_LINE;
use crate::program::{Buffer, BufferId, Chain, Command, Feed, Pass, Place};

/// Each pass is compared with those before it in its chain, so this keeps planning linear.
const MAX_PASSES: usize = 16;

/// How many times each buffer is read, or given as a result, in a whole draft.
pub struct Readers(FxHashMap<BufferId, usize>);

impl Readers {
    pub fn of(top_level: &Scope, loops: &[DraftLoop]) -> Self {
        let scopes = || loops.iter().flat_map(DraftLoop::scopes).chain([top_level]);
        let passes = scopes().flat_map(|scope| &scope.commands).filter_map(Command::pass);
        let places = passes
            .flat_map(|pass| pass.feeds.iter().map(|feed| feed.place))
            .chain(loops.iter().flat_map(|looped| looped.initial.iter().copied()))
            .chain(scopes().flat_map(|scope| scope.results.iter().copied().map(Place::Buffer)));
        let mut counts = FxHashMap::default();
        for place in places {
            if let Place::Buffer(buffer) = place {
                *counts.entry(buffer).or_default() += 1;
            }
        }
        Self(counts)
    }

    pub fn count(&self, buffer: BufferId) -> usize {
        self.0.get(&buffer).copied().unwrap_or(0)
    }

    pub fn are_all_in<'p>(&self, buffer: BufferId, passes: impl Iterator<Item = &'p Pass>) -> bool {
        let inside = passes.flat_map(|pass| &pass.feeds).filter(|feed| feed.place == Place::Buffer(buffer));
        inside.count() == self.count(buffer)
    }
}

/// Offers each chain among the commands to `adopt`, which gives the command to put in its place or gives it back.
/// A chain grows only while `fits` accepts its passes, with the number of axes that they share.
pub fn replace_chains(
    commands: Vec<Command>,
    (buffers, readers): (&[Buffer], &Readers),
    fits: impl Fn(&[&Pass], usize) -> bool,
    adopt: impl Fn(Chain) -> Result<Command, Box<Chain>>,
) -> Vec<Command> {
    let (mut all, mut passes, mut shared) = (Vec::new(), Vec::<Pass>::new(), 0);
    let close = |passes: Vec<Pass>, shared: usize, all: &mut Vec<Command>| {
        let is_worthwhile = passes.len() > 1 && passes.iter().any(|pass| pass.fusion.pattern != Pattern::Map);
        let adopted = if is_worthwhile {
            adopt(chained(passes, shared, readers)).map_err(|chain| chain.passes)
        } else {
            Err(passes)
        };
        match adopted {
            Ok(command) => all.push(command),
            Err(passes) => all.extend(passes.into_iter().map(|pass| Command::Launch(Box::new(pass)))),
        }
    };
    for command in commands {
        match command {
            Command::Launch(pass) if separable_axes(&pass) > 0 => {
                let joined = shared_axes(&passes, shared.min(separable_axes(&pass)), &pass, buffers)
                    .filter(|axes| fits(&Vec::from_iter(passes.iter().chain([&*pass])), *axes));
                if joined.is_none() {
                    close(std::mem::take(&mut passes), shared, &mut all);
                }
                shared = joined.unwrap_or_else(|| separable_axes(&pass));
                passes.push(*pass);
            }
            other => {
                close(std::mem::take(&mut passes), shared, &mut all);
                all.push(other);
            }
        }
    }
    close(passes, shared, &mut all);
    all
}

/// Whether the CPU can take these passes in bands. A row of each must be short enough to stay in its cache.
pub fn suits_bands(passes: &[&Pass], axes: usize) -> bool {
    passes.iter().all(|pass| own_axes(pass) >= axes && count(&pass.domain[axes..]) <= LONGEST_ROW)
}

/// Adopts a chain for the CPU, if its arrays are too large for the cache and its rows are not.
pub fn in_bands(mut chain: Chain, buffers: &[Buffer]) -> Result<Command, Box<Chain>> {
    let (rows, last) = (chain.row_count(), chain.rows.len() - 1);
    let arrays = || {
        let inputs = chain.passes.iter().flat_map(|pass| pass.fusion.inputs.iter().zip(&pass.feeds));
        inputs.filter(|(input, _)| matches!(input, Input::Array(_))).map(|(input, feed)| (input.element().size(), feed))
    };
    let read = arrays().map(|(size, feed)| size.saturating_mul(count(&feed.shape))).max().unwrap_or(0);
    let written = chain.passes.iter().flat_map(|pass| &pass.outputs).map(|buffer| buffers[*buffer].bytes());
    let row_bytes = written.fold(read, usize::saturating_add).div_ceil(rows);
    // A thin band of a transposed array would use only a part of each cache line that it reads.
    let wastes_lines = |band: usize| {
        arrays().any(|(size, feed)| {
            let step = feed.strides[last].unsigned_abs();
            (1..CACHE_LINE).contains(&(step * size * band))
                && feed.strides[last..].iter().any(|stride| stride.unsigned_abs() > step)
        })
    };
    let Some(band) = band_height(rows, row_bytes).filter(|band| !wastes_lines(*band)) else {
        return Err(Box::new(chain));
    };
    chain.band = band;
    Ok(Command::Chain(Box::new(chain)))
}

/// For the CPU, joins each reduction down the columns of a large table to the passes before it that read the same rows.
/// The table is then read from memory once, as in `(A x) A`.
pub fn with_folded_chains(commands: Vec<Command>, (buffers, readers): (&[Buffer], &Readers)) -> Vec<Command> {
    let mut all = Vec::new();
    for command in commands {
        all.push(command);
        let launches = all.iter().rev().take(MAX_PASSES).take_while(|command| matches!(command, Command::Launch(_)));
        let mut recent: Vec<_> = launches.filter_map(Command::pass).collect();
        recent.reverse();
        let found = (0..recent.len()).find_map(|first| Some((first, folded_band(&recent[first..], buffers, readers)?)));
        if let Some((first, band)) = found {
            let taken = all.split_off(all.len() - (recent.len() - first));
            let passes = taken
                .into_iter()
                .filter_map(|command| if let Command::Launch(pass) = command { Some(*pass) } else { None });
            all.push(Command::Chain(Box::new(Chain {
                band,
                folds_rows: true,
                ..chained(passes.collect(), 1, readers)
            })));
        }
    }
    all
}

/// The height of a band, if these passes make a chain whose last one reduces over the rows.
fn folded_band(passes: &[&Pass], buffers: &[Buffer], readers: &Readers) -> Option<usize> {
    let (last, earlier) = passes.split_last().filter(|(_, earlier)| !earlier.is_empty())?;
    let folds = matches!(last.fusion.pattern, Pattern::Reduce { .. }) && last.along.axes == (0..1);
    let is_chain = folds
        && !last.fusion.can_fail()
        && earlier.iter().all(|pass| own_axes(pass) > 0)
        && (1..passes.len()).all(|next| shared_axes(&passes[..next], 1, passes[next], buffers).is_some())
        && earlier
            .iter()
            .flat_map(|pass| &pass.outputs)
            .all(|buffer| readers.are_all_in(*buffer, passes.iter().copied()));
    let rows = last.domain.first().copied().filter(|_| is_chain && !last.has_nothing_to_do())?;
    let is_touched = |place: Place| {
        let is_written = |pass: &Pass| matches!(place, Place::Buffer(buffer) if pass.outputs.contains(&buffer));
        earlier.iter().any(|pass| is_written(pass) || pass.feeds.iter().any(|feed| feed.place == place))
    };
    // A band's rows lie far apart, so each must be one dense run.
    let is_by_rows = |feed: &Feed| feed.strides[0] != 0 && is_dense(&last.domain[1..], &feed.strides[1..]);
    let tables = last.fusion.inputs.iter().zip(&last.feeds).filter(|(input, _)| matches!(input, Input::Array(_)));
    let size =
        tables.filter(|(_, feed)| is_touched(feed.place) && is_by_rows(feed)).map(|(input, _)| input.element().size());
    folded_band_height(rows, size.sum::<usize>() * count(&last.domain[1..]))
}

fn count(shape: &[usize]) -> usize {
    shape.iter().product()
}

fn chained(passes: Vec<Pass>, shared: usize, readers: &Readers) -> Chain {
    let is_private = |buffer: &BufferId| readers.are_all_in(*buffer, passes.iter());
    let private = passes.iter().flat_map(|pass| pass.outputs.iter().copied()).filter(is_private).collect();
    Chain { rows: Shape::from_slice(&passes[0].domain[..shared]), passes, private, band: 1, folds_rows: false }
}

/// The leading axes along which the CPU can cut a pass into bands. A pass that can fail has none, since a later pass's
/// fault in an early band would then be met first.
fn own_axes(pass: &Pass) -> usize {
    if pass.fusion.can_fail() { 0 } else { separable_axes(pass) }
}

/// The number of leading axes along which a pass can be cut into parts that do not depend on each other.
fn separable_axes(pass: &Pass) -> usize {
    match pass.fusion.pattern {
        _ if pass.has_nothing_to_do() || pass.writes_parts() => 0,
        Pattern::Map => pass.domain.len(),
        Pattern::Reduce { .. } | Pattern::Scan { .. } => pass.along.axes.start,
        Pattern::Stencil
        | Pattern::Gather
        | Pattern::Segments { .. }
        | Pattern::Compress { .. }
        | Pattern::TopK { .. }
        | Pattern::Sort
        | Pattern::Scatter { .. }
        | Pattern::Binning { .. }
        | Pattern::Chain(_)
        | Pattern::Pairwise { .. }
        | Pattern::TimeBlock { .. } => 0,
    }
}

/// How many axes, up to `most`, a chain would share with one more pass.
/// That pass must read something that the chain has touched.
fn shared_axes(passes: &[impl Borrow<Pass>], most: usize, next: &Pass, buffers: &[Buffer]) -> Option<usize> {
    let passes: Vec<&Pass> = passes.iter().map(Borrow::borrow).collect();
    let first = passes.first().filter(|_| passes.len() < MAX_PASSES)?;
    let written = |feed: &Feed| match feed.place {
        Place::Buffer(buffer) if passes.iter().any(|pass| pass.outputs.contains(&buffer)) => Some(&buffers[buffer]),
        Place::Buffer(_) | Place::Argument(_) | Place::Nowhere => None,
    };
    let is_read = |feed: &Feed| {
        feed.place != Place::Nowhere
            && passes.iter().flat_map(|pass| &pass.feeds).any(|other| other.place == feed.place)
    };
    if !next.feeds.iter().any(|feed| written(feed).is_some() || is_read(feed)) {
        return None;
    }
    (1..=most).rev().find(|&axes| {
        let rows = &first.domain[..axes];
        let stays_in_row = |(input, feed): (&Input, &Feed)| {
            written(feed).is_none_or(|buffer| {
                let pitch = |axis: usize| (buffer.count() / count(&rows[..=axis])) as isize;
                matches!(input, Input::Array(ty) if *ty == buffer.ty)
                    && feed.start == 0
                    && (0..axes).all(|axis| rows[axis] == 1 || feed.strides[axis] == pitch(axis))
            })
        };
        *rows == next.domain[..axes] && count(rows) > 1 && next.fusion.inputs.iter().zip(&next.feeds).all(stays_in_row)
    })
}
