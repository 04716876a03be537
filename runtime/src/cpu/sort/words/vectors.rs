//! The two halves of a quicksort, for vectors of any width.

#![allow(clippy::missing_safety_doc, reason = "every function here has the conditions that `Vector` states")]

use super::Word;

/// The vectors that a split reads from one end before it chooses an end again.
const BATCH: usize = 4;

/// A vector of words.
///
/// # Safety
/// Each function needs the instructions that its type is for, and a pointer needs room for the lanes that it names.
pub trait Vector: Copy {
    type Word: Word;
    const LANES: usize;

    unsafe fn splat(word: Self::Word) -> Self;
    unsafe fn load(from: *const Self::Word) -> Self;
    /// The lanes from `count` on get the largest word.
    unsafe fn load_first(from: *const Self::Word, count: usize) -> Self;
    unsafe fn store_first(self, to: *mut Self::Word, count: usize);
    /// The lesser and the greater word of each lane.
    unsafe fn ordered(self, other: Self) -> [Self; 2];
    /// Each lane takes the word of the lane whose number differs from its own in these bits.
    unsafe fn exchanged(self, bits: usize) -> Self;
    /// The lanes whose numbers have this bit take the other vector's words.
    unsafe fn blended(self, other: Self, bit: usize) -> Self;
    /// Puts the words that are below the pivot first, and then the lanes from `count` on, and counts those two kinds.
    unsafe fn parted(self, pivot: Self, count: usize) -> (Self, usize);
}

/// Moves the words that are below the pivot to the front, and counts them.
///
/// A batch from each end is held in registers. That leaves gaps, which the words that are read next are written into.
///
/// # Safety
/// The processor has the vector's instructions.
#[inline(always)]
pub unsafe fn split<V: Vector>(words: &mut [V::Word], pivot: V::Word) -> usize {
    let (start, batch) = (words.as_mut_ptr(), BATCH * V::LANES);
    assert!(words.len() >= 2 * batch);
    // SAFETY: the two gaps add up to two batches. Each read widens the narrower one by as much as is then written, so both
    // have room for a whole vector at every write. Once all words are read, the gaps are one.
    unsafe {
        let (pivot, end) = (V::splat(pivot), start.add(words.len()));
        let (mut low, mut high, mut front, mut back) = (start, end, start.add(batch), end.sub(batch));
        let mut held = [pivot; 2 * BATCH];
        for n in 0..BATCH {
            (held[n], held[BATCH + n]) = (V::load(start.add(n * V::LANES)), V::load(back.add(n * V::LANES)));
        }
        macro_rules! write {
            ($vector:expr, $count:expr) => {
                let (parted, first) = $vector.parted(pivot, $count);
                parted.store_first(low, V::LANES);
                parted.store_first(high.sub(V::LANES), V::LANES);
                (low, high) = (low.add(first + $count - V::LANES), high.sub(V::LANES - first));
            };
        }
        macro_rules! take_in_runs_of {
            ($vectors:expr) => {
                while back.offset_from_unsigned(front) >= $vectors * V::LANES {
                    let is_front = front.offset_from_unsigned(low) <= high.offset_from_unsigned(back);
                    let from = if is_front { front } else { back.sub($vectors * V::LANES) };
                    (front, back) = if is_front { (front.add($vectors * V::LANES), back) } else { (front, from) };
                    let mut run = [pivot; $vectors];
                    for (n, vector) in run.iter_mut().enumerate() {
                        *vector = V::load(from.add(n * V::LANES));
                    }
                    for vector in run {
                        write!(vector, V::LANES);
                    }
                }
            };
        }
        take_in_runs_of!(BATCH);
        take_in_runs_of!(1);
        write!(V::load(front), back.offset_from_unsigned(front));
        for vector in held {
            write!(vector, V::LANES);
        }
        low.offset_from_unsigned(start)
    }
}

/// Sorts up to `ROWS` vectors of words with a bitonic network.
///
/// Every comparison puts the lesser word first. So the vectors that would bring `ROWS` to a power of two can be left
/// out, as if they held the largest word.
///
/// # Safety
/// The processor has the vector's instructions.
#[inline(always)]
pub unsafe fn finish<V: Vector, const ROWS: usize>(words: &mut [V::Word]) {
    let (start, length) = (words.as_mut_ptr(), words.len());
    let count = |row: usize| length.saturating_sub(row * V::LANES).min(V::LANES);
    // SAFETY: the caller's promise, and only the lanes that are inside the slice are read and written.
    unsafe {
        let mut rows = [V::splat(V::Word::MAX); ROWS];
        for (number, row) in rows.iter_mut().enumerate() {
            *row = sorted_lanes(V::load_first(start.wrapping_add(number * V::LANES), count(number)));
        }
        merge::<V, ROWS, 1>(&mut rows);
        merge::<V, ROWS, 2>(&mut rows);
        merge::<V, ROWS, 4>(&mut rows);
        merge::<V, ROWS, 8>(&mut rows);
        for (number, row) in rows.into_iter().enumerate() {
            row.store_first(start.wrapping_add(number * V::LANES), count(number));
        }
    }
}

/// Orders each pair of lanes whose numbers differ in these bits. A pair that would reach outside the vector is left out.
#[inline(always)]
unsafe fn compared<V: Vector>(vector: V, bits: usize) -> V {
    if bits >= V::LANES {
        return vector;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let [lesser, greater] = vector.ordered(vector.exchanged(bits));
        lesser.blended(greater, 1 << bits.ilog2())
    }
}

#[inline(always)]
unsafe fn sorted_lanes<V: Vector>(mut vector: V) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        vector = compared(compared(compared(vector, 1), 3), 1);
        if V::LANES >= 8 {
            vector = compared(compared(compared(vector, 7), 2), 1);
        }
        if V::LANES >= 16 {
            vector = compared(compared(compared(compared(vector, 15), 4), 2), 1);
        }
    }
    vector
}

/// Merges each two neighbouring runs of `RUN` sorted rows.
#[inline(always)]
unsafe fn merge<V: Vector, const ROWS: usize, const RUN: usize>(rows: &mut [V; ROWS]) {
    if RUN >= ROWS {
        return;
    }
    // SAFETY: the caller's promise.
    unsafe {
        // The later run's lanes stay reversed, which the steps within each row do not mind.
        for later in 0..ROWS {
            if later & RUN != 0 {
                let earlier = later ^ (2 * RUN - 1);
                [rows[earlier], rows[later]] = rows[earlier].ordered(rows[later].exchanged(V::LANES - 1));
            }
        }
        compare_rows(rows, if RUN > 4 { 4 } else { 0 });
        compare_rows(rows, if RUN > 2 { 2 } else { 0 });
        compare_rows(rows, if RUN > 1 { 1 } else { 0 });
        for row in rows {
            *row = compared(compared(compared(compared(*row, 8), 4), 2), 1);
        }
    }
}

/// Orders each pair of rows whose numbers differ in this bit.
#[inline(always)]
unsafe fn compare_rows<V: Vector, const ROWS: usize>(rows: &mut [V; ROWS], bit: usize) {
    for later in 0..ROWS {
        if later & bit != 0 {
            // SAFETY: the caller's promise.
            [rows[later - bit], rows[later]] = unsafe { rows[later - bit].ordered(rows[later]) };
        }
    }
}
