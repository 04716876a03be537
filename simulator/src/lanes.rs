//! Values and masks that span the 32 lanes of a warp.

pub const WARP_SIZE: usize = 32;

/// One register of a warp. Bits beyond a value's width are arbitrary, so every reader truncates.
/// A predicate is bit 0.
pub type Lanes = [u64; WARP_SIZE];

/// One bit for each lane.
pub type Mask = u32;

pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Faster than [`lanes_of`] for a whole warp, whose loop can be unrolled.
#[inline(always)]
pub fn for_each_lane(mask: Mask, mut body: impl FnMut(usize)) {
    if mask == Mask::MAX {
        for lane in 0..WARP_SIZE {
            body(lane);
        }
    } else {
        for lane in lanes_of(mask) {
            body(lane);
        }
    }
}

pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % WARP_SIZE
}

#[inline]
pub fn lanes_where(values: &Lanes, test: impl Fn(u64) -> bool) -> Mask {
    let mut mask = 0;
    for (lane, &value) in values.iter().enumerate() {
        mask |= Mask::from(test(value)) << lane;
    }
    mask
}

/// Unlike `array::map`, this is reliably vectorised.
#[inline(always)]
pub fn map_lanes(values: &Lanes, function: impl Fn(u64) -> u64) -> Lanes {
    let mut mapped = [0; WARP_SIZE];
    for lane in 0..WARP_SIZE {
        mapped[lane] = function(values[lane]);
    }
    mapped
}

pub fn true_lanes(predicate: &Lanes) -> Mask {
    lanes_where(predicate, |value| value & 1 != 0)
}

#[inline(always)]
pub fn write_masked(target: &mut Lanes, values: &Lanes, mask: Mask) {
    if mask == Mask::MAX {
        *target = *values;
    } else {
        blend(target, values, mask);
    }
}

fn blend(target: &mut Lanes, values: &Lanes, mask: Mask) {
    for lane in 0..WARP_SIZE {
        let selected = (u64::from(mask) >> lane & 1).wrapping_neg();
        target[lane] = values[lane] & selected | target[lane] & !selected;
    }
}
