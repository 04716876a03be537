//! Steps 10,000 games of Snake at once, with move, reward, food and reset all on the device.
//!
//! No body is stored. Each cell holds the time when the head last entered it, and a snake of length `n` covers the
//! cells entered in the last `n` steps. So a step reads one cell and writes one, and even a reset has nothing to clear.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::map;
use kernelsmith::prelude::*;
use kernelsmith_kernels::random::{self, Key};
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::print_device;

const SIDE: u8 = 20;
const CELLS: usize = SIDE as usize * SIDE as usize;
const MOVES: Key = Key::new(1);
const FOOD: Key = Key::new(2);

/// A column and a row.
type Cell = [u8; 2];

#[derive(Clone, Copy, Default, PartialEq, Element)]
enum Heading {
    #[default]
    Right,
    Down,
    Left,
    Up,
}

#[helper]
impl Heading {
    const CLOCKWISE: [Self; 4] = [Self::Right, Self::Down, Self::Left, Self::Up];

    fn turned(self, quarters: usize) -> Self {
        Self::CLOCKWISE[(self as usize + quarters) % 4]
    }

    /// The next cell in this direction, unless a wall is in the way.
    fn ahead_of(self, [x, y]: Cell) -> Option<Cell> {
        let [x, y] = match self {
            Self::Right => [x + 1, y],
            Self::Down => [x, y + 1],
            Self::Left => [x.checked_sub(1)?, y],
            Self::Up => [x, y.checked_sub(1)?],
        };
        (x < SIDE && y < SIDE).then_some([x, y])
    }
}

/// One game's state. `zeros` gives games that are about to start.
#[derive(Clone, Copy, Element)]
struct Game {
    clock: u32,
    /// The sum of all rewards: 1 for each meal, and -1 for each crash.
    score: i32,
    head: Cell,
    food: Cell,
    /// 0 once the game is over. The next step then starts a new one.
    length: u16,
    heading: Heading,
}

#[helper]
fn index([x, y]: Cell) -> usize {
    y as usize * SIDE as usize + x as usize
}

/// A random cell for the next food. The caller makes further attempts until it gets a free cell.
#[helper]
fn offer(number: usize, clock: u32, attempt: usize) -> Cell {
    let cell: u16 = random::integer(random::split(FOOD, number << 32 | clock as usize), attempt, 0, CELLS as u16);
    [(cell % SIDE as u16) as u8, (cell / SIDE as u16) as u8]
}

/// Stands in for an agent: it heads for the food, but for one random move in sixteen.
#[helper]
fn steer(head: Cell, food: Cell, heading: Heading, number: usize, clock: u32) -> Heading {
    let noise = random::bits(MOVES, number << 32 | clock as usize)[0] as usize % 64;
    let across = if head[0] < food[0] { Heading::Right } else { Heading::Left };
    let along = if head[1] < food[1] { Heading::Down } else { Heading::Up };
    let greedy = if head[0] != food[0] { across } else { along };
    match noise {
        0..4 => Heading::CLOCKWISE[noise],
        _ if greedy == heading.turned(2) => heading.turned(1),
        _ => greedy,
    }
}

#[elementwise]
fn act(game: Game, number: usize) -> Heading {
    steer(game.head, game.food, game.heading, number, game.clock)
}

#[gather]
fn advance(game: Game, action: Heading, number: usize, entered: View<u32, 2>) -> Game {
    let mut next = Game { clock: game.clock + 1, ..game };
    if game.length == 0 {
        (next.head, next.heading, next.length) = ([SIDE / 2; 2], Heading::Right, 1);
    } else {
        // A snake cannot turn back on itself.
        next.heading = if action == game.heading.turned(2) { game.heading } else { action };
        let is_free = |cell: &Cell| entered[[number, index(*cell)]] + game.length as u32 <= next.clock;
        let Some(head) = next.heading.ahead_of(game.head).filter(is_free) else {
            return Game { length: 0, score: game.score - 1, ..next };
        };
        next.head = head;
        if head != game.food {
            return next;
        }
        // A snake that fills the board has won.
        (next.length, next.score) = ((game.length + 1) % CELLS as u16, game.score + 1);
    }
    let mut attempt = 0;
    loop {
        next.food = offer(number, next.clock, attempt);
        if next.food != next.head && entered[[number, index(next.food)]] + next.length as u32 <= next.clock {
            return next;
        }
        attempt += 1;
    }
}

