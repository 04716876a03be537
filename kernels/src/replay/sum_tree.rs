//! A wide tree of sums, for finding a slot by its share of the total mass.
//!
//! A sum is always computed afresh from its children, so rounding never builds up, and it is positive exactly if one of
//! them is. The nodes are laid out as a heap with no root: the first `FAN` are the top level, and the children of
//! node `i` start at `FAN * (i + 1)`.

use kernelsmith::Result;
use kernelsmith::prelude::*;

/// How many children a node has. Each level costs an update several launches, so the tree is wide: a million
/// slots take four levels.
const FAN: usize = 32;

#[derive(Clone, Copy, Element)]
pub struct Node {
    sum: f64,
    /// The least positive mass below it. It means nothing if the sum is 0.
    least: f64,
}

#[helper]
pub fn leaf(mass: f64) -> Node {
    Node { sum: mass, least: mass }
}

#[helper]
fn merge(nodes: View<Node, 1>, first: usize) -> Node {
    let (mut sum, mut least) = (0.0, f64::INFINITY);
    for offset in 0..FAN {
        let child = nodes[first + offset];
        sum += child.sum;
        least = if child.sum > 0.0 && child.least < least { child.least } else { least };
    }
    Node { sum, least }
}

#[elementwise]
fn at_leaf((slot, node): (usize, Node), first_leaf: usize) -> (usize, Node) {
    (slot.wrapping_add(first_leaf), node)
}

/// The index and new value of a changed node's parent.
#[gather]
fn parent(child: usize, nodes: View<Node, 1>) -> (usize, Node) {
    (child / FAN - 1, merge(nodes, child / FAN * FAN))
}

/// The slot at a fraction of the total mass, and the least mass as a share of that slot's.
#[gather]
fn find_slot(fraction: f64, first_leaf: usize, levels: usize, nodes: View<Node, 1>) -> (usize, f64) {
    assert!((0.0..=1.0).contains(&fraction), "a fraction of the total priority must be from 0 to 1");
    let root = merge(nodes, 0);
    assert!(root.sum > 0.0, "cannot sample a replay buffer that is empty, or whose priorities are all zero");
    let (mut first, mut chosen, mut rest) = (0, 0, fraction * root.sum);
    for _ in 0..levels {
        // Rounding can carry `rest` past the end, so the last child with any mass takes what is left.
        let (mut mass, mut offset) = (0.0, 0);
        while offset < FAN && rest >= mass {
            let sum = nodes[first + offset].sum;
            if sum > 0.0 {
                (chosen, rest, mass) = (first + offset, rest - mass, sum);
            }
            offset += 1;
        }
        assert!(mass > 0.0, "an error left an update of this replay buffer's priorities half done");
        first = FAN * (chosen + 1);
    }
    (chosen - first_leaf, root.least / nodes[chosen].sum)
}

pub struct SumTree {
    nodes: Array<Node>,
    first_leaf: usize,
    levels: usize,
}

impl SumTree {
    pub fn new(device: &Device, slots: usize) -> Result<Self> {
        let (mut first_leaf, mut width, mut levels) = (0, FAN, 1);
        while width < slots {
            (first_leaf, width, levels) = (first_leaf + width, width * FAN, levels + 1);
        }
        Ok(Self { nodes: device.zeros([first_leaf + slots.next_multiple_of(FAN)])?, first_leaf, levels })
    }

    /// Where slots repeat, the last leaf wins. Every write depends on all of the changes, so a fault in one stops them
    /// all.
    pub fn set(&mut self, changes: Expr<(usize, Node)>) -> Result<()> {
        let (mut indices, mut values) = at_leaf::on(changes, self.first_leaf).run()?;
        for _ in 1..self.levels {
            scatter(&indices, &values).update(&mut self.nodes)?;
            (indices, values) = parent::on(&indices, &self.nodes).run()?;
        }
        scatter(&indices, &values).update(&mut self.nodes)
    }

    /// The slot at each fraction of the total mass, and the least mass as a share of that slot's.
    pub fn find<'a>(&'a self, fractions: Expr<'a, f64>) -> Expr<'a, (usize, f64)> {
        find_slot::on(fractions, self.first_leaf, self.levels, &self.nodes)
    }
}
