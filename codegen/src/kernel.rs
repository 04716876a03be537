//! A lowered kernel, and what the runtime needs to know about it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::ptr;

use crate::ir::{self, Mode, Section, Validated};
use crate::site::{Failure, Site};
use crate::syntax::Description;
use crate::types::Type;
use crate::{lower, reach};

/// The furthest that a stencil may read from its cell, along any axis.
pub const MAX_RADIUS: usize = 32_768;

/// The options of a kernel's attribute.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub radius: Option<usize>,
    pub fast_math: bool,
}

/// Why a kernel, or a launch of it, cannot be turned into CUDA C.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported(pub String);

impl Unsupported {
    /// For a mistake of the code generator's own, which one of its checks has caught.
    pub(crate) fn internal(mistake: impl fmt::Display) -> Self {
        Self(format!("{mistake}; this is a bug in Kernelsmith"))
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One component of a parameter. A tuple parameter gives several of these, all with its name.
#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub ty: Type,
    /// For a window, how far the kernel reads along each axis.
    pub radius: Vec<usize>,
    /// The same for the low and the high side of each axis.
    pub sides: Vec<[usize; 2]>,
    /// For a window, whether any offset may be other than along a single axis.
    pub reads_diagonals: bool,
}

#[derive(Debug)]
pub struct Kernel {
    pub(crate) function: Validated,
    pub file: &'static str,
    pub line: u32,
    pub parameters: Vec<Parameter>,
    /// The components of the result.
    pub results: Vec<Type>,
    /// For each result component that is a view, the parameter components that it may be a part of.
    pub result_sources: Vec<Vec<usize>>,
}

impl Kernel {
    /// Lowers and analyses a function. `overflow_checks` finds the setting of the crate that compiles the host's loop
    /// over the kernel.
    pub fn new(
        description: &Description,
        options: Options,
        overflow_checks: fn() -> bool,
    ) -> Result<Self, Unsupported> {
        Self::within(None, None, description, options, overflow_checks)
    }

    /// The same, with a stencil's stated radius narrowed to one that has leading zeros to make three axes, or for a
    /// section of its arrays.
    pub fn within(
        narrowed: Option<[usize; 3]>,
        section: Option<Section>,
        description: &Description,
        options: Options,
        overflow_checks: fn() -> bool,
    ) -> Result<Self, Unsupported> {
        let radius = narrowed.unwrap_or([options.radius.unwrap_or(0); 3]);
        match (narrowed.and_then(|narrowed| narrowed.into_iter().max()), options.radius) {
            (Some(_), None) => return Err(Unsupported("it states no radius for `within` to narrow".into())),
            (Some(widest), Some(stated)) if widest > stated => {
                return Err(Unsupported(format!("`within` was given {widest}, and it states a radius of {stated}")));
            }
            _ => {}
        }
        let (check_radius, fast_math) = (options.radius.is_some(), options.fast_math);
        let mode = Mode { check_radius, radius, fast_math, overflow_checks: None, section };
        let function = lower::lower(description, mode, overflow_checks)?;
        let reach = reach::analyse(&function);
        let mut parameters = Vec::new();
        for ((name, _), ty) in description.syntax.parameters.iter().zip(&description.parameters) {
            for ty in ty.components() {
                let radius = match (&ty, options.radius) {
                    (Type::Window(_, rank), Some(_)) => radius[3 - rank..].to_vec(),
                    (Type::Window(_, rank), None) => reach.radius(parameters.len(), *rank).ok_or_else(|| {
                        Unsupported(format!(
                            "the offsets into `{name}` are not all literals, constants or counters of constant loops; \
                             state how far they go with `#[stencil(radius = R)]`"
                        ))
                    })?,
                    _ => Vec::new(),
                };
                if let Some(radius) = radius.iter().find(|radius| **radius > MAX_RADIUS) {
                    return Err(Unsupported(format!("`{name}` has radius {radius}, and the limit is {MAX_RADIUS}")));
                }
                let found = options.radius.is_none().then(|| reach.sides(parameters.len(), radius.len())).flatten();
                let reads_diagonals = found.is_none() || reach.reads_diagonals(parameters.len());
                let sides = found.unwrap_or_else(|| radius.iter().map(|radius| [*radius; 2]).collect());
                parameters.push(Parameter { name, ty, radius, sides, reads_diagonals });
            }
        }
        let results = function.result.components();
        let result_sources = reach.result_sources(&function.result);
        if results.iter().zip(&result_sources).any(|(ty, sources)| matches!(ty, Type::View(..)) && sources.is_empty()) {
            return Err(Unsupported("it never returns, so the shape of its result is unknown".into()));
        }
        let syntax = description.syntax;
        Ok(Self { function, file: syntax.file, line: syntax.line, parameters, results, result_sources })
    }

