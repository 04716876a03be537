//! Single instructions at their edges, against values worked out from the PTX manual.

use crate::support::{run, shape};

/// Each case leaves its result in one of `d` (64 bits), `r` (32), `h` (16) or the predicate `p`.
/// The 32-bit `t` and the predicate `q` are scratch.
#[track_caller]
fn check(cases: &[(&str, u64)]) {
    let statements = cases.iter().enumerate().map(|(index, (code, _))| {
        format!(
            r#"asm volatile("{{ .reg .b64 d, wide; .reg .b32 r, t; .reg .b16 h; .reg .pred p, q;"
            "mov.b64 d, 0; mov.b32 r, 0; mov.b16 h, 0; mov.pred p, 0; {code};"
            "cvt.u64.u32 wide, r; or.b64 d, d, wide; cvt.u64.u16 wide, h; or.b64 d, d, wide;"
            "@p or.b64 d, d, 1; mov.b64 %0, d; }}" : "=l"(out[{index}]));"#
        )
    });
    let source = format!("KERNEL k(unsigned long long* out) {{ {} }}", String::from_iter(statements));
    let results = run(&source, shape(1, 1), &vec![0u64; cases.len()]).unwrap();
    let wrong = cases.iter().zip(results).filter(|((_, expected), actual)| expected != actual);
    let wrong =
        String::from_iter(wrong.map(|((code, expected), actual)| format!("\n{code}: {actual:#x}, not {expected:#x}")));
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn integer_arithmetic() {
    check(&[
        ("add.s32 r, 0x7fffffff, 1", 0x8000_0000),
        ("add.sat.s32 r, 0x7fffffff, 1", 0x7fff_ffff),
        ("sub.sat.s32 r, -2147483648, 1", 0x8000_0000),
        ("sub.u16 h, 1, 2", 0xffff),
        ("mul.lo.s16 h, 300, 300", 0x5f90),
        ("mul.wide.s16 r, -2, 3", 0xffff_fffa),
        ("mul.wide.u32 d, 0xffffffff, 2", 0x1_ffff_fffe),
        ("mul.wide.s32 d, -1, 2", 0xffff_ffff_ffff_fffe),
        ("mul.hi.u32 r, 0xffffffff, 0xffffffff", 0xffff_fffe),
        ("mul.hi.s32 r, -1, 1", 0xffff_ffff),
        ("mul.hi.u64 d, -1, -1", 0xffff_ffff_ffff_fffe),
        ("mul.hi.s64 d, 0x8000000000000000, 0x8000000000000000", 1 << 62),
        ("mad.wide.s32 d, -3, 4, 20", 8),
        ("mad.hi.u32 r, 0x80000000, 6, 1", 4),
        ("mul24.lo.s32 r, 0x1ffffff, 5", 0xffff_fffb),
        ("mul24.hi.u32 r, 0x800000, 0x100", 0x8000),
        ("div.s32 r, -7, 2", 0xffff_fffd),
        ("rem.s32 r, -7, 2", 0xffff_ffff),
        ("div.u32 r, -7, 2", 0x7fff_fffc),
        ("rem.u64 d, -1, 10", 5),
        ("div.s16 h, -32768, -1", 0x8000),
        ("abs.s32 r, -2147483648", 0x8000_0000),
        ("abs.s16 h, -5", 5),
        ("neg.s64 d, 1", u64::MAX),
        ("min.s32 r, -1, 1", 0xffff_ffff),
        ("min.u32 r, -1, 1", 1),
        ("max.s16 h, -1, 1", 1),
        ("min.relu.s32 r, -1, 1", 0),
        ("sad.s32 r, -3, 4, 10", 17),
        ("dp4a.s32.u32 r, 0xff02, 0x0380, 1", 254),
    ]);
}

