//! Builds a random program, as expressions and as a model side by side.

use std::ops::Range;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use ndarray::{ArrayD, Axis, Slice};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use typed_arena::Arena;

use super::kernels::*;
use super::model::{Failed, Model};
use crate::kernels::{read, total};

/// On both sides of the widths of packs, warps and tiles.
const LENGTHS: [usize; 14] = [1, 1, 2, 3, 4, 5, 8, 16, 31, 33, 64, 130, 1100, 8200];
const MOST_ELEMENTS: usize = 9000;
/// Stands for no planted fault.
const UNLIKELY: i32 = i32::MIN + 12_345;

pub struct Outcome {
    pub found: Result<Vec<i32>>,
    pub reference: Result<Vec<i32>>,
    pub model: Model,
}

#[derive(Clone)]
struct Term<'a> {
    expr: Expr<'a, i32>,
    model: Model,
}

struct Builder<'a> {
    device: &'a Device,
    arrays: &'a Arena<Array<i32>>,
    random: StdRng,
    plants_faults: bool,
    /// Whether the program stops at its first error, or ignores the errors of `run_into` and `update`.
    stops: bool,
    first_error: Option<Error>,
    /// For use a second time.
    earlier: Vec<Term<'a>>,
}

pub fn run(device: &Device, seed: u64) -> Outcome {
    let mut builder = Builder {
        device,
        arrays: &Arena::new(),
        random: StdRng::seed_from_u64(seed),
        plants_faults: !seed.is_multiple_of(3),
        stops: seed.is_multiple_of(2),
        first_error: None,
        earlier: Vec::new(),
    };
    let mut shape = Vec::new();
    for _ in 0..builder.pick(0..4) + builder.pick(0..2) {
        shape.insert(builder.pick(0..shape.len() + 1), builder.length_beside(&shape));
    }
    let depth = builder.pick(2..5);
    // Random shapes are rarely as large as a time block's tile.
    let Term { expr, model } = match seed % 11 {
        9 => {
            let length = builder.pick(500..1500);
            builder.time_loop(&[length], 1)
        }
        10 => {
            let shape = [builder.pick(64..72), builder.pick(128..140)];
            builder.time_loop(&shape, 1)
        }
        _ => builder.term(&shape, depth),
    };
    match builder.first_error.filter(|_| builder.stops) {
        Some(error) => Outcome { found: Err(error.clone()), reference: Err(error), model },
        None => {
            let found = read(expr.clone());
            Outcome { found, reference: expr.reference().and_then(|array| array.to_vec()), model }
        }
    }
}

impl<'a> Builder<'a> {
    fn pick(&mut self, range: Range<usize>) -> usize {
        self.random.random_range(range)
    }

    fn length_beside(&mut self, shape: &[usize]) -> usize {
        let room = (MOST_ELEMENTS / shape.iter().product::<usize>()).max(1);
        LENGTHS.into_iter().filter(|length| *length <= room).choose(&mut self.random).unwrap()
    }

    /// One of the model's values if a fault is to be planted, and otherwise most likely none of them.
    fn pole(&mut self, model: &Model) -> i32 {
        let planted = self.plants_faults && self.random.random_bool(0.6);
        let chosen = model.cells.iter().flatten().choose(&mut self.random).copied();
        chosen.filter(|_| planted).unwrap_or(UNLIKELY)
    }