    pub fn name(&self) -> &'static str {
        self.function.name
    }

    /// Its IR and that of its helpers, as text. `tests/snapshots/ir.rs` shows how to get it for a function.
    #[doc(hidden)]
    pub fn ir(&self) -> String {
        ir::print::with_helpers(&self.function)
    }

    /// Whether it has a loop whose length depends on data.
    pub fn has_open_loop(&self) -> bool {
        self.function.effects.open_loop
    }

    /// Every place where it, or a helper of it, can fail.
    pub fn sites(&self) -> &[Site] {
        &self.function.effects.sites
    }

    /// Roughly how many instructions one call takes. Each loop counts as a fixed, large number of them.
    pub fn cost(&self) -> usize {
        self.function.effects.cost
    }

    /// Whether it may fail, or loop for as long as its data say. Such a kernel must not be given meaningless values.
    pub fn is_guarded(&self) -> bool {
        self.function.effects.guarded()
    }

    /// Whether it, or a helper of it, asks a window for its position.
    pub fn reads_position(&self) -> bool {
        self.function.effects.reads_position
    }

    /// Whether it could tell a section of its arrays from the whole.
    pub fn sees_whole_array(&self) -> bool {
        self.function.effects.reads_position || self.function.effects.reads_window_shape
    }

    /// The section that it was lowered for, and the rank of its windows.
    pub fn section(&self) -> Option<(Section, usize)> {
        Some((self.function.identity.1.section?, self.parameters.iter().map(|one| one.radius.len()).max()?))
    }

    /// Whether its last bits may differ between devices.
    pub fn is_approximate(&self) -> bool {
        self.function.effects.approximate
    }

    /// The total size of the variables in its own body that are not just arguments, and of its result.
    pub fn variable_bytes(&self) -> usize {
        let locals = self.function.locals.iter().enumerate();
        let own = locals.filter(|(index, local)| local.assigned || *index >= self.function.parameter_count);
        own.flat_map(|(_, local)| &local.ty).chain([&self.function.result]).map(Type::size).sum()
    }

    /// The site to report for a failure, given the place that a panic in rustc's build points at.
    ///
    /// Some panics point inside std, and which ones do depends on Rust's version. So that all devices agree, each
    /// reports any such failure in the same way. If only one line can cause it, that line is named. If several can, the
    /// kernel's own line is named.
    pub fn locate(&self, failure: Failure, place: Option<(&str, u32, u32)>) -> Site {
        let alike = || self.sites().iter().filter(|site| discriminant(&site.failure) == discriminant(&failure));
        let untracked: Vec<_> = alike().filter(|site| !site.tracked).map(|site| (site.file, site.line)).collect();
        let is_at = |site: &&Site| {
            place.is_some_and(|(file, line, column)| {
                (site.file, site.line) == (file, line) && (site.column == 0 || site.column == column)
            })
        };
        match (alike().find(is_at).filter(|site| !untracked.contains(&(site.file, site.line))), &untracked[..]) {
            (Some(site), _) if matches!(failure, Failure::Assertion(_)) => *site,
            (Some(site), _) => Site { failure, ..*site },
            (None, &[(file, line)]) => Site { failure, file, line, column: 0, tracked: false },
            (None, _) => Site { failure, file: self.file, line: self.line, column: 0, tracked: false },
        }
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(&*self.function, &*other.function)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(&*self.function, state);
    }
}
