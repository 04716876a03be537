//! Draws the tank from above, and the receiver's trace below it.

use std::io::Write;

use anyhow::Result;

/// The palette has this many shades of height, and then ink and paper.
const SHADES: u8 = 63;
const INK: u8 = SHADES;
const PAPER: u8 = SHADES + 1;

pub struct Scene<'a> {
    pub shape: [usize; 2],
    pub heights: &'a [f32],
    pub stiffness: &'a [f32],
    /// The cells along each edge that are left out.
    pub margin: usize,
    pub receiver: [usize; 2],
    pub trace: &'a [f32],
}

impl Scene<'_> {
    pub fn write_png(&self, file: impl Write) -> Result<()> {
        let [rows, columns] = self.shape.map(|length| self.margin..length - self.margin);
        let mut pixels: Vec<_> =
            rows.flat_map(|row| columns.clone().map(move |column| self.colour(row, column))).collect();
        pixels.extend(self.chart(columns.len(), columns.len() / 10));

        let shades =
            (0..SHADES).map(|shade| colorous::RED_BLUE.eval_rational(shade.into(), SHADES.into()).into_array());
        let mut encoder = png::Encoder::new(file, columns.len() as u32, (pixels.len() / columns.len()) as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(shades.chain([[24; 3], [255; 3]]).flatten().collect::<Vec<_>>());
        encoder.set_compression(png::Compression::High);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        Ok(writer.finish()?)
    }

    fn colour(&self, row: usize, column: usize) -> u8 {
        let stiffness = |row: usize, column: usize| self.stiffness[row * self.shape[1] + column];
        // The contour where waves have five sixths of their speed in deep water.
        let is_slow = |row, column| stiffness(row, column) < 0.7 * stiffness(0, 0);
        let is_shore =
            [(row + 1, column), (row, column + 1)].iter().any(|&(y, x)| is_slow(y, x) != is_slow(row, column));
        let from_receiver = (row.abs_diff(self.receiver[0]) as f32).hypot(column.abs_diff(self.receiver[1]) as f32);
        if stiffness(row, column) == 0.0 || is_shore || from_receiver < self.shape[1] as f32 / 200.0 {
            return INK;
        }
        // The scale is compressed, because the waves before the wall are ten times the height of those far beyond it.
        let level = ((self.heights[row * self.shape[1] + column] * 8.0).asinh() / 3.0).clamp(-1.0, 1.0);
        ((1.0 - level) / 2.0 * f32::from(SHADES - 1)).round() as u8
    }

    /// Each column of pixels spans the readings that fall in it, and the next one, so the line is unbroken.
    fn chart(&self, width: usize, height: usize) -> Vec<u8> {
        let peak = self.trace.iter().fold(0.01, |peak, reading| reading.abs().max(peak));
        let row_of = |reading: &f32| ((0.5 - 0.42 * reading / peak) * height as f32) as usize;
        let (mut pixels, last) = (vec![PAPER; width * height], self.trace.len() - 1);
        for column in 0..width {
            let rows = self.trace[column * last / width..=(column + 1) * last / width].iter().map(row_of);
            for row in rows.clone().min().unwrap_or(0)..=rows.max().unwrap_or(0) {
                pixels[row * width + column] = INK;
            }
        }
        pixels
    }
}