    fn term(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(shape) };
        let term = match (self.pick(0..12), shape.len()) {
            (0, _) => self.tuple(shape, depth),
            (1, _) => self.stored(shape, depth),
            (2, ..=4) => self.reduction(shape, depth),
            (3, 1..) => self.row_gather(shape, depth),
            (4 | 5, 1..=3) => {
                let (u, own, boundary) = (self.term(shape, depth), self.broadcastable(shape, depth), self.boundary());
                let pole = self.pole(&u.model);
                let model = stencil_model(&u.model, &own.model, boundary, pole, 0);
                Term { expr: stencil(&u.expr, own.expr, boundary, pole), model }
            }
            (6, 1..=3) => self.time_loop(shape, depth),
            (7 | 8, 2) => self.pairwise(shape, depth),
            (9 | 10, _) => self.fallible(shape, depth),
            _ => {
                let (a, b) = (self.term(shape, depth), self.broadcastable(shape, depth));
                Term { expr: mix::on(a.expr, b.expr), model: a.model.zip(&b.model, mix) }
            }
        };
        self.earlier.push(term.clone());
        term
    }

    fn broadcastable(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let fitting = self.earlier.iter().filter(|term| term.model.cells.broadcast(shape).is_some());
        match (fitting.choose(&mut self.random).cloned(), self.pick(0..5)) {
            (Some(term), 0 | 1) => term,
            (_, 2) => self.term(shape, depth),
            _ => {
                let kept = &shape[self.pick(0..shape.len() + 1)..];
                let smaller: Vec<_> = kept.iter().map(|length| [*length, *length, 1][self.pick(0..3)]).collect();
                self.term(&smaller, depth)
            }
        }
    }

    fn leaf(&mut self, shape: &[usize]) -> Term<'a> {
        if shape.is_empty() || self.pick(0..8) > 0 {
            return self.viewed(shape, |builder, shape| {
                let values = ArrayD::from_shape_simple_fn(shape, || builder.random.random());
                (builder.device.array(shape, values.as_slice().unwrap()).unwrap(), Model::of(values.mapv(Some)))
            });
        }
        let axis = self.pick(0..shape.len());
        let model = Model::of(ArrayD::from_shape_fn(shape, |at| Some(at[axis] as i32)));
        Term { expr: narrow::on(self.device.positions(shape, axis)), model }
    }

    /// A view with this shape, of an array that `make` gives in whatever shape that takes.
    fn viewed(&mut self, shape: &[usize], make: impl FnOnce(&mut Self, &[usize]) -> (Array<i32>, Model)) -> Term<'a> {
        let kind = if shape.is_empty() { 0 } else { self.pick(0..8) };
        let (axis, mut whole) = (self.pick(0..shape.len().max(1)), shape.to_vec());
        match kind {
            1 => whole.reverse(),
            2 => whole[axis] += 1,
            3 => whole[axis] *= 2,
            4 => whole[axis] = 1,
            _ => {}
        }
        let (array, Model { cells, faults }) = make(self, &whole);
        let array: &'a Array<i32> = self.arrays.alloc(array);
        let sliced = |slice: Slice| cells.slice_axis(Axis(axis), slice);
        let (view, cells) = match kind {
            1 => (Ok(array.t()), cells.t()),
            2 => (array.slice_axis(axis, 1..), sliced((1..).into())),
            3 => (array.step_axis(axis, 2), sliced(Slice::new(0, None, 2))),
            4 => (array.broadcast(shape), cells.broadcast(shape).unwrap()),
            5 => (array.invert_axis(axis), sliced(Slice::new(0, None, -1))),
            _ => (Ok(array.view()), cells.view()),
        };
        Term { expr: Expr::new(view.unwrap()), model: Model { cells: cells.to_owned(), faults } }
    }

    /// Runs part of the program now, by `run`, `run_into` or `update`.
    fn stored(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        self.viewed(shape, |builder, shape| {
            let Term { expr, mut model } = builder.term(shape, depth);
            let mut array = builder.device.zeros(shape).unwrap();
            let mut outcome = match builder.pick(0..2) {
                0 if builder.stops => expr.run().map(|result| array = result),
                _ => expr.run_into(&mut array),
            };
            builder.first_error = builder.first_error.take().or(outcome.err());
            if builder.pick(0..2) == 0 {
                let other = builder.broadcastable(shape, depth);
                (outcome, model) = (mix::update(&mut array, other.expr), model.zip(&other.model, mix));
                builder.first_error = builder.first_error.take().or(outcome.err());
            }
            (array, model)
        })
    }

    fn tuple(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let (a, b) = (self.term(shape, depth), self.broadcastable(shape, depth));
        let (first, second) = split::on(a.expr, b.expr).unzip();
        self.earlier.push(Term { expr: first, model: a.model.zip(&b.model, |a, b| split(a, b).0) });
        Term { expr: second, model: a.model.zip(&b.model, |a, b| split(a, b).1) }
    }

    fn fallible(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let x = self.term(shape, depth);
        let pole = self.pole(&x.model);
        let model = |kernel, inputs: &[&Model], value: &dyn Fn(i32) -> Option<i32>| {
            Model::compute((kernel, 0), shape, inputs, |at| match x.model.cells[at]? {
                x if x == pole => Some(Err(Failed)),
                x => value(x).map(Ok),
            })
        };
        match self.pick(0..3) {
            0 => Term { expr: asserted::on(x.expr.clone(), pole), model: model("asserted", &[&x.model], &Some) },
            1 => {
                let model = model("divided", &[&x.model], &|x| Some(divided(x, pole)));
                Term { expr: divided::on(x.expr.clone(), pole), model }
            }
            _ => {
                let length = self.pick(1..40);
                let table = self.term(&[length], depth.min(1));
                let value = |x| Some(table.model.cells[[index(x, pole, length)]]? ^ x);
                let model = model("lookup", &[&x.model, &table.model], &value);
                Term { expr: lookup::on(x.expr.clone(), pole, table.expr), model }
            }
        }
    }

    fn row_gather(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let ((&width, outer), height) = (shape.split_last().unwrap(), self.pick(1..4));
        let (x, table) = (self.term(outer, depth), self.term(&[height, width], depth.min(1)));
        let pole = self.pole(&x.model);
        let chosen = Model::compute(("rows", 0), outer, &[&x.model], |at| {
            x.model.cells[at].map(|x| if x == pole { Err(Failed) } else { Ok(index(x, pole, height) as i32) })
        });
        let model = Model::compute(("", 0), shape, &[&chosen, &table.model], |at| {
            let (column, row) = at.split_last().unwrap();
            table.model.cells[[chosen.cells[row]? as usize, *column]].map(Ok)
        });
        Term { expr: rows::on(x.expr, pole, table.expr), model }
    }

    fn reduction(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let (axis, mut domain) = (self.pick(0..shape.len() + 1), shape.to_vec());
        domain.insert(axis, self.length_beside(shape));
        let Term { expr, model } = self.term(&domain, depth);
        let cells = model.cells.fold_axis(Axis(axis), Some(0), |sum, cell| Some(total((*sum)?, (*cell)?)));
        let expr = if shape.is_empty() { total::on(expr).all() } else { total::on(expr).axis(axis) };
        Term { expr, model: Model { cells, ..model } }
    }

    fn pairwise(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let length = self.length_beside(&[shape[0].max(shape[1])]).min(33);
        let [x, y] = [0, 1].map(|side| {
            let Term { expr, model } = self.term(&[shape[side], length], depth);
            let pole = self.pole(&model);
            let model = Model { cells: model.cells.mapv(|cell| Some(split(cell?, pole).0)), ..model };
            Term { expr: split::on(expr, pole).unzip().0, model }
        });
        let model = Model::compute(("pairs", 0), shape, &[&x.model, &y.model], |at| {
            let values = (0..length).map(|k| x.model.cells[[at[0], k]].zip(y.model.cells[[at[1], k]]));
            let fold = |folded, (x, y)| if (x, y) == (0, 0) { Err(Failed) } else { Ok(pair(folded, x, y)) };
            Some(values.collect::<Option<Vec<_>>>()?.into_iter().try_fold(5, fold))
        });
        Term { expr: pairs::on(x.expr, y.expr), model }
    }

    fn boundary(&mut self) -> Boundary<i32> {
        let all =
            [Boundary::Constant(9), Boundary::Clamp, Boundary::Wrap, Boundary::ReflectHalf, Boundary::ReflectWhole];
        *all.choose(&mut self.random).unwrap()
    }

    /// Two fields that swap, with a captured term and the step number mixed in.
    fn time_loop(&mut self, shape: &[usize], depth: usize) -> Term<'a> {
        let (u, previous) = (self.term(shape, depth), self.leaf(shape));
        let (gain, boundary, steps) = (self.broadcastable(shape, depth), self.boundary(), self.pick(1..12));
        let model_after = |steps, pole| {
            (0..steps).fold((u.model.clone(), previous.model.clone()), |(u, previous), step| {
                let own = previous.zip(&gain.model, |previous, gain| mix(mix(previous, gain), step as i32));
                (stencil_model(&u, &own, boundary, pole, step), u)
            })
        };
        let failing_step = self.pick(0..steps);
        let pole = self.pole(&model_after(failing_step, UNLIKELY).0);
        let (last, before) = model_after(steps, pole);
        let (first, second) = iterate(steps, (u.expr, previous.expr), |(u, previous), step| {
            let own = mix::on(mix::on(previous, gain.expr), narrow::on(step));
            (stencil(&u, own, boundary, pole), u)
        })
        .unzip();
        self.earlier.push(Term { expr: second, model: Model { faults: last.faults.clone(), ..before } });
        Term { expr: first, model: last }
    }
}

fn stencil<'a>(u: &Expr<'a, i32>, own: Expr<'a, i32>, boundary: Boundary<i32>, pole: i32) -> Expr<'a, i32> {
    match u.shape().unwrap().len() {
        1 if pole == UNLIKELY => calm_line::on(u.window(boundary), own),
        2 if pole == UNLIKELY => calm_plane::on(u.window(boundary), own),
        1 => line::on(u.window(boundary), own, pole),
        2 => plane::on(u.window(boundary), own, pole),
        _ => volume::on(u.window(boundary), own, pole),
    }
}

fn stencil_model(u: &Model, own: &Model, boundary: Boundary<i32>, pole: i32, step: usize) -> Model {
    let (rank, owns) = (u.shape().len(), own.over(u.shape()));
    Model::compute((["line", "plane", "volume"][rank - 1], step), u.shape(), &[u, own], |at| {
        let [first, second] = OFFSETS[rank - 1].map(|offset| u.neighbour(at, offset, boundary));
        let (first, second, own) = (first?, second?, owns[at]?);
        Some(if first == pole { Err(Failed) } else { Ok(blend(first, second, own, pole)) })
    })
}