#[test]
fn carry_chains() {
    check(&[
        ("add.cc.u32 t, 0xffffffff, 1; addc.u32 r, 5, 0", 6),
        ("add.cc.u32 t, 0xfffffffe, 1; addc.u32 r, 5, 0", 5),
        ("add.cc.u32 t, -1, 1; addc.cc.u32 t, -1, 0; addc.u32 r, 0, 0", 1),
        ("sub.cc.u32 t, 0, 1; subc.u32 r, 5, 2", 2),
        ("sub.cc.u32 t, 1, 1; subc.u32 r, 5, 2", 3),
        ("add.cc.u64 d, -1, 2; addc.u64 d, d, 10", 12),
        ("mad.lo.cc.u32 t, -1, -1, -1; madc.hi.u32 r, -1, -1, 0", 0xffff_ffff),
    ]);
}

#[test]
fn shifts_clamp_their_counts() {
    check(&[
        ("shl.b32 r, 1, 31", 0x8000_0000),
        ("shl.b32 r, 1, 32", 0),
        ("shl.b64 d, 1, 64", 0),
        ("shl.b16 h, 1, 17", 0),
        ("shr.u32 r, -1, 33", 0),
        ("shr.u16 h, -1, 15", 1),
        ("shr.s32 r, -8, 1", 0xffff_fffc),
        ("shr.s32 r, -8, 100", 0xffff_ffff),
        ("shr.s64 d, -8, -1", u64::MAX),
        ("shf.l.wrap.b32 r, 0xab000000, 0x12, 40", 0x12ab),
        ("shf.l.clamp.b32 r, 0xab000000, 0x12, 40", 0xab00_0000),
        ("shf.r.wrap.b32 r, 0xab000000, 0x12, 40", 0x12ab_0000),
        ("shf.r.clamp.b32 r, 0xab000000, 0x12, 40", 0x12),
    ]);
}

#[test]
fn bit_fields() {
    check(&[
        ("popc.b32 r, -1", 32),
        ("clz.b32 r, 0", 32),
        ("clz.b64 r, 0x100", 55),
        ("brev.b32 r, 6", 0x6000_0000),
        ("bfind.u32 r, 0", 0xffff_ffff),
        ("bfind.s32 r, -9", 3),
        ("bfind.shiftamt.u64 r, 4", 61),
        ("bfe.u32 r, 0xabcd, 4, 8", 0xbc),
        ("bfe.s32 r, 0xabcd, 4, 8", 0xffff_ffbc),
        ("bfe.s32 r, 0x80000000, 28, 8", 0xffff_fff8),
        ("bfe.u32 r, 0x80000000, 28, 8", 8),
        ("bfe.s32 r, -1, 4, 0", 0),
        ("bfe.s64 d, -1, 200, 1", u64::MAX),
        ("bfi.b32 r, 0xfff, 0x10000001, 4, 8", 0x1000_0ff1),
        ("bfi.b32 r, 0xff, 1, 28, 8", 0xf000_0001),
        ("bfi.b64 d, 0xff, 1, 64, 8", 1),
        ("bmsk.clamp.b32 r, 4, 40", 0xffff_fff0),
        ("bmsk.wrap.b32 r, 4, 40", 0xff0),
        ("szext.clamp.s32 r, 0x1f, 5", 0xffff_ffff),
        ("prmt.b32 r, 0x33221100, 0x77665544, 0x7520", 0x7755_2200),
        ("prmt.b32 r, 0x0180, 0, 0x9810", 0x00ff_0180),
        ("lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x1a", 0x1a),
        ("cnot.b32 r, 0", 1),
        ("mov.b64 {t, r}, 0x1111111122222222", 0x1111_1111),
        ("mov.b64 d, 0x1111222233334444; mov.b64 {_, _, h, _}, d; mov.b64 d, 0", 0x2222),
        ("mov.b32 t, -1; mov.b64 d, {t, 5}", 0x5_ffff_ffff),
    ]);
}

