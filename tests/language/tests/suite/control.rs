//! Branches, patterns, loops and iterators.

use kernelsmith::prelude::*;

const LIMIT: i32 = 40;

#[test]
fn match_takes_literals_ranges_alternatives_bindings_and_guards() {
    #[elementwise]
    fn classify(x: i32) -> [i32; 4] {
        let kind = match x {
            0 => 1,
            -1 | 3 | 5 => 2,
            small @ (1..=9 | -9..-4) if small % 2 == 0 => small * 100,
            LIMIT => 3,
            i32::MIN..0 => 4,
            big @ LIMIT.. => big,
            _ => 5,
        };
        let digit = match x as u8 {
            byte @ b'0'..=b'9' => i32::from(byte - b'0'),
            _ => -1,
        };
        let pair = match (x % 3, x > 7, [x, 1, 2]) {
            (0, true, _) | (_, _, [4, ..]) => 1,
            (rest, false, [.., last]) => rest + last,
            _ if matches!(x as f32 / 4.0, 2.0..3.0 | 5.0) => 8,
            _ => 9,
        };
        [kind, digit, pair, if let 10..20 = x { 1 } else { 0 }]
    }
    assert_eq!(agree!(classify, -12..64), 0);
}

#[test]
fn loops_break_continue_and_return() {
    #[elementwise]
    fn search(target: u32) -> [u32; 4] {
        let mut visits = 0;
        'rows: for row in (1..=8).rev() {
            for column in (row..20).step_by(3) {
                if column % 5 == 0 {
                    continue 'rows;
                } else if row * column == target {
                    break 'rows;
                } else if column == target {
                    continue;
                }
                visits += 1;
            }
        }
        let mut n = target;
        let root = loop {
            if n * n <= target {
                break n;
            }
            n -= 1;
        };
        let sign = 'sign: {
            while let 1.. = n {
                n /= 2;
                if n == 3 {
                    break 'sign 7;
                }
            }
            0
        };
        if target == 13 {
            return [13; 4];
        }
        [visits, root, sign, n]
    }
    assert_eq!(agree!(search, 0..100), 0);
}

#[helper]
fn cube(x: u32) -> u32 {
    x * x * x
}

#[test]
fn ranges_and_arrays_are_iterators() {
    #[elementwise]
    fn series(n: u32) -> [f64; 6] {
        let harmonic: f32 = (1..n).map(|k| 1.0 / k as f32).sum();
        let (low, high) = (0..n).fold((1.0, 1.0), |(low, high), _| (high, low + high));
        let weights = [0.5, 0.25, f64::from(n)];
        let dot = weights.iter().enumerate().map(|(i, weight)| i as f64 * weight).sum();
        let odd: u32 = (0..=n).rev().step_by(2).filter(|k| k % 3 != 0).map(cube).sum();
        let nested = (0..n).map(|i| (0..i).map(|j| i ^ j).sum::<u32>()).fold(0, u32::max);
        [harmonic.into(), low / high, dot, odd.into(), nested.into(), weights.iter().copied().product()]
    }
    assert_eq!(agree!(series, 0..30), 0);
}

#[test]
fn each_kind_of_assertion_faults() {
    #[elementwise]
    fn picky(x: i32) -> i32 {
        assert!(x != 1, "{x} is one");
        assert_ne!(x, 2);
        assert_eq!(x % 100, x, "too large");
        debug_assert!(x != 3);
        match x {
            4 => panic!("four"),
            5 => unreachable!(),
            6 => todo!(),
            7 => unimplemented!(),
            _ => x,
        }
    }
    assert_eq!(agree!(picky, 0..=100), 7 + usize::from(cfg!(debug_assertions)));
}
