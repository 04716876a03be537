//! Lets a GPU's stencil read a strided array where it lies, since its tiles are copies in any case.

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use rustc_hash::FxHashMap;

use super::chain::Readers;
use crate::program::{BufferId, Command, Feed, Pass, Place};

/// The buffer that a pass makes, and where it finds its elements, if all that it does is to copy one array argument.
fn copied_argument(pass: &Pass) -> Option<(BufferId, &Feed)> {
    let ([buffer], [feed @ Feed { place: Place::Argument(_), .. }]) = (&pass.outputs[..], &pass.feeds[..]) else {
        return None;
    };
    (pass.is_copy() && pass.fusion.outputs[..] == [Source::Input(0)] && feed.shape == pass.domain)
        .then_some((*buffer, feed))
}

/// Drops each copy of an argument that only the windows of stencils in one or two dimensions read.
pub fn without_copies(mut commands: Vec<Command>, readers: &Readers) -> Vec<Command> {
    let is_tiled = |pass: &Pass| pass.fusion.pattern == Pattern::Stencil && pass.domain.len() <= 2;
    let launched = || commands.iter().filter_map(Command::pass);
    let mut windows = FxHashMap::<BufferId, Vec<&Feed>>::default();
    for (input, feed) in
        launched().filter(|pass| is_tiled(pass)).flat_map(|pass| pass.fusion.inputs.iter().zip(&pass.feeds))
    {
        if let (Input::Window(..), Place::Buffer(buffer)) = (input, feed.place) {
            windows.entry(buffer).or_default().push(feed);
        }
    }
    let is_spare = |(buffer, source): &(BufferId, &Feed)| {
        let is_all = |feeds: &Vec<&Feed>| feeds.len() == readers.count(*buffer);
        windows.get(buffer).is_some_and(|feeds| is_all(feeds) && feeds.iter().all(|feed| feed.shape == source.shape))
    };
    let spare = launched().filter_map(copied_argument).filter(is_spare);
    let sources: FxHashMap<_, _> = spare.map(|(buffer, source)| (buffer, source.clone())).collect();

    let is_dropped = |pass: &Pass| pass.outputs.first().is_some_and(|buffer| sources.contains_key(buffer));
    commands.retain(|command| !command.pass().is_some_and(is_dropped));
    for command in &mut commands {
        let Command::Launch(pass) = command else { continue };
        for feed in &mut pass.feeds {
            if let Place::Buffer(buffer) = feed.place
                && let Some(source) = sources.get(&buffer)
            {
                (feed.place, feed.start, feed.strides) = (source.place, source.start, source.strides.clone());
            }
        }
    }
    commands
}
