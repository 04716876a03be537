//! Random kernels that are mostly loops. The CPU runs those in lockstep, which it never does for a helper's loops.

use std::fmt::Write;

use crate::types::USIZE;
use crate::{Generator, Target};

impl Generator {
    /// A kernel of three words, whose result is a hash of all its variables.
    pub fn looping_kernel(seed: u64) -> String {
        let mut this = Self { keeps_lockstep: true, ..Self::seeded(!seed) };
        let mut text = format!("#[elementwise]\nfn looping_{seed}([a, b, c]: [u64; 3]) -> u64 {{\n");
        text += "let (few, trail) = (a as usize % 3, 0u64); let mut trail = trail;\n";
        this.declare("few", &USIZE, false);
        text += &this.decoded_parameters();
        this.budget = 14;
        text += &this.nest(2);
        text += &this.turn(1);
        writeln!(text, "trail ^ {}\n}}", this.digest()).unwrap();
        text
    }

    /// Some statements. Each adds its own mark to `trail`, so that a wrong jump changes the result.
    fn turn(&mut self, depth: usize) -> String {
        let mut text = String::new();
        for _ in 0..1 + self.below(3) {
            text += &match self.below(5) {
                0 | 1 if depth > 0 => self.nest(depth - 1),
                2 => format!("if trail % {} == 0 {{ {}; }}\n", 2 + self.below(9), self.jump(1)),
                _ => self.statement(1),
            };
            writeln!(text, "trail = digest([trail, {}]) >> 7;", self.below(1000)).unwrap();
        }
        text
    }

    /// A loop that is too long for rustc to unroll, or a branch around one.
    fn nest(&mut self, depth: usize) -> String {
        let (label, counter) = (self.fresh("'outer"), self.fresh("count"));
        self.scoped(|this| {
            let form = this.below(7);
            if form == 0 {
                let (condition, yes) = (this.condition(1), this.scoped(|this| this.nest(depth)));
                return format!("if {condition} {{ {yes} }} else {{ {} }}\n", this.turn(depth));
            }
            this.declare(&counter, &USIZE, false);
            this.targets.push(Target { label: label.clone(), is_loop: true, value: None });
            let (body, start) = (this.turn(depth), format!("let mut {counter} = 0usize; {label}:"));
            match form {
                1 => format!("{label}: for {counter} in (0..18usize).step_by(5) {{ {body} }}\n"),
                2 => format!("{label}: for {counter} in 0..few + 1 {{ {body} }}\n"),
                3 => format!("{label}: for {counter} in (few..=3).rev() {{ {body} }}\n"),
                4 => format!("{start} while {counter} <= few {{ {counter} += 1; {body} }}\n"),
                5 => format!("{start} while {counter} < 3 {{ {counter} += 1; {body} }}\n"),
                _ => format!("{start} loop {{ {counter} += 1; if {counter} > few + 1 {{ break; }} {body} }}\n"),
            }
        })
    }
}
