use kernelsmith_kernels::mask::{Format, Masks};
use kernelsmith_kernels::random::{Key, uniform};

use crate::{array, device, error, row, values};

const FORMATS: [Format; 2] = [Format::Packed, Format::Sparse];

/// The sizes reach each width of run, runs that cross masks, and sparse rows of several pieces.
#[test]
fn a_lookup_gives_the_dense_masks() {
    for (height, width, count) in [(20, 20, 3), (5, 7, 16), (3, 3, 4), (23, 23, 3), (1, 1, 16), (0, 4, 2), (4, 4, 0)] {
        let area = height * width;
        // From empty masks to full ones.
        let is_set = |cell: usize| uniform::<f32>(Key::new(5), cell) < [0.0, 0.02, 0.1, 0.5, 0.9, 1.0][cell / area];
        let cells = Vec::from_iter((0..6 * area).map(is_set));
        let places = Vec::from_iter((0..count).map(|entry| (5 * entry + 3) % 6));
        let [boards, rows] = [|place| place / 3, |place| place % 3]
            .map(|part: fn(i64) -> i64| row(&Vec::from_iter(places.iter().map(|place| part(*place as i64)))));
        let expected = Vec::from_iter(places.iter().flat_map(|place| &cells[place * area..][..area]).copied());
        for format in FORMATS {
            let masks = Masks::from_dense(format, &array([2, 3, height, width], &cells), 2).unwrap();
            let found = masks.lookup([&boards, &rows]);
            assert_eq!(found.shape().unwrap(), [count, height, width]);
            assert_eq!(values(found), expected, "{format:?}, {height} × {width}");
        }
    }
}

#[test]
fn cells_may_repeat_and_come_in_any_order() {
    for format in FORMATS {
        let masks = Masks::from_cells(&device(), format, [1, 2], [400], |mask| [399, mask, 300, 399]).unwrap();
        let found = values(masks.lookup([&row(&[0i64, 0]), &row(&[1, 0])]));
        assert_eq!(Vec::from_iter((0..800).filter(|cell| found[*cell])), [1, 300, 399, 400, 700, 799]);
    }
}

#[test]
fn bad_indices_and_cells_are_errors() {
    for format in FORMATS {
        let masks = Masks::from_cells(&device(), format, [2, 3], [400], |_| [0]).unwrap();
        let lookup = |board: i64, line: i64| error(masks.lookup([&row(&[0, board]), &row(&[0, line])]));
        assert!(lookup(0, 3).contains("index 3 is out of range for axis 1"));
        assert!(lookup(-1, 0).contains("index -1 is out of range for axis 0"));
        assert!(error(masks.lookup([0i64])).contains("[2, 3]"));
        let outside = Masks::from_cells(&device(), format, [2], [4], |mask| [4 * mask]);
        assert!(outside.unwrap_err().to_string().contains("mask 1 sets cell 4"));
        assert!(Masks::from_dense(format, &row(&[true]), 2).unwrap_err().to_string().contains("rank 2"));
    }
}
