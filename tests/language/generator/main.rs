//! A build script that writes random well-typed functions, for `tests/exact/random.rs` to run.
//!
//! `KERNELSMITH_RANDOM_SEEDS=1000..2000` chooses them. A seed alone decides its function.

mod expression;
mod looping;
mod methods;
mod pattern;
mod sequence;
mod statement;
mod types;
mod variants;

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use types::Ty;

/// Functions that share a kernel, and so one run of NVRTC.
const BATCH: usize = 25;
/// One seed in this many also makes a looping kernel, which needs a run of NVRTC to itself.
const LOOPING_RARITY: u64 = 8;

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    mutable: bool,
}

/// A loop or block that `break` can leave.
#[derive(Clone)]
struct Target {
    label: String,
    is_loop: bool,
    value: Option<Ty>,
}

struct Generator {
    random: StdRng,
    variables: Vec<Variable>,
    targets: Vec<Target>,
    /// What `return` takes here.
    result: Ty,
    /// The name, parameters and result of the one helper that may be called.
    helper: Option<(String, Vec<Ty>, Ty)>,
    /// The integer type that most values have, so that variables are often used.
    favourite: Ty,
    /// Compound expressions and statements that may still be written.
    budget: usize,
    names: usize,
    /// The patterns with an `|` that have been written.
    alternatives: usize,
    /// Whether to leave out `&mut`, `?`, `let else` and named closures, with which a kernel has no lockstep form.
    keeps_lockstep: bool,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random.random_range(0..limit)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    /// A space or a new line, since a fault must name the line that rustc does.
    fn gap(&mut self) -> &'static str {
        if self.one_in(4) { "\n" } else { " " }
    }

    fn spend(&mut self) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.budget > 0
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn declare(&mut self, name: &str, ty: &Ty, mutable: bool) {
        self.variables.retain(|variable| variable.name != name);
        self.variables.push(Variable { name: name.into(), ty: ty.clone(), mutable });
    }

    fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.variables.clone(), self.targets.clone(), self.result.clone());
        let text = write(self);
        (self.variables, self.targets, self.result) = outer;
        text
    }

    /// For places where an assignment could upset the borrow checker.
    fn frozen<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            this.variables.iter_mut().for_each(|variable| variable.mutable = false);
            write(this)
        })
    }

    fn without_targets<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            this.targets.clear();
            write(this)
        })
    }

    fn helper_function(&mut self, name: String) -> String {
        let (types, result) = (vec![self.ty(), self.scalar()], self.ty());
        let text = self.scoped(|this| {
            (this.result, this.budget) = (result.clone(), 6);
            let parameters: Vec<_> = types.iter().map(|ty| format!("{}: {ty}", this.binding(ty))).collect();
            format!("#[helper]\nfn {name}({}) -> {result} {}\n", parameters.join(", "), this.block(&result, false, 2))
        });
        self.helper = Some((name, types, result));
        text
    }

    fn seeded(seed: u64) -> Self {
        let mut this = Self {
            random: StdRng::seed_from_u64(seed),
            variables: Vec::new(),
            targets: Vec::new(),
            result: Ty::Integer("u64"),
            helper: None,
            favourite: Ty::Bool,
            budget: 0,
            names: 0,
            alternatives: 0,
            keeps_lockstep: false,
        };
        this.favourite = Ty::Integer(this.word(types::INTEGERS));
        this
    }

    /// Turns the words `a`, `b` and `c` into variables of random types.
    fn decoded_parameters(&mut self) -> String {
        let mut text = String::new();
        for (name, ty) in [("a", self.favourite.clone()), ("b", self.scalar()), ("c", self.scalar())] {
            writeln!(text, "let mut {name} = {};", ty.decoded(name)).unwrap();
            self.declare(name, &ty, true);
        }
        text
    }

    /// A hash of all the variables.
    fn digest(&self) -> String {
        let words: Vec<_> = self.variables.iter().flat_map(|variable| variable.ty.words(&variable.name)).collect();
        format!("digest([{}])", words.join(", "))
    }

    /// A function of three words, whose result is a hash of all its variables.
    fn case(seed: u64) -> String {
        let mut this = Self::seeded(seed);
        let mut text = if this.one_in(4) { this.helper_function(format!("helper_{seed}")) } else { String::new() };
        writeln!(text, "#[helper]\n#[inline(never)]\nfn seed_{seed}(a: u64, b: u64, c: u64) -> u64 {{").unwrap();
        text += &this.decoded_parameters();
        this.budget = 14;
        while this.budget > 0 {
            text += &this.statement(3);
        }
        writeln!(text, "{}\n}}", this.digest()).unwrap();
        text
    }
}

fn main() {
    println!("cargo::rerun-if-env-changed=KERNELSMITH_RANDOM_SEEDS");
    let unchecked = env::var("CARGO_PKG_NAME").unwrap().ends_with("unchecked");
    let seeds = env::var("KERNELSMITH_RANDOM_SEEDS").unwrap_or(if unchecked { "150..300" } else { "0..150" }.into());
    let range = seeds.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    let seeds: Vec<u64> = range.expect("KERNELSMITH_RANDOM_SEEDS is a range, such as 0..1000").collect();

    let mut text = String::new();
    for batch in seeds.chunks(BATCH) {
        let (first, last) = (batch[0], batch[batch.len() - 1]);
        text.extend(batch.iter().map(|seed| Generator::case(*seed)));
        let arms: String = batch.iter().map(|seed| format!("{seed} => seed_{seed}(a, b, c),\n")).collect();
        writeln!(
            text,
            "#[elementwise]\nfn batch_{first}([seed, a, b, c]: [u64; 4]) -> u64 {{ match seed {{\n{arms}_ => 0 }} }}\n\
             #[test]\nfn seeds_{first}_to_{last}() {{ compare({first}..={last}, batch_{first}, |all| batch_{first}::on(all)) }}"
        )
        .unwrap();
    }
    for seed in seeds.iter().filter(|seed| *seed % LOOPING_RARITY == 0) {
        text += &Generator::looping_kernel(*seed);
        let call = format!("compare_runs({seed}, looping_{seed}, |all| looping_{seed}::on(all))");
        writeln!(text, "#[test]\nfn looping_seed_{seed}() {{ {call} }}").unwrap();
    }
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("random.rs"), text).unwrap();
}
