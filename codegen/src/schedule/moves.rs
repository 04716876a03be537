//! Generates `load` and `store`, which move packs of `V` positions.
//!
//! A schedule that has a [`Packing`] can ask for either with `TOGETHER`. Every lane of the warp must then make the
//! call, with the width that the packing is for, and `settle` must follow the load before its values are used. Without
//! `TOGETHER`, such a schedule moves single elements only.

use super::glue::stored_type;
use super::packing::{Chunks, Packing, Record};
use super::streams::{Access, Addressing};
use crate::cuda::{Module, component_suffixes};
use crate::fusion::{Fusion, Input, Pattern};
use crate::types::Type;

/// The support code that a schedule with a [`Packing`] needs.
pub const LIBRARY: &str = concat!(include_str!("warp.cuh"), "\n", include_str!("spread.cuh"));

fn spread(Chunks { bytes, count }: Chunks, packing: &Packing) -> String {
    format!("Spread<{bytes}, {count}{}>", if packing.spreads { "" } else { ", false" })
}

/// The statements that find the coordinates `c0`, `c1` and so on.
fn coordinates(addressing: &Addressing) -> String {
    let mut text = String::from(if addressing.rank > 1 {
        "    Index c0 = position;\n"
    } else {
        "    const Index c0 = position;\n"
    });
    for axis in (1..addressing.rank).rev() {
        text += &format!("    const Index c{axis} = p.extent[{}].split(c0);\n", axis - 1);
    }
    text
}

fn offset(index: usize, access: Access, addressing: &Addressing) -> String {
    if access == Access::Dense {
        return "position".into();
    }
    let terms: Vec<_> = (0..addressing.rank).map(|axis| format!("c{axis} * Index(p.stride{index}[{axis}])")).collect();
    format!("{}({})", if addressing.wide { "i64" } else { "i32" }, terms.join(" + "))
}

/// The statement that reads one stream.
fn read(index: usize, input: &Input, access: Access, addressing: &Addressing) -> String {
    let offset = offset(index, access, addressing);
    if *input == Input::Position {
        let advance = match access {
            Access::Dense => " + element".into(),
            Access::Strided => format!(" + element * p.stride{index}[{}]", addressing.rank - 1),
            Access::Repeated | Access::Cyclic | Access::Kept => String::new(),
        };
        return format!(
            "for (int element = 0; element < V; ++element) in.in{index}.at[element] = p.in{index} + {offset}{advance};"
        );
    }
    if access == Access::Repeated {
        return format!("in.in{index} = array_of<V>(p.in{index}[{offset}]);");
    }
    let plain = format!("in.in{index} = load_pack<V>(p.in{index} + {offset});");
    if access == Access::Cyclic {
        let own = format!("p.in{index}[isize(p.extent[0].split(lane)) * p.stride{index}[1]]");
        return format!(
            "if constexpr (TOGETHER) {{ Index lane = threadIdx.x % 32; in.cycle{index} = {own}, in.phase = c1; }} else {plain}"
        );
    }
    let mut records = addressing.packing.iter().flat_map(|packing| &packing.records);
    match records.find(|record| record.members.iter().any(|(member, _)| *member == index)).map(|it| it.members[0]) {
        None => plain,
        Some((first, place)) if first == index => {
            let start = if place > 0 { format!("p.in{index} - {place}") } else { format!("p.in{index}") };
            format!("{{ if constexpr (TOGETHER) in.spread{index}.load({start}, {offset}); else {plain} }}")
        }
        Some(_) => format!("if constexpr (!TOGETHER) {plain}"),
    }
}

pub fn load(fusion: &Fusion, addressing: &Addressing, module: &mut Module) -> String {
    let is_dense = addressing.accesses.iter().all(|access| matches!(access, Access::Dense | Access::Kept));
    let (mut members, mut body) = (String::new(), if is_dense { String::new() } else { coordinates(addressing) });
    body += "    Inputs<V> in;\n";
    let turned = addressing.packing.as_ref().map_or(&[][..], |packing| &packing.turned);
    for ((index, input), access) in fusion.streams().zip(&addressing.accesses) {
        members += &format!("    Array<{}, V> in{index};\n", module.ty(input.element()));
        if *access != Access::Kept {
            body += &format!("    {}{}\n", turning(turned, index), read(index, input, *access, addressing));
        }
    }
    if members.is_empty() {
        body = "    const Inputs<V> in = {};\n".into();
    }
    let (mut options, mut settle) = ("", String::new());
    if let Some(packing) = &addressing.packing {
        options = if turned.is_empty() { ", bool TOGETHER = false" } else { ", bool TOGETHER, bool TURNED" };
        for record in &packing.records {
            members += &format!("    {} spread{};\n", spread(record.chunks, packing), record.members[0].0);
            settle += &unpack(record, &turning(turned, record.members[0].0), fusion, module);
        }
        let cyclic = fusion.streams().zip(&addressing.accesses).filter(|(_, access)| **access == Access::Cyclic);
        for ((index, input), _) in cyclic {
            members += &format!("    {} cycle{index};\n", module.ty(input.element()));
            settle += &format!(
                "#pragma unroll\n    for (int n = 0; n < V; ++n) in.in{index}.at[n] = from_lane(in.cycle{index}, in.phase + n);\n"
            );
        }
        if addressing.accesses.contains(&Access::Cyclic) {
            members += "    u32 phase;  // the place in its row at which the pack starts\n";
        }
        let turned = if turned.is_empty() { "" } else { "bool TURNED, " };
        let body = if settle.is_empty() { settle } else { format!("\n{settle}") };
        settle =
            format!("template <{turned}int V>\n__device__ __forceinline__ void settle(Inputs<V>& in) {{{body}}}\n\n");
    }
    format!(
        "template <int V>\nstruct Inputs {{\n{members}}};\n\n\
         template <int V{options}>\n__device__ __forceinline__ Inputs<V> load(const Params& p, Index position) {{\n\
         {body}    return in;\n}}\n\n{settle}"
    )
}

