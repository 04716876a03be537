//! Merges a scan with the map after it, so that a GPU never stores the results that only the map reads.

use kernelsmith_codegen::fusion::{Input, Links, Pattern, ScanLink, Source, Step};
use kernelsmith_codegen::geometry::is_dense;
use kernelsmith_codegen::schedule::{Limits, scan_can_take_maps};

use super::chain::Readers;
use crate::program::{Command, Pass, Place};

/// More inputs or outputs than this could overflow a launch's arguments.
const MAX_OPERANDS: usize = 32;

pub fn with_mapped_scans(commands: Vec<Command>, readers: &Readers, limits: &Limits) -> Vec<Command> {
    let mut all = Vec::new();
    for command in commands {
        if let (Some(Command::Launch(scan)), Command::Launch(map)) = (all.last_mut(), &command)
            && let Some(merged) = merge(scan, map, readers).filter(|merged| scan_can_take_maps(&merged.fusion, limits))
        {
            *scan = merged;
        } else {
            all.push(command);
        }
    }
    all
}

/// Gives `None` unless the map is the only reader of the scan's results, and reads nothing else but constants.
fn merge(scan: &Pass, map: &Pass, readers: &Readers) -> Option<Box<Pass>> {
    let Pattern::Scan { function, identity } = scan.fusion.pattern else { return None };
    let step = scan.fusion.steps.len();
    let fits = map.fusion.pattern == Pattern::Map
        && map.domain == scan.domain
        && !map.writes_parts()
        && !scan.has_nothing_to_do()
        && step + 1 + map.fusion.steps.len() < u64::BITS as usize
        && scan.feeds.len() + map.feeds.len() + map.outputs.len() <= MAX_OPERANDS
        && scan.outputs.iter().all(|buffer| readers.are_all_in(*buffer, [map].into_iter()));
    let links = Links { scan: Some(ScanLink { step, identity }), ..Links::default() };
    let pass_starts = fits.then(|| 1 | 0b11 << step)?;
    let mut merged = Pass::new(Pattern::Chain(Links { pass_starts, ..links }), &scan.domain);
    (merged.along, merged.feeds) = (scan.along.clone(), scan.feeds.clone());
    (merged.fusion.inputs, merged.fusion.steps) = (scan.fusion.inputs.clone(), scan.fusion.steps.clone());
    merged.fusion.steps.push(Step { kernel: function, arguments: scan.fusion.outputs.clone() });
    merged.functions.extend(scan.functions.iter().chain(&map.functions).copied());

    let mut inputs = Vec::new();
    for (input, feed) in map.fusion.inputs.iter().zip(&map.feeds) {
        let component = scan.outputs.iter().position(|buffer| feed.place == Place::Buffer(*buffer));
        inputs.push(match (input, component) {
            (Input::Constant(_), _) => merged.add_input(input.clone(), feed.clone()),
            (Input::Array(ty), Some(component))
                if *ty == function.results[component] && feed.start == 0 && is_dense(&map.domain, &feed.strides) =>
            {
                Source::Step { step, component }
            }
            _ => return None,
        });
    }
    let moved = |source: &Source| match *source {
        Source::Input(input) => inputs[input],
        Source::Step { step: own, component } => Source::Step { step: step + 1 + own, component },
    };
    for Step { kernel, arguments } in &map.fusion.steps {
        merged.fusion.steps.push(Step { kernel, arguments: arguments.iter().map(moved).collect() });
    }
    for (source, buffer) in map.fusion.outputs.iter().zip(&map.outputs) {
        merged.add_output(moved(source), *buffer);
    }
    Some(merged)
}
