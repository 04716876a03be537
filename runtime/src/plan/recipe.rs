//! Remembers the plans that are one pass. For a small call, planning would take longer than the work.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use kernelsmith_codegen::fusion::{Along, Fusion, Job, Operand, Pattern};
use kernelsmith_codegen::geometry::{Shape, Strides};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::execute::on_device;
use super::{Feed, Plan, Stage};
use crate::data::layout::Status;
use crate::graph::boundary::Edges;
use crate::graph::node::{Kind, Lane, Node, fresh_id};
use crate::registry::Registered;
use crate::{Device, Result};

const MAX_NODES: usize = 16;
const MAX_WORDS: usize = 96;
/// For each thread. They are all forgotten when there are more.
const MAX_RECIPES: usize = 256;

/// `None` for a graph whose plan is not one pass.
type Recipes = FxHashMap<Box<[usize]>, Option<Rc<Recipe>>>;

thread_local! {
    static RECIPES: RefCell<Recipes> = RefCell::default();
}

/// A small graph's nodes, and words that say all that its plan depends on. Those hold no address and no value.
pub struct Sketch<'g> {
    nodes: [Option<&'g Node>; MAX_NODES],
    node_count: usize,
    words: [usize; MAX_WORDS],
    word_count: usize,
}

pub struct Recipe {
    number: u64,
    fusion: Fusion,
    functions: SmallVec<[&'static Registered; 2]>,
    domain: Shape,
    along: Along,
    ingredients: Vec<Ingredient>,
    /// For each of the fusion's outputs, which result it is.
    results: Vec<usize>,
    can_fail: bool,
}

/// An input, by the numbers that a sketch gives to nodes.
struct Ingredient {
    leaf: usize,
    strides: Strides,
    /// For a window, the node that reads it, and which of that node's it is.
    window: Option<(usize, usize)>,
}

impl<'g> Sketch<'g> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { nodes: [None; MAX_NODES], node_count: 0, words: [0; MAX_WORDS], word_count: 0 }
    }

    pub fn recipe(&mut self, roots: &'g [Lane]) -> Option<Rc<Recipe>> {
        // A kernel's types fix those of its inputs, and nothing would fix that of an array alone.
        roots.iter().try_for_each(|root| (!root.node.is_leaf()).then(|| self.lane(root))?)?;
        let words = &self.words[..self.word_count];
        let remembered = RECIPES.try_with(|recipes| {
            let mut recipes = recipes.borrow_mut();
            if let Some(known) = recipes.get(words) {
                return known.clone();
            }
            if recipes.len() == MAX_RECIPES {
                recipes.clear();
            }
            let recipe = self.learn(&Plan::new(roots).ok()?).map(Rc::new);
            recipes.entry(words.into()).or_insert(recipe).clone()
        });
        remembered.ok().flatten()
    }

    fn nodes(&self) -> impl Iterator<Item = &'g Node> + Clone {
        self.nodes[..self.node_count].iter().copied().flatten()
    }

    fn node(&self, number: usize) -> &'g Node {
        self.nodes[number].expect("a sketch with the same words has it")
    }

    #[inline(always)]
    fn word(&mut self, word: usize) -> Option<()> {
        *self.words.get_mut(self.word_count)? = word;
        self.word_count += 1;
        Some(())
    }

    #[inline(always)]
    fn shape(&mut self, tag: usize, shape: &[usize]) -> Option<()> {
        self.word(tag << 8 | shape.len())?;
        shape.iter().try_for_each(|length| self.word(*length))
    }

    /// Gives `None` for a graph that is too large, or has a node that is never part of a recipe.
    fn lane(&mut self, lane: &'g Lane) -> Option<()> {
        let node = &*lane.node;
        let known = self.nodes().position(|known| std::ptr::eq(known, node));
        // Kernels are evaluated in the order that they were described, and what is in one place is loaded once.
        let is_related = |other: &Node| match (&node.kind, &other.kind) {
            (Kind::Array(own), Kind::Array(other)) => {
                Arc::ptr_eq(&own.storage, &other.storage) && own.offset == other.offset
            }
            _ => !node.is_leaf() && other.id < node.id,
        };
        let related = self.nodes().fold(0, |bits, other| bits << 1 | usize::from(is_related(other)));
        self.word(lane.index << 32 | related << 8 | known.unwrap_or(MAX_NODES))?;
        if known.is_some() {
            return Some(());
        }
        *self.nodes.get_mut(self.node_count)? = Some(node);
        self.node_count += 1;
        let function = match &node.kind {
            Kind::Constant(_) => return self.shape(0, &[]),
            Kind::Array(layout) => {
                self.shape(1, &layout.shape)?;
                return layout.strides.iter().try_for_each(|stride| self.word(*stride as usize));
            }
            Kind::Positions(axis) => return self.shape(2 | axis << 8, &node.lanes[0].1),
            Kind::Pointwise { function, .. } | Kind::Pairwise(function) => self.shape(3, &[]).map(|()| function)?,
            Kind::Sequential { pattern, function: Some(function), along, .. } => {
                let scan = if let Pattern::Scan { exclusive, .. } = pattern { 1 + usize::from(*exclusive) } else { 0 };
                self.shape(4 | scan << 8 | along.axes.start << 16 | along.axes.end << 24, &node.lanes[0].1)?;
                function
            }
            _ => return None,
        };
        self.word(std::ptr::from_ref(*function).addr())?;
        node.inputs.iter().try_for_each(|input| self.lane(input))
    }

    fn learn(&self, plan: &Plan) -> Option<Recipe> {
        let [Stage::Launch(launch)] = &plan.stages[..] else { return None };
        let ingredient = |feed: &Feed| {
            let leaf = self.nodes().position(|node| std::ptr::eq(&node.lanes[0].1, feed.shape))?;
            let is_fed = |edges: &Edges| std::ptr::eq(&edges.kinds[..], feed.edges);
            let mut nodes = self.nodes().enumerate();
            let window = nodes.find_map(|(number, node)| Some((number, edges_of(node).iter().position(is_fed)?)));
            Some(Ingredient { leaf, strides: feed.strides.clone(), window })
        };
        let result = |slot| plan.results.iter().position(|result| result == slot);
        (!launch.has_nothing_to_do()).then_some(Recipe {
            number: fresh_id(),
            fusion: launch.fusion.clone(),
            functions: launch.functions.clone(),
            domain: launch.domain.clone(),
            along: launch.along.clone(),
            ingredients: launch.feeds.iter().map(ingredient).collect::<Option<_>>()?,
            results: launch.outputs.iter().map(result).collect::<Option<_>>()?,
            can_fail: plan.can_fail,
        })
    }
}

