//! Every schedule's tile sizes and depths, for each architecture. No value here changes a bit of any result.
//!
//! `scripts/gpu-kit` sweeps each entry over its listed values, on the benchmarks of the schedule that
//! the first word of its name gives, and prints an arm for [`Tuning::of`].

macro_rules! table {
    ($($(#[$note:meta])* $name:ident = $base:literal of $values:tt,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Tuning {
            $($(#[$note])* pub $name: usize,)*
        }

        pub const BASE: Tuning = Tuning { $($name: $base,)* };

        impl Tuning {
            /// Each entry's name, its value, and the values that it may have.
            pub fn entries(&mut self) -> Vec<(&'static str, &mut usize, &'static [usize])> {
                vec![$((stringify!($name), &mut self.$name, &$values),)*]
            }
        }
    };
}

table! {
    map_threads = 256 of [128, 256, 512],
    /// The packs that a thread loads before it computes any, where the streams are few.
    map_unroll = 4 of [1, 2, 4, 8],

    /// Along the inputs' contiguous axis.
    transpose_height = 32 of [16, 32, 64],
    transpose_width = 64 of [32, 64, 128],

    /// The pieces that a thread loads before it stores any.
    gather_unroll = 4 of [1, 2, 4, 8],
    /// Short rows are spread over this many blocks for each SM, before a block takes more of them.
    gather_blocks_per_sm = 8 of [2, 4, 8, 16, 32],

    reduce_threads = 256 of [128, 256, 512],
    /// The loads that a thread has in flight, along a row and along a column.
    reduce_row_items = 8 of [4, 8, 16],
    reduce_column_items = 16 of [4, 8, 16, 32],
    /// The neighbouring columns that a block reduces together.
    reduce_columns = 32 of [16, 32, 64],

    /// The packs that a thread scans, where they are 128 bits wide. It takes twice as many single elements.
    scan_packs = 4 of [2, 4, 8],

    /// The loads that a thread has in flight.
    topk_unroll = 8 of [4, 8, 16],
    /// Long sequences are cut into enough pieces to give each SM this many warps.
    topk_warps_per_sm = 32 of [16, 32, 48, 64],

    /// The updates that a thread has in flight, as it sorts them or adds them atomically.
    scatter_items = 8 of [4, 8, 16],
    scatter_blocks_per_sm = 4 of [1, 2, 4, 8],

    /// The most cells that a thread computes, in one and two dimensions.
    stencil_cells = 8 of [2, 4, 8, 16],
    stencil_width = 64 of [32, 64, 128, 256],

    /// As for `stencil`, in each plane of three dimensions.
    planes_cells = 8 of [2, 4, 8, 16],
    planes_width = 64 of [32, 64, 128, 256],
    /// A block streams through more planes once there are this many blocks for each SM.
    planes_blocks_per_sm = 16 of [2, 4, 8, 16, 32],
    /// The fewest planes that a block streams through.
    planes_depth = 16 of [4, 8, 16, 32, 64],

    /// A tile in two dimensions is this many warps, each of this many rows of 128 cells, for a state of up to 8 bytes.
    sweep_warps = 8 of [4, 8, 16],
    sweep_rows = 8 of [4, 8, 12, 16],
    /// The steps of a launch, for each 64 rows of its tile, where a step reaches one cell.
    sweep_depth = 8 of [4, 5, 6, 8, 10, 12, 16],
    /// In one dimension, a thread's cells, and the steps of a launch for each 512 cells of its tile.
    line_cells = 16 of [8, 16, 32],
    line_depth = 32 of [16, 32, 64, 128],

    /// The pairs that a thread folds.
    pairwise_rows = 13 of [7, 8, 10, 13, 16],
    pairwise_columns = 4 of [2, 4, 6, 8],
    /// A fold of very few operations has registers for this many rows of 8 pairs.
    pairwise_cheap_rows = 12 of [4, 6, 8, 10, 12],
    /// The bytes of each row that a stage holds in shared memory.
    pairwise_stage_bytes = 128 of [32, 64, 128, 256],
    /// The packs along a row that one turn of the inner loop folds.
    pairwise_unroll = 1 of [1, 2, 4, 8],
    /// Small problems take smaller tiles, to give each SM this many blocks.
    pairwise_blocks_per_sm = 1 of [0, 1, 2, 4],
}

impl Tuning {
    /// The table for a compute capability, such as 90. The values come from the simulator's counts, and no timing.
    pub const fn of(architecture: i32) -> Self {
        match architecture {
            // With no asynchronous copy, a stage passes through registers.
            ..80 => Self { pairwise_cheap_rows: 8, pairwise_stage_bytes: 64, ..BASE },
            // These have about 100 KiB of shared memory for each SM, which should hold two blocks.
            86..=89 | 120..=129 => Self { pairwise_stage_bytes: 64, ..BASE },
            _ => BASE,
        }
    }

    /// Sets entries from text such as `map_unroll=8,stencil_cells=4`.
    pub fn overridden(mut self, overrides: &str) -> Result<Self, String> {
        let mut entries = self.entries();
        for setting in overrides.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let (name, text) = setting.split_once('=').ok_or_else(|| format!("{setting:?} is not NAME=VALUE"))?;
            let Some((name, value, allowed)) = entries.iter_mut().find(|(known, ..)| *known == name.trim()) else {
                let names: Vec<_> = entries.iter().map(|(name, ..)| *name).collect();
                return Err(format!("there is no entry {name:?}; there are: {}", names.join(", ")));
            };
            let wanted = text.trim().parse().ok().filter(|wanted| allowed.contains(wanted));
            **value = wanted.ok_or_else(|| format!("{name} is {text:?}, and must be one of {allowed:?}"))?;
        }
        Ok(self)
    }
}