#[test]
fn comparisons() {
    check(&[
        ("setp.lt.s32 p, -1, 0", 1),
        ("setp.lo.u32 p, -1, 0", 0),
        ("setp.ge.s16 p, 0x8000, 1", 0),
        ("setp.eq.f32 p, 0f00000000, 0f80000000", 1),
        ("setp.ne.f32 p, 0f7fc00000, 1.0", 0),
        ("setp.neu.f32 p, 0f7fc00000, 1.0", 1),
        ("setp.geu.f64 p, 1.0, 2.0", 0),
        ("setp.nan.f64 p, 1.0, 0d7ff8000000000000", 1),
        ("setp.gt.f32 p, 0f00000001, 0.0", 1),
        ("setp.gt.ftz.f32 p, 0f00000001, 0.0", 0),
        ("setp.eq.s32 q|p, 1, 2", 1),
        ("setp.eq.s32 q, 1, 1; setp.eq.and.s32 p, 1, 1, !q", 0),
        ("setp.eq.s32 q, 1, 1; setp.eq.xor.s32 q|p, 1, 1, q", 1),
        ("set.lt.u32.s32 r, -1, 0", 0xffff_ffff),
        ("set.lt.f32.s32 r, -1, 0", 0x3f80_0000),
        ("slct.u32.s32 r, 1, 2, 0", 1),
        ("slct.u32.f32 r, 1, 2, 0f80000000", 1),
        ("slct.u32.f32 r, 1, 2, 0f7fc00000", 2),
        ("testp.subnormal.f32 p, 0f00000001", 1),
        ("testp.normal.f64 p, 0.0", 1),
        ("testp.finite.f32 p, 0f7f800000", 0),
    ]);
}

#[test]
fn float_arithmetic() {
    check(&[
        ("add.rn.f32 t, 0f7f800000, 0fff800000; testp.notanumber.f32 p, t", 1),
        ("abs.f64 d, 0dfff8000000000123", 0xfff8_0000_0000_0123),
        ("add.rn.f64 d, 0d7ff8000000000123, 1.0; shl.b64 d, d, 1", 0xfff0_0000_0000_0246),
        ("add.rn.f32 r, 0f00000001, 0f00000001", 2),
        ("add.rn.ftz.f32 r, 0f80000001, 0f80000001", 0x8000_0000),
        ("mul.rn.ftz.f32 r, 0f00800000, 0.5", 0),
        ("add.sat.f32 r, 0.75, 0.5", 0x3f80_0000),
        ("mul.sat.f32 r, 0f7fc00000, 0.5", 0),
        ("sub.rm.f32 r, 1.0, 1.0", 0x8000_0000),
        ("mul.rz.f32 r, 0f7f000000, 4.0", 0x7f7f_ffff),
        ("fma.rn.f32 r, 0f3f800001, 0f3f7ffffe, -1.0", 0xa880_0000),
        ("fma.rp.f32 r, 1.0, 1.0, 0f00000001", 0x3f80_0001),
        ("fma.rm.f32 r, 0f00000001, 0f80000001, 0.0", 0x8000_0001),
        ("fma.rz.f32 r, 0f7f000000, 4.0, 0.0", 0x7f7f_ffff),
        ("add.rp.f64 d, 1.0, 0d0000000000000001", 0x3ff0_0000_0000_0001),
        ("fma.rm.f64 d, 1.0, 1.0, 0d8000000000000001", 0x3fef_ffff_ffff_ffff),
        ("rcp.rp.f64 d, 3.0", 0x3fd5_5555_5555_5556),
        ("sqrt.rz.f64 d, 2.0", 0x3ff6_a09e_667f_3bcc),
        ("sqrt.rp.f64 d, 2.0", 0x3ff6_a09e_667f_3bcd),
        ("rcp.approx.ftz.f64 d, 3.0", 0x3fd5_5555_0000_0000),
        ("div.approx.f32 r, 0f7f000000, 0f7f000000", 0),
        ("div.full.f32 r, 0f7f000000, 0f7f000000", 0x3f80_0000),
        ("ex2.approx.ftz.f32 r, -130.0", 0),
        ("min.f32 r, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.f32 r, 0f80000000, 0f00000000", 0),
        ("min.f32 r, 0f7fc00000, 2.0", 0x4000_0000),
        ("max.NaN.f32 r, 2.0, 0f7fc00000", 0x7fff_ffff),
        ("copysign.f32 r, -1.0, 2.0", 0xc000_0000),
        ("mov.b16 h, 0x3c01; mul.rn.f16 h, h, h", 0x3c02),
        ("mov.b32 t, 0x40003c00; fma.rn.f16x2 r, t, t, t", 0x4600_4000),
        ("mov.b16 h, 0x4040; fma.rn.bf16 h, h, h, h", 0x4140),
    ]);
}

