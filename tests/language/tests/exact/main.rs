//! Results and faults against rustc's. Two packages build these tests: one with overflow checks, and one without.

/// Compares each expression with rustc's value of it, over every pair of `$edges`. The third operand varies with the pair.
macro_rules! over_edges {
    ($name:ident, $ty:ty, $edges:expr, |$a:ident, $b:ident, $c:ident| $($operation:expr,)*) => {
        #[test]
        fn $name() {
            #[derive(Clone, Copy, Debug, kernelsmith::Element)]
            struct Case {
                operation: usize,
                operands: [$ty; 3],
            }

            #[kernelsmith::elementwise]
            #[inline(never)]
            #[allow(unused, clippy::all)]
            fn kernel(Case { operation, operands: [$a, $b, $c] }: Case) -> u64 {
                let mut number = 0usize;
                $(
                    if operation == number {
                        return $operation as u64;
                    }
                    number = number.wrapping_add(1);
                )*
                0
            }

            let (edges, mut cases): (Vec<$ty>, _) = ($edges, Vec::new());
            for (operation, text) in [$(stringify!($operation)),*].into_iter().enumerate() {
                println!("operation {operation} is {text}");
                let is_unary = !text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == stringify!($b));
                for (i, first) in edges.iter().enumerate() {
                    for (j, second) in edges.iter().enumerate().take(if is_unary { 1 } else { usize::MAX }) {
                        cases.push(Case { operation, operands: [*first, *second, edges[(3 * i + 5 * j) % edges.len()]] });
                    }
                }
            }
            kernelsmith_language::agree(&cases, kernel, |cases| kernel::on(cases));
        }
    };
}

mod complex;
mod crates;
mod floats;
mod halves;
mod integers;
mod order;
mod random;
