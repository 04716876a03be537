//! PTX's fundamental types.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Also untyped bits and predicates.
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    /// Whether this is two 16-bit floats, as in `f16x2`.
    pub is_pair: bool,
}

impl Type {
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);

    pub const fn new(kind: Kind, bits: u32) -> Self {
        Self { kind, bits, is_pair: false }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            "pred" => (Kind::Unsigned, 1),
            "f16" => (Kind::Float, 16),
            "f32" => (Kind::Float, 32),
            "f64" => (Kind::Float, 64),
            "bf16" => (Kind::BrainFloat, 16),
            "f16x2" | "bf16x2" => {
                let half = Self::named(name.strip_suffix("x2")?)?;
                return Some(Self { bits: 32, is_pair: true, ..half });
            }
            _ => match name.split_at_checked(1)? {
                ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => (Kind::Unsigned, bits.parse().ok()?),
                ("s", bits @ ("8" | "16" | "32" | "64")) => (Kind::Signed, bits.parse().ok()?),
                _ => return None,
            },
        };
        Some(Self::new(kind, bits))
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// Maps a register's bits to a number whose unsigned order is this integer type's order.
    #[inline]
    pub fn sort_key(self, value: u64) -> u64 {
        value & self.mask() ^ self.sign_bit()
    }

    /// Truncates a register to this type, and extends it to 64 bits by the type's sign.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        self.sort_key(value).wrapping_sub(self.sign_bit())
    }

    /// The number that a register holds as this integer type.
    #[inline]
    pub fn value(self, value: u64) -> i128 {
        i128::from(self.sort_key(value)) - i128::from(self.sign_bit())
    }

    /// The bits of this integer type's nearest value.
    pub fn saturate(self, value: i128) -> u64 {
        let lowest = -i128::from(self.sign_bit());
        value.clamp(lowest, lowest + i128::from(self.mask())) as u64
    }

    #[inline]
    fn sign_bit(self) -> u64 {
        u64::from(self.is_signed()) << (self.bits - 1)
    }
}
