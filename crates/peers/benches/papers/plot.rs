//! Plots size against speed, as SVG: a panel for each operation, and a line for each family.

use std::error::Error;

use lattisign_core::Backend;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::row::Row;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// The centre and the half width of a mark or a label, in pixels.
type Extent = ((i32, i32), i32);

const FONT: (&str, u32) = ("sans-serif", 15);

pub(crate) fn size_against_speed(
    signers: &[&Row],
    kems: &[&Row],
    backend: Backend,
) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (900, 1260)).into_drawing_area();
    area.fill(&WHITE)?;
    let title = format!("Size against speed: cold keys, one thread, the {backend} back end");
    let panels = area.titled(&title, ("sans-serif", 20))?.split_by_breakpoints([0; 0], [475, 950]);
    panel(&panels[0], "Signing", "signature", signers, |row| row.times.cold[0])?;
    panel(&panels[1], "Verification", "signature", signers, |row| row.times.cold[1])?;
    let both = |row: &Row| row.times.cold.iter().sum();
    panel(&panels[2], "Encapsulation and decapsulation", "ciphertext", kems, both)?;
    area.present()?;
    drop((panels, area));
    Ok(svg)
}

fn panel(
    area: &Area,
    title: &str,
    output: &str,
    rows: &[&Row],
    time: fn(&Row) -> f64,
) -> Result<()> {
    let size = |row: &Row| row.outputs.bytes[0] as f64 + row.outputs.mean_bytes;
    let range = |value: &dyn Fn(&Row) -> f64| {
        let values = rows.iter().map(|row| value(row));
        (values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max))
    };
    let ((smallest, largest), (fastest, slowest)) = (range(&size), range(&time));
    let (sizes, times) = (smallest * 0.8..largest * 1.08, fastest / 1.3..slowest * 1.3);
    let ticks = (0..7).flat_map(|decade| [1.0, 2.0, 3.0, 5.0].map(|m| m * 10f64.powi(decade)));
    let ticks = ticks.filter(|tick| times.contains(tick)).collect();
    let mut chart = ChartBuilder::on(area)
        .caption(format!("{title}, µs"), ("sans-serif", 18))
        .margin(12)
        .margin_right(180)
        .x_label_area_size(42)
        .y_label_area_size(48)
        .build_cartesian_2d(sizes, times.log_scale().with_key_points(ticks))?;
    (chart.configure_mesh())
        .label_style(FONT)
        .max_light_lines(0)
        .x_desc(format!("public key and {output}, bytes"))
        .x_label_formatter(&|bytes| format!("{bytes:.0}"))
        .y_label_formatter(&|time| format!("{time:.0}"))
        .draw()?;

    let point = |row: &&Row| (size(row), time(row));
    for (rows, y) in rows.chunk_by(|a, b| a.family.names == b.family.names).zip((50..).step_by(20))
    {
        let family = rows[0].family;
        let mark = ShapeStyle { filled: !family.is_variant, ..family.colour.into() };
        let mut points: Vec<_> = rows.iter().map(point).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        chart.draw_series(LineSeries::new(points.clone(), family.colour.mix(0.5)))?;
        chart.draw_series(points.into_iter().map(|point| Circle::new(point, 4, mark)))?;
        // The chart's own legend cannot lie outside its axes.
        area.draw(&Circle::new((740, y), 4, mark))?;
        area.draw(&Text::new(family.title, (752, y - 5), FONT))?;
    }

    let pixels: Vec<_> = rows.iter().map(|row| chart.backend_coord(&point(row))).collect();
    let mut taken: Vec<Extent> = pixels.iter().map(|&pixel| (pixel, 4)).collect();
    for (row, pixel) in rows.iter().zip(pixels) {
        let label = row.published.label;
        let offset = place_label(pixel, label, &mut taken);
        let style = ("sans-serif", 14).into_font().color(&row.family.colour);
        let text = Text::new(label, offset, style.pos(Pos::new(HPos::Center, VPos::Center)));
        chart.draw_series([EmptyElement::at(point(row)) + text])?;
    }
    Ok(())
}

/// Returns the offset from a mark at which its label overlaps least, and records that it is taken.
fn place_label((x, y): (i32, i32), label: &str, taken: &mut Vec<Extent>) -> (i32, i32) {
    let half = 7 * label.len() as i32 / 2;
    let aside = half + 7;
    let overlaps = |(dx, dy): &(i32, i32)| {
        let is_near = |((a, b), other): &&Extent| {
            (a - x - dx).abs() <= half + other && (b - y - dy).abs() < 10
        };
        taken.iter().filter(is_near).count()
    };
    let offsets = [(0, -12), (0, 12), (-aside, 0), (aside, 0), (-aside, -10), (aside, 10)];
    let (dx, dy) = offsets.into_iter().min_by_key(overlaps).expect("there are offsets");
    taken.push(((x + dx, y + dy), half));
    (dx, dy)
}
