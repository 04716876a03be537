//! Sorts unsigned integers, which every other sort on the CPU is reduced to. Equal words cannot be told apart, so this
//! sort need not be stable.

#[cfg(target_arch = "x86_64")]
mod vectors;
#[cfg(target_arch = "x86_64")]
mod x86;

/// The fewest words that are worth another thread's time.
pub const SHARED_LENGTH: usize = 1 << 14;

pub trait Word: Copy + Ord + Send + Sync + Into<u64> + 'static {
    const MIN: Self;
    const MAX: Self;

    fn truncated(bits: u64) -> Self;
    /// The fastest loops that this processor can run.
    fn loops() -> Loops<Self>;
}

macro_rules! word {
    ($($word:ident $vectors:ident),*) => {$(
        impl Word for $word {
            const MIN: Self = 0;
            const MAX: Self = $word::MAX;

            #[inline(always)]
            fn truncated(bits: u64) -> Self {
                bits as Self
            }

            fn loops() -> Loops<Self> {
                #[cfg(target_arch = "x86_64")]
                if let Some(loops) = x86::$vectors().into_iter().flatten().next() {
                    return loops;
                }
                Loops::PLAIN
            }
        }
    )*};
}
word!(u32 narrow_loops, u64 wide_loops);

/// The two halves of a quicksort. Whoever makes a value of this type has checked that the processor can run them.
#[derive(Clone, Copy)]
pub struct Loops<W> {
    /// The most words that `finish` takes. `split` takes any more than this.
    longest: usize,
    finish: unsafe fn(&mut [W]),
    /// Moves the words that are below a pivot to the front, and counts them.
    split: unsafe fn(&mut [W], W) -> usize,
}

impl<W: Word> Loops<W> {
    /// Without vectors, splitting only serves to give each thread a part for the standard library's sort.
    const PLAIN: Self = Self { longest: 16 * SHARED_LENGTH, finish: <[W]>::sort_unstable, split: split_plainly };

    /// With `shares`, other threads may take some of the work.
    #[inline]
    pub fn sort(&self, words: &mut [W], shares: bool) {
        if words.len() <= self.longest {
            // SAFETY: the processor can run it, and the words are few enough.
            return unsafe { (self.finish)(words) };
        }
        self.sort_between(words, [W::MIN, W::MAX], 2 * words.len().ilog2() + 4, shares);
    }

    /// No word is outside the bounds. After `splits` more splits, the pivots are taken to be hopeless.
    fn sort_between(&self, mut words: &mut [W], [mut least, most]: [W; 2], mut splits: u32, shares: bool) {
        while least < most {
            if words.len() <= self.longest {
                return self.sort(words, false);
            }
            let Some(left) = splits.checked_sub(1) else { return words.sort_unstable() };
            splits = left;
            // A pivot just above the least value sets all copies of that value aside.
            let pivot = self.pivot(words).max(W::truncated(least.into() + 1));
            // SAFETY: the processor can run it, and there are enough words.
            let count = unsafe { (self.split)(words, pivot) };
            let (low, high) = words.split_at_mut(count);
            let is_shared = shares && low.len().min(high.len()) >= SHARED_LENGTH;
            let mut sort_low = || self.sort_between(low, [least, W::truncated(pivot.into() - 1)], splits, shares);
            if is_shared {
                rayon::join(sort_low, || self.sort_between(high, [pivot, most], splits, shares));
                return;
            }
            sort_low();
            (words, least) = (high, pivot);
        }
    }

    /// The median of some evenly spaced words.
    fn pivot(&self, words: &[W]) -> W {
        if words.len() < 2048 {
            let median = |[a, b, c]: [W; 3]| a.min(b).max(a.max(b).min(c));
            let step = words.len() / 9;
            return median([0, 3, 6].map(|first| median([0, 1, 2].map(|n| words[(first + n) * step + step / 2]))));
        }
        let step = words.len() / 32;
        let mut sample: [W; 32] = std::array::from_fn(|n| words[n * step + (n * n) % 61]);
        self.sort(&mut sample, false);
        sample[16]
    }
}

fn split_plainly<W: Word>(words: &mut [W], pivot: W) -> usize {
    let mut count = 0;
    for at in 0..words.len() {
        let is_low = words[at] < pivot;
        words.swap(count, at);
        count += usize::from(is_low);
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A program only ever takes the first of these, so the others are tried here.
    fn check<W: Word + std::fmt::Debug>(all: impl IntoIterator<Item = Option<Loops<W>>>) {
        let scrambled = |at: usize| (at as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23).wrapping_pow(3);
        let patterns: [&dyn Fn(usize) -> u64; 5] =
            [&scrambled, &|at| scrambled(at) % 3, &|at| !(scrambled(at) % 2), &|at| at as u64, &|at| !(at as u64 % 97)];
        for loops in all.into_iter().flatten().chain([Loops { longest: 40, ..Loops::PLAIN }]) {
            for (length, pattern) in (0..600).chain([5000, 70_000]).flat_map(|length| patterns.map(|it| (length, it))) {
                let mut words: Vec<_> = (0..length).map(|at| W::truncated(pattern(at))).collect();
                let mut expected = words.clone();
                expected.sort_unstable();
                loops.sort(&mut words, true);
                assert!(words == expected, "{length} words, of which {} are finished at once", loops.longest);
            }
        }
    }

    #[test]
    fn every_set_of_instructions_sorts_as_the_standard_library_does() {
        #[cfg(target_arch = "x86_64")]
        let (narrow, wide) = (x86::narrow_loops(), x86::wide_loops());
        #[cfg(not(target_arch = "x86_64"))]
        let (narrow, wide) = (None, None);
        check::<u32>(narrow);
        check::<u64>(wide);
    }
}
