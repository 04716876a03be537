//! A chain is a small kernel: up to three operations, each applied to the result of the one before.

use std::fmt;
use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::operations::{self, INTEGERS, Operation};

/// Gives a narrow input a 16-bit register, as a load of it would. After a plain cast, NVRTC would compute in 32 bits.
pub const PRELUDE: &str = r#"
__device__ inline u16 low_half(u32 word) {
    u16 half;
    asm("cvt.u16.u32 %0, %1;" : "=h"(half) : "r"(word));
    return half;
}
"#;

const DEPTH: usize = 3;
/// The first operand, and a second one for each operation.
type Inputs = [u64; 1 + DEPTH];

static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(operations::all);

/// Mostly values next to the limits of each width, where a lost narrowing or sign shows.
static INPUTS: LazyLock<Vec<Inputs>> = LazyLock::new(|| {
    let mut random = StdRng::seed_from_u64(0);
    let mut word = || match random.random_range(0..4) {
        0 => random.random(),
        1 => random.random_range(-9..9i64) as u64,
        _ => (1u64 << [7, 8, 15, 16, 31, 32, 63][random.random_range(0..7)])
            .wrapping_add_signed(random.random_range(-1..2)),
    };
    (0..500).map(|_| std::array::from_fn(|_| word())).collect()
});

#[derive(Clone)]
pub struct Chain(Vec<&'static Operation>);

impl Chain {
    /// Every chain that starts from this type and has only operations with these names.
    ///
    /// So each chain comes with all those that lack one of its operations, or have them in another order.
    /// Those are what a faulty compiler is most likely to turn it into.
    pub fn all_over(start: &str, names: &[&str]) -> Vec<Self> {
        let extend = |chain: &Self| {
            let input = chain.0.last().map_or(start, |last| last.output);
            let next =
                OPERATIONS.iter().filter(|operation| operation.input == input && names.contains(&operation.name));
            Vec::from_iter(next.map(|operation| Self([&chain.0[..], &[operation]].concat())))
        };
        let by_length = std::iter::successors(Some(vec![Self(Vec::new())]), |shorter| {
            Some(shorter.iter().flat_map(extend).collect())
        });
        by_length.skip(1).take(DEPTH).flatten().collect()
    }

    /// Every chain over a random type, one random cast and four other random operations.
    pub fn all_from_seed(seed: u64) -> Vec<Self> {
        let mut random = StdRng::seed_from_u64(seed);
        let start = INTEGERS[random.random_range(0..INTEGERS.len())];
        let of_type =
            OPERATIONS.iter().filter(|operation| operation.input == start && operation.name != format!("as_{start}"));
        let (casts, others): (Vec<_>, Vec<_>) =
            of_type.map(|operation| operation.name).partition(|name| name.starts_with("as_"));
        let names = Vec::from_iter(casts.sample(&mut random, 1).chain(others.sample(&mut random, 4)).copied());
        Self::all_over(start, &names)
    }

    /// Each operation, with the input that is its second operand. Only a binary operation takes a new one.
    fn steps(&self) -> impl Iterator<Item = (&'static Operation, usize)> {
        self.0.iter().scan(0, |taken, operation| {
            *taken += usize::from(operation.is_binary);
            Some((*operation, *taken))
        })
    }

    fn evaluate(&self, inputs: &Inputs) -> u64 {
        self.steps().fold(inputs[0], |value, (operation, second)| (operation.apply)(value, inputs[second]))
    }

    /// Describes inputs for which rustc gives the two chains different results, if it finds any.
    pub fn difference_from(&self, other: &Self) -> Option<String> {
        INPUTS.iter().find_map(|inputs| {
            let (ours, theirs) = (self.evaluate(inputs), other.evaluate(inputs));
            (ours != theirs).then(|| format!("for {inputs:x?} they give {ours:#x} and {theirs:#x}"))
        })
    }

    /// Needs [`PRELUDE`]. Every input is loaded as a whole word, so that no cast can hide in a load.
    pub fn cuda_kernel(&self, name: &str) -> String {
        let operand = |ty: &str, input: usize| match ty {
            "i64" | "u64" => format!("{ty}(words[{input}])"),
            "f32" => format!("*(volatile float*)(words + {input})"),
            "f64" => format!("*(volatile double*)(words + {input})"),
            "i32" | "u32" => format!("{ty}(*(volatile u32*)(words + {input}))"),
            _ => format!("{ty}(low_half(*(volatile u32*)(words + {input})))"),
        };
        let mut body = format!("const auto x0 = {};", operand(self.0[0].input, 0));
        for (index, (operation, second)) in self.steps().enumerate() {
            let second = if operation.is_binary { operand(operation.input, second) } else { "0".into() };
            body += &format!(" auto x{} = {}(x{index}, {second});", index + 1, operation.cuda_name());
        }
        let result = format!("x{}", self.0.len());
        format!(
            "extern \"C\" __global__ void {name}(volatile u64* words) {{ words += 4 * threadIdx.x; {body} \
             *(decltype({result})*)words = {result}; }}\n"
        )
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0[0].input, Vec::from_iter(self.0.iter().map(|operation| operation.name)).join(", "))
    }
}