/// The games, and for each cell of each board the time when the head last entered it.
type World = (Array<Game>, Array<u32>);

fn play((games, entered): &World, steps: usize) -> kernelsmith::Result<World> {
    let numbers = games.device().positions(games.shape(), 0);
    iterate(steps, (games, entered), |(games, entered), _step| {
        let games = advance::on(games.clone(), act::on(games, numbers.clone()), numbers.clone(), entered.clone());
        let (cells, times) = map!(games.clone(), |game| (index(game.head), game.clock)).unzip();
        (games, scatter((numbers, cells), times).onto(entered))
    })
    .run()
}

/// Plays games of Snake on 20×20 boards, and checks each one against a plain Rust game.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let common = Options::parse().common;
    let (device, size) = (common.device()?, common.size());
    let (count, rounds, steps) = (size.pick(30, 10_000), size.pick(2, 5), size.pick(150, 1000));
    print_device(&device);

    // The first step sets the games up, and compiles the kernels.
    let start = play(&(device.zeros([count])?, device.zeros([count, CELLS])?), 1)?;
    let (world, time) = device.time(|| (0..rounds).progress().try_fold(start, |world, _| play(&world, steps)))?;
    println!("games: {count}, of {} steps each", rounds * steps);
    println!("rate: {:.0} steps a second", (count * rounds * steps) as f64 / time.as_secs_f64());
    check(&world, 1 + (rounds * steps) as u32)
}

/// The usual way to write the game. It shares only the agent and the offers of food with the kernels.
#[derive(Default)]
struct PlainGame {
    /// Head first.
    body: VecDeque<Cell>,
    food: Cell,
    heading: Heading,
    meals: i32,
    walls: i32,
    bites: i32,
}

impl PlainGame {
    fn step(&mut self, number: usize, clock: u32) {
        let Some(&head) = self.body.front() else {
            (self.body, self.heading) = ([[SIDE / 2; 2]].into(), Heading::Right);
            return self.serve(number, clock + 1);
        };
        let velocity = |heading: Heading| [[1, 0], [0, 1], [-1, 0], [0, -1]][heading as usize];
        let wish = steer(head, self.food, self.heading, number, clock);
        if velocity(wish) != velocity(self.heading).map(|speed: i32| -speed) {
            self.heading = wish;
        }
        let next = [0, 1].map(|axis| i32::from(head[axis]) + velocity(self.heading)[axis]);
        if !next.iter().all(|coordinate| (0..i32::from(SIDE)).contains(coordinate)) {
            self.walls += 1;
            return self.body.clear();
        }
        let next = next.map(|coordinate| coordinate as u8);
        if next != self.food {
            self.body.pop_back();
        }
        if self.body.contains(&next) {
            self.bites += 1;
            return self.body.clear();
        }
        self.body.push_front(next);
        if next == self.food {
            self.meals += 1;
            if self.body.len() == CELLS { self.body.clear() } else { self.serve(number, clock + 1) }
        }
    }

    fn serve(&mut self, number: usize, clock: u32) {
        let mut offers = (0..).map(|attempt| offer(number, clock, attempt));
        self.food = offers.find(|cell| !self.body.contains(cell)).expect("a cell is free");
    }
}

fn check((games, entered): &World, steps: u32) -> Result<()> {
    let (games, entered) = (games.to_vec()?, entered.to_vec()?);
    let (mut meals, mut walls, mut bites) = (0, 0, 0);
    for (number, (game, entered)) in games.iter().zip(entered.chunks(CELLS)).enumerate().progress() {
        let mut plain = PlainGame::default();
        (0..steps).for_each(|clock| plain.step(number, clock));
        let same_body = usize::from(game.length) == plain.body.len()
            && plain.body.iter().zip(0..).all(|(cell, age)| entered[index(*cell)] == steps - age);
        ensure!(same_body && (game.length == 0 || game.food == plain.food), "game {number} has the wrong board");
        ensure!(game.score == plain.meals - plain.walls - plain.bites, "game {number} has the wrong score");
        (meals, walls, bites) = (meals + plain.meals, walls + plain.walls, bites + plain.bites);
    }
    println!("meals: {meals}, crashes into a wall: {walls}, and into the snake: {bites}");
    ensure!(meals > 0 && walls > 0 && bites > 0, "the games were too short to test each rule");
    println!("check: passed, with every game equal to the plain one");
    Ok(())
}