/// What goes before a statement about this input, so that a transposing map can load its two kinds of input apart.
fn turning(turned: &[usize], input: usize) -> String {
    match turned.is_empty() {
        true => String::new(),
        false => format!("if constexpr ({}TURNED) ", if turned.contains(&input) { "" } else { "!" }),
    }
}

/// The statements that hand the elements of a pack of records to their streams.
fn unpack(record: &Record, condition: &str, fusion: &Fusion, module: &mut Module) -> String {
    let (first, length) = (record.members[0].0, record.length);
    let element = module.ty(fusion.inputs[first].element());
    if length == 1 {
        return format!("    {condition}in.in{first} = bits_as<Array<{element}, V>>(in.spread{first}.own());\n");
    }
    let member = |(input, place): &(usize, usize)| {
        format!("            in.in{input}.at[n] = records.at[{length} * n + {place}];\n")
    };
    format!(
        "    {condition}{{\n        const auto records = bits_as<Array<{element}, {length} * V>>(in.spread{first}.own());\n\
         #pragma unroll\n        for (int n = 0; n < V; ++n) {{\n{}        }}\n    }}\n",
        record.members.iter().map(member).collect::<String>()
    )
}

/// The statement that writes the pack `out{index}` at an offset, where `is_wanted` holds. The whole warp runs it.
pub fn write_pack(index: usize, offset: &str, packing: &Packing) -> String {
    match packing.stores[index] {
        Some(chunks) => format!("{}::store(p.out{index}, {offset}, out{index}, is_wanted);", spread(chunks, packing)),
        None => format!("if (is_wanted) store_pack(p.out{index} + {offset}, out{index});"),
    }
}

/// With no addressing, the outputs are dense and are written by each thread alone.
pub fn store(fusion: &Fusion, addressing: Option<&Addressing>, module: &mut Module) -> String {
    let (packing, placing) = (addressing.and_then(|it| it.packing.as_ref()), addressing.filter(|it| it.places_outputs));
    let (mut body, mut results) = (placing.map(coordinates).unwrap_or_default(), "results");
    if fusion.scan_step().is_some() {
        body += "    Stored stored[V];\n#pragma unroll\n    \
                 for (int element = 0; element < V; ++element) stored[element] = finish(p, results[element]);\n";
        results = "stored";
    }
    for (index, (output, suffix)) in fusion.outputs.iter().zip(component_suffixes(&stored_type(fusion))).enumerate() {
        let ty = fusion.type_of(*output);
        let is_key = fusion.pattern == Pattern::Sort && index + 1 == fusion.outputs.len();
        if is_key || matches!(ty, Type::View(..)) {
            continue;
        }
        let offset = placing.map_or("position".into(), |addressing| {
            let terms: Vec<_> =
                (0..addressing.rank).map(|axis| format!("c{axis} * Index(p.pitch{index}[{axis}])")).collect();
            format!("({})", terms.join(" + "))
        });
        let plain = format!("store_pack(p.out{index} + {offset}, out{index});");
        let write = match packing {
            None => plain,
            Some(packing) if packing.stores[index].is_none() => write_pack(index, &offset, packing),
            Some(packing) => {
                format!(
                    "if constexpr (TOGETHER) {}\n    else if (is_wanted) {plain}",
                    write_pack(index, &offset, packing)
                )
            }
        };
        body += &format!(
            "    Array<{}, V> out{index};\n    \
             for (int element = 0; element < V; ++element) out{index}.at[element] = {results}[element]{suffix};\n    {write}\n",
            module.ty(ty)
        );
    }
    let (options, wanted) =
        if packing.is_some() { (", bool TOGETHER = false", ", bool is_wanted = true") } else { ("", "") };
    format!(
        "template <int V{options}>\n\
         __device__ __forceinline__ void store(const Params& p, Index position, const Result* results{wanted}) {{\n{body}}}\n\n"
    )
}
