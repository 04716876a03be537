//! Resolves names to registers, addresses and labels.

use super::builder::{Builder, Decoded};
use super::scope::{Scope, Symbol};
use crate::lanes::WARP_SIZE;
use crate::memory::address::{LOCAL, shared_address};
use crate::program::{Action, Extent, Preset, Register};
use crate::ptx::{Space, Type, Variable};
use crate::settings::SETTINGS;

impl<'a> Builder<'a> {
    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("declarations are inside a function")
    }

    pub fn declare_registers(&mut self, name: &'a str, count: Option<u64>, ty: Type) {
        let first = self.register_count;
        self.register_count += count.unwrap_or(1) as Register;
        if ty.bits == 1 {
            self.predicates.push(first..self.register_count);
        }
        match count {
            Some(count) => self.innermost().ranges.push((name, first, count as Register)),
            None => self.innermost().declare(name, Symbol::Register(first)),
        }
    }

    pub fn declare_variable(&mut self, variable: &'a Variable<'a>) -> Decoded {
        let address = match variable.space {
            Space::Shared => self.place_shared(variable),
            // The arguments of calls live in local memory too.
            Space::Local | Space::Param => {
                let offset = self.local_in_use.next_multiple_of(variable.alignment);
                self.local_in_use = offset + variable.size;
                self.local_bytes = self.local_bytes.max(self.local_in_use);
                LOCAL + offset as u64
            }
            _ => {
                return Err(format!("`{}` must be declared outside the function", variable.name));
            }
        };
        self.innermost().declare(variable.name, Symbol::Variable(variable.space, address));
        Ok(())
    }

    fn place_shared(&mut self, variable: &Variable) -> u64 {
        if variable.size == 0 {
            return shared_address(0, self.shared[0]);
        }
        let declaration = std::ptr::from_ref(variable).addr();
        *self.shared_addresses.entry(declaration).or_insert_with(|| {
            let extent = Extent::after(&self.shared, variable.size, variable.alignment);
            self.shared.push(extent);
            shared_address(self.shared.len() - 1, extent)
        })
    }

    pub fn symbol(&mut self, name: &str) -> Decoded<Symbol<'a>> {
        let visible = &self.scopes[self.frames.last().map_or(0, |frame| frame.first_scope)..];
        if let Some(symbol) = visible.iter().rev().find_map(|scope| scope.find(name)) {
            return Ok(symbol);
        }
        let module = self.module;
        if let Some(variable) = module.syntax.variables.iter().find(|variable| variable.name == name) {
            let address = module.addresses.get(name).copied().unwrap_or_else(|| self.place_shared(variable));
            return Ok(Symbol::Variable(variable.space, address));
        }
        self.special_register(name).map(Symbol::Register).ok_or_else(|| format!("unknown name `{name}`"))
    }

    fn special_register(&mut self, name: &str) -> Option<Register> {
        let (name, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&letter| letter == axis);
        let lanes_from = |lane: u64| u64::from(u32::MAX) << (lane % WARP_SIZE as u64);
        let preset = match name {
            "%tid" => Preset::Thread(axis?),
            "%ntid" => Preset::BlockSize(axis?),
            "%ctaid" => Preset::Block(axis?),
            "%nctaid" => Preset::GridSize(axis?),
            "%laneid" => Preset::Lane,
            "%warpid" => Preset::Warp,
            "%smid" => Preset::Sm,
            "%nsmid" => Preset::Constant(SETTINGS.card.sms.into()),
            "%dynamic_smem_size" => Preset::DynamicSharedBytes,
            "WARP_SZ" => Preset::Constant(WARP_SIZE as u64),
            "%lanemask_eq" | "%lanemask_ge" | "%lanemask_gt" | "%lanemask_le" | "%lanemask_lt" => {
                let shift = u32::from(name.ends_with("gt") || name.ends_with("le"));
                let invert = if name.starts_with("%lanemask_l") { u64::MAX } else { 0 };
                let only_own = name.ends_with("eq");
                let lane = self.preset(Preset::Lane);
                return Some(self.compute([lane], move |[lane]| {
                    let from = lanes_from(lane);
                    if only_own { from & from.wrapping_neg() } else { from << shift ^ invert }
                }));
            }
            "%clock" | "%clock64" | "%globaltimer" => {
                let register = self.new_register();
                self.emit(Action::Clock, None, &[], &[register]);
                return Some(register);
            }
            _ => return None,
        };
        Some(self.preset(preset))
    }

    pub fn register(&mut self, name: &str) -> Decoded<Register> {
        match self.symbol(name)? {
            Symbol::Register(register) => Ok(register),
            _ => Err(format!("`{name}` is not a register")),
        }
    }

    pub fn label(&mut self, name: &str) -> Decoded<usize> {
        match self.symbol(name)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(format!("`{name}` is not a label")),
        }
    }
}
