//! Plots latency against load, as SVG.

use plotters::prelude::*;

use crate::report::{Latency, Report};

/// A line's name, its percentile, and a colour that colour-blind readers can tell from the others.
type Series = (&'static str, fn(&Latency) -> f64, RGBColor);
const SERIES: [Series; 3] = [
    ("median", |latency| latency.p50, RGBColor(0x00, 0x72, 0xb2)),
    ("p90", |latency| latency.p90, RGBColor(0x00, 0x9e, 0x73)),
    ("p99", |latency| latency.p99, RGBColor(0xd5, 0x5e, 0x00)),
];

const SIZE: (u32, u32) = (760, 440);

/// Draws the latency of good replies, on a logarithmic scale, against the rate asked for.
/// It is `None` if no run had a good reply.
pub fn latency_against_load(reports: &[Report]) -> Option<String> {
    let mut runs: Vec<_> =
        reports.iter().filter_map(|report| Some((report, report.good.latency_us?))).collect();
    runs.sort_by(|(a, _), (b, _)| a.load().total_cmp(&b.load()));
    (!runs.is_empty()).then(|| {
        let mut svg = String::new();
        draw(&runs, &mut svg).expect("drawing into a string cannot fail");
        svg
    })
}

fn draw(runs: &[(&Report, Latency)], svg: &mut String) -> anyhow::Result<()> {
    let max_rate = runs.iter().map(|(report, _)| report.load()).fold(1.0, f64::max);
    let fastest = runs.iter().map(|(_, latency)| latency.p50).fold(f64::MAX, f64::min).max(1.0);
    let slowest = runs.iter().map(|(_, latency)| latency.p99).fold(fastest, f64::max);
    let decades = 10f64.powf(fastest.log10().floor())..10f64.powf(slowest.log10().floor() + 1.0);

    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(&runs[0].0.workload, ("sans-serif", 19))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(76)
        .build_cartesian_2d(0.0..max_rate * 1.05, decades.log_scale())?;
    (chart.configure_mesh())
        .label_style(("sans-serif", 16))
        .x_max_light_lines(0)
        .x_desc("operations offered a second")
        .y_desc("latency")
        .x_label_formatter(&|&rate| with_unit(rate, &["", "k"]))
        .y_label_formatter(&|&time| with_unit(time, &[" µs", " ms", " s"]))
        .draw()?;

    let is_overloaded =
        |report: &Report| report.failed.count + report.unanswered > 0 || report.fell_behind();
    for (name, percentile, colour) in SERIES {
        let point =
            |(report, latency): &(&Report, _)| (report.load(), percentile(latency).max(1.0));
        (chart.draw_series(LineSeries::new(runs.iter().map(point), colour.stroke_width(2)))?)
            .label(name)
            .legend(move |(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
        let hollow = runs.iter().filter(|(report, _)| is_overloaded(report));
        chart.draw_series(runs.iter().map(|run| Circle::new(point(run), 5, colour.filled())))?;
        chart.draw_series(hollow.map(|run| Circle::new(point(run), 3, WHITE.filled())))?;
    }
    if runs.iter().any(|(report, _)| is_overloaded(report)) {
        (chart.draw_series(LineSeries::new([], BLACK))?)
            .label("refusals, or the rate was not kept")
            .legend(|(x, y)| Circle::new((x + 10, y), 4, BLACK));
    }
    (chart.configure_series_labels())
        .label_font(("sans-serif", 16))
        .position(SeriesLabelPosition::UpperLeft)
        .draw()?;
    Ok(area.present()?)
}

/// Formats `value` in the largest of `units` that it reaches. Each is 1,000 times the one before.
fn with_unit(value: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= 999.5 && !larger.is_empty() => with_unit(value / 1e3, larger),
        _ => format!("{}{}", value as f32, units[0]),
    }
}

#[test]
fn every_run_is_drawn_and_the_title_stays_text() {
    let report = |sent_per_second, p50: f64, unanswered| {
        let latency = Latency { p50, p90: p50 * 2.0, p99: p50 * 10.0, p99_9: 1e9, max: 1e9 };
        let good = crate::Outcomes { latency_us: Some(latency), ..Default::default() };
        Report { workload: "a <b>".into(), sent_per_second, good, unanswered, ..Default::default() }
    };
    assert_eq!(latency_against_load(&[Report::default()]), None);
    let svg = latency_against_load(&[report(40_000.0, 3e6, 1), report(0.5, 100.0, 0)]).unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("a &lt;b&gt;"));
    for label in ["100 µs", "10 ms", "100 s", "40k", "refusals, or the rate was not kept"] {
        assert!(svg.lines().any(|line| line == label), "{label}");
    }
    // A point outside the axes would be clamped to an edge, where two would coincide.
    let circles = |radius| svg.lines().filter(move |line| line.contains(radius));
    let centres = circles(r#" r="5""#).map(|line| line.split(" r=").next());
    assert_eq!(centres.collect::<std::collections::HashSet<_>>().len(), 2 * SERIES.len());
    assert_eq!(circles(r#" r="3""#).count(), SERIES.len());
}