#[test]
fn float_to_integer_saturates_and_has_its_own_nan() {
    check(&[
        ("cvt.rzi.s32.f32 r, -2.7", 0xffff_fffe),
        ("cvt.rni.s32.f32 r, 2.5", 2),
        ("cvt.rmi.s32.f64 r, -2.1", 0xffff_fffd),
        ("cvt.rpi.u32.f32 r, 0f00000001", 1),
        ("cvt.rpi.ftz.u32.f32 r, 0f00000001", 0),
        ("cvt.rzi.u32.f32 r, -1.0", 0),
        ("cvt.rzi.s32.f32 r, 3000000000.0", 0x7fff_ffff),
        ("cvt.rzi.u64.f32 d, 0f7f800000", u64::MAX),
        ("cvt.rzi.s64.f64 d, 0dfff0000000000000", 1 << 63),
        ("cvt.rzi.u8.f32 r, 300.0", 255),
        ("cvt.rzi.s8.f32 r, -300.0", 0xffff_ff80),
        ("cvt.rzi.s32.f32 r, 0f7fc00000", 0),
        ("cvt.rzi.u32.f64 r, 0d7ff8000000000000", 0x8000_0000),
        ("cvt.rzi.s16.f64 h, 0d7ff8000000000000", 0x8000),
        ("cvt.rzi.u64.f32 d, 0f7fc00000", 1 << 63),
    ]);
}

#[test]
fn other_conversions() {
    check(&[
        ("cvt.s32.s8 r, 0x180", 0xffff_ff80),
        ("cvt.u64.s32 d, -1", u64::MAX),
        ("cvt.s64.u32 d, -1", 0xffff_ffff),
        ("cvt.sat.u8.s32 r, -5", 0),
        ("cvt.sat.s16.u32 h, 0x80000000", 0x7fff),
        ("cvt.rn.f32.s32 r, 16777217", 0x4b80_0000),
        ("cvt.rp.f32.s32 r, 16777217", 0x4b80_0001),
        ("cvt.rn.f32.u64 r, 0x8000008000000001", 0x5f00_0001),
        ("cvt.rz.f32.u64 r, -1", 0x5f7f_ffff),
        ("cvt.rm.f64.s64 d, -9007199254740993", 0xc340_0000_0000_0001),
        ("cvt.rz.f32.f64 r, 0d7fe0000000000000", 0x7f7f_ffff),
        ("cvt.rp.f32.f64 r, 0d0000000000000001", 1),
        ("cvt.rni.f32.f32 r, -0.5", 0x8000_0000),
        ("cvt.sat.f32.f32 r, 0f7fc00000", 0),
        ("cvt.ftz.f64.f32 d, 0f80000001", 1 << 63),
        ("cvt.rn.f16.f32 h, 65520.0", 0x7c00),
        ("cvt.rz.f16.f32 h, 65520.0", 0x7bff),
        ("cvt.rn.satfinite.f16.f32 h, 65520.0", 0x7bff),
        ("cvt.rn.relu.f16.f32 h, -1.0", 0),
        ("cvt.rn.relu.f16.f32 h, 0fffc00000", 0x7fff),
        ("cvt.rn.f16.f64 h, 0d3ff0020000000001", 0x3c01),
        ("cvt.rn.f16.s32 h, 2049", 0x6800),
        ("cvt.rn.bf16.f32 h, 0f3f808000", 0x3f80),
        ("cvt.rn.bf16.f32 h, 0f3f818000", 0x3f82),
        ("cvt.rn.f16x2.f32 r, 1.0, 2.0", 0x3c00_4000),
        ("mov.b16 h, 0xc040; cvt.f32.bf16 r, h; mov.b16 h, 0", 0xc040_0000),
    ]);
}