fn edges_of(node: &Node) -> &[Edges] {
    if let Kind::Pointwise { edges, .. } = &node.kind { edges } else { &[] }
}

impl Recipe {
    /// Runs the sketch's graph. `result` gives the address of each result.
    pub fn run(&self, sketch: &Sketch, device: &Device, result: impl Fn(usize) -> u64) -> Result<Status> {
        let mut operands = SmallVec::<[Operand; 4]>::new();
        for Ingredient { leaf, strides, window } in &self.ingredients {
            let leaf = sketch.node(*leaf);
            let mut operand = Operand { shape: &leaf.lanes[0].1, strides, ..Operand::default() };
            match &leaf.kind {
                Kind::Array(layout) => operand.address = layout.address(),
                Kind::Constant(bytes) => operand.bytes = bytes.as_slice(),
                _ => {}
            }
            if let Some(edges) = window.map(|(reader, number)| &edges_of(sketch.node(reader))[number]) {
                (operand.edges, operand.bytes) = (&edges.kinds, edges.outside.as_slice());
            }
            operands.push(operand);
        }
        let mut outputs = SmallVec::<[u64; 4]>::new();
        self.results.iter().for_each(|number| outputs.push(result(*number)));
        let job = Job { along: self.along.clone(), ..Job::new(&self.fusion, &self.domain, &operands, &outputs) };
        let statuses = sketch
            .nodes()
            .filter_map(|node| if let Kind::Array(layout) = &node.kind { Some(&layout.status) } else { None });
        on_device(device, statuses, self.can_fail, |backend| backend.launch_recipe(self.number, &self.functions, &job))
    }
}
