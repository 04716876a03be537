//! Every schedule's tile sizes and depths, for each architecture. No value here changes a bit of any result.
//!
//! Each entry lists the values that it may have. Any combination of them must work on every card. An entry's name
//! starts with that of its schedule. `scripts/gpu-kit` times each value on that schedule's benchmarks, and prints
//! an arm for [`Tuning::of`].
//!
//! Sizes that fix the order of a reduction, or that follow from a limit of the hardware, are not here.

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
    /// The threads in a block. The other entries that end in `_threads` mean the same, unless they say otherwise.
    map_threads = 256 of [128, 256, 512],
    /// The packs that a thread loads before it computes any, if the pass has few streams.
    map_unroll = 4 of [1, 2, 4, 8],
    /// A thread takes only one pack if each SM would otherwise get fewer blocks than this.
    map_blocks_per_sm = 8 of [0, 2, 4, 8, 16],
    /// With 1, the lanes of a warp move each other's structs and interleaved channels, so that each access takes whole
    /// sectors, and they share the values that repeat in each short row. With 0, each lane moves its own. The other
    /// schedules that move packs follow this entry too.
    map_spreads = 1 of [0, 1],

    transpose_threads = 256 of [128, 256, 512],
    /// A tile's length along the axis in which the inputs are contiguous.
    transpose_height = 32 of [16, 32, 64],
    /// A tile's length along the axis in which the outputs are contiguous.
    transpose_width = 64 of [32, 64, 128],
    /// If either of those axes is shorter than this, the plain map is used.
    transpose_shortest_axis = 2 of [2, 8, 16, 32],

    gather_threads = 256 of [128, 256, 512],
    /// The pieces that a thread loads before it stores any. An overwriting scatter uses this entry and the next too.
    gather_unroll = 4 of [1, 2, 4, 8],
    /// Short rows are spread over this many blocks for each SM, before a block takes more of them.
    gather_blocks_per_sm = 8 of [2, 4, 8, 16, 32],

    reduce_threads = 256 of [128, 256, 512],
    /// The loads that a thread has in flight along a row.
    reduce_row_items = 8 of [4, 8, 16],
    /// The loads that a thread has in flight along a column.
    reduce_column_items = 16 of [4, 8, 16, 32],
    /// The rows that a thread loads at once, if each is too short to give a warp more than one load.
    reduce_short_items = 4 of [2, 4, 8],
    /// The most lanes that take packs of neighbouring columns.
    reduce_columns = 32 of [8, 16, 32],
    /// Long columns are split between blocks, until each SM has this many. With 0 they are never split.
    reduce_blocks_per_sm = 3 of [0, 2, 3, 4, 8],
    /// With 1, rows of narrow elements that no pack divides are taken four at a time, at the cost of a further launch.
    reduce_stacks = 1 of [0, 1],
    /// A block keeps up to this many bytes of the inputs that all rows share, such as the vector of a matrix product.
    reduce_kept_bytes = 65536 of [0, 32768, 65536],
    /// The threads that an SM should hold of a trivial reduction. 1,280 leaves each 48 registers, enough for its loads.
    reduce_resident_threads = 1280 of [1024, 1280, 1536],

    /// The most warps in a block.
    scan_warps = 8 of [2, 4, 8],
    /// The packs that a thread scans, if they are 128 bits wide. It takes twice as many single elements.
    scan_packs = 4 of [2, 4, 8],
    /// The lanes that scan one short sequence, so that a warp takes several sequences.
    scan_short_lanes = 8 of [4, 8, 16],
    /// With 1, a tile looks back for the totals of earlier tiles. With 0, further launches find those.
    scan_looks_back = 1 of [0, 1],
    /// With 1, short, narrow and transposed sequences pass through shared memory. That needs `scan_looks_back`.
    scan_stages = 1 of [0, 1],
    /// With 1, a map that reads nothing but a scan's results is computed as those are stored.
    scan_takes_maps = 1 of [0, 1],

    segments_threads = 256 of [128, 256],
    /// The most elements that a thread loads.
    segments_items = 8 of [4, 8, 12],

    compress_threads = 256 of [128, 256, 512],
    /// The most elements that a thread loads.
    compress_items = 16 of [8, 16, 32],

    /// With 1, a chain of maps and reductions along rows is one launch. With 0, each of its passes is.
    chain_merges = 1 of [0, 1],
    /// A block has more threads than this only if one row needs them.
    chain_threads = 256 of [128, 256, 512],
    /// The elements of a row that a thread holds. It holds half as many for a costly chain.
    chain_elements = 16 of [8, 16, 32],
    /// The most shared memory for a long row's inputs, or for the inputs that all rows share.
    chain_shared_bytes = 229376 of [0, 65536, 229376],

    /// The most warps in a block.
    topk_warps = 8 of [2, 4, 8],
    /// The loads that a thread has in flight.
    topk_unroll = 8 of [4, 8, 16],
    /// Long sequences are cut into enough pieces to give each SM this many warps.
    topk_warps_per_sm = 32 of [16, 32, 48, 64],
    /// A piece has at least this many elements for each place in a warp's list of its best.
    topk_shortest_piece = 32 of [16, 32, 64],
    /// A sequence of up to this many elements has a lane for each, which counts the elements that beat its own.
    topk_short_row = 32 of [0, 8, 16, 32],
    /// If sequences lie side by side in memory, a block takes enough of them to span this many bytes.
    topk_group_bytes = 32 of [0, 32, 64],

    /// The threads in a block that sorts a tile of a long sequence. A sorted scatter follows the `sort` entries too.
    sort_threads = 384 of [256, 384, 512],
    /// The registers in which a thread holds its items of that tile, and their places.
    sort_registers = 48 of [16, 32, 48],
    /// The blocks for each SM that count digits. Short sequences are spread over as many, before a block takes more.
    sort_blocks_per_sm = 4 of [1, 2, 4, 8],
    /// In a sequence of up to this many elements, each one counts those that come before it.
    sort_counted_row = 48 of [0, 16, 48, 96],

    scatter_threads = 256 of [128, 256],
    /// The threads in a block that adds atomically.
    scatter_atomic_threads = 512 of [128, 256, 512],
    /// The single updates that a thread has in flight as it adds them atomically. It loads half as many packs.
    scatter_items = 8 of [4, 8, 16],
    /// The most blocks for each SM that add atomically to a small target.
    scatter_blocks_per_sm = 4 of [1, 2, 4, 8],
    /// A target of up to this many bytes is small, and each block adds to a copy of it in shared memory.
    scatter_own_bytes = 229376 of [0, 16384, 65536, 229376],
    /// A block makes up to this many copies of a very small target, so that its lanes rarely meet at one element.
    scatter_copies = 32 of [1, 4, 32],
    /// Sorted updates of at least this many elements are folded by single threads, and shorter ones by warps.
    scatter_long_row = 16 of [4, 16, 64],
    /// The values that a thread fetches at once, when a row has many sorted updates.
    scatter_ahead = 8 of [4, 8, 16],

    /// The `stencil` entries are for one and two dimensions.
    stencil_threads = 256 of [128, 256, 512],
    /// The most cells that a thread computes.
    stencil_cells = 8 of [2, 4, 8, 16],
    /// A tile's width in two dimensions, unless the block has fewer threads than that.
    stencil_width = 64 of [32, 64, 128, 256],
    /// With 1, a thread loads and stores cells that are narrower than a word in packs.
    stencil_packs = 1 of [0, 1],
    /// With 1, a tile is filled straight from a strided array. With 0, that array is first copied to a dense one.
    stencil_reads_strides = 1 of [0, 1],
    /// In any rank, a tile spans whole rows if they have at most this many cells.
    stencil_flat_row = 16 of [0, 4, 16],
    /// Small arrays of any rank take smaller tiles and fewer planes, to give each SM this many blocks.
    stencil_blocks_per_sm = 2 of [0, 1, 2, 4, 8],

    /// The first three `planes` entries mean what those of `stencil` do, for each plane of three dimensions.
    planes_threads = 256 of [128, 256, 512],
    planes_cells = 8 of [2, 4, 8, 16],
    planes_width = 64 of [32, 64, 128, 256],
    /// A block streams through more planes once there are this many blocks for each SM.
    planes_blocks_per_sm = 16 of [2, 4, 8, 16, 32],
    /// The fewest planes that a block streams through, unless that leaves the card few blocks.
    planes_depth = 16 of [4, 8, 16, 32, 64],

    /// The warps of a tile in two or three dimensions, if the loop's arrays take up to 8 bytes at each cell. Here and
    /// in the depths, 0 leaves the choice to the cost model.
    time_block_warps = 0 of [0, 4, 8, 16],
    /// The warps of such a tile if the arrays take more.
    time_block_heavy_warps = 0 of [0, 8, 16],
    /// The most rows and columns of cells that a thread holds. A tile is 32 threads wide.
    time_block_rows = 8 of [4, 8, 12, 16],
    time_block_columns = 4 of [2, 4, 8],
    /// The most steps of a launch in two dimensions. With 1, no loop of any rank is blocked.
    time_block_depth = 0 of [0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16],
    /// The same in three dimensions.
    time_block_planes_depth = 0 of [0, 1, 2, 3, 4],
    /// The cells that a thread holds, in a time block of one dimension. With 0, the cost model chooses.
    line_cells = 0 of [0, 8, 16, 32],
    /// The most steps of such a launch, if a step reads one cell away.
    line_depth = 32 of [16, 32, 64, 128],

    pairwise_threads = 128 of [64, 128, 256],
    /// The rows and columns of pairs that a thread folds.
    pairwise_rows = 13 of [7, 8, 10, 13, 16],
    pairwise_columns = 4 of [2, 4, 6, 8],
    /// The same for a fold of very few operations, which leaves more registers for pairs.
    pairwise_cheap_rows = 12 of [4, 6, 8, 10, 12],
    pairwise_cheap_columns = 8 of [4, 6, 8],
    /// The bytes of each row that a stage holds in shared memory.
    pairwise_stage_bytes = 128 of [32, 64, 128, 256],
    /// The packs along a row that one turn of the inner loop folds.
    pairwise_unroll = 1 of [1, 2, 4, 8],
    /// Small problems take smaller tiles, to give each SM this many blocks.
    pairwise_blocks_per_sm = 1 of [0, 1, 2, 4],

    /// The fewest launches of a warm run that are replayed as a CUDA graph. With 0, none are.
    graph_launches = 4 of [0, 2, 4, 8, 16],
    /// The most launches in one graph. The card waits for the host to prepare the first of a run's graphs.
    graph_batch = 256 of [64, 128, 256, 512, 1024],
}

impl Tuning {
    /// The table for a compute capability, such as 90. The values come from the simulator's counts, not from timings.
    pub const fn of(architecture: i32) -> Self {
        match architecture {
            // These cards have no asynchronous copy, so a stage passes through registers.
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
