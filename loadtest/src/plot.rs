//! Latency against load, as SVG.

use std::fmt::Write;

use crate::report::{Latency, Report};

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 440.0;
const LEFT: f64 = 76.0;
const RIGHT: f64 = WIDTH - 32.0;
const TOP: f64 = 76.0;
const BOTTOM: f64 = HEIGHT - 56.0;

/// A line's name, its percentile, and a colour that colour-blind readers can tell from the others.
type Series = (&'static str, fn(&Latency) -> f64, &'static str);
const SERIES: [Series; 3] = [
    ("median", |latency| latency.p50, "#0072b2"),
    ("p90", |latency| latency.p90, "#009e73"),
    ("p99", |latency| latency.p99, "#d55e00"),
];

/// Draws the latency of good replies, on a logarithmic scale, against the rate asked for.
/// It is `None` if no run had a good reply.
pub fn latency_against_load(reports: &[Report]) -> Option<String> {
    let mut points: Vec<_> =
        reports.iter().filter_map(|report| Some((report, report.good.latency_us?))).collect();
    points.sort_by(|(a, _), (b, _)| a.load().total_cmp(&b.load()));
    let highest_rate = points.last()?.0.load();
    let step = round_step(highest_rate / 8.0);
    let steps = (highest_rate / step - 0.01).ceil().max(1.0);
    let fastest = points.iter().map(|(_, latency)| latency.p50).fold(f64::MAX, f64::min).max(1.0);
    let slowest = points.iter().map(|(_, latency)| latency.p99).fold(fastest, f64::max);
    let (low, high) = (fastest.log10().floor(), slowest.log10().floor() + 1.0);
    let x = |rate: f64| LEFT + (RIGHT - LEFT) * rate / (step * steps);
    let y = |time: f64| BOTTOM - (BOTTOM - TOP) * (time.max(1.0).log10() - low) / (high - low);

    let mut svg = Svg::new(&points[0].0.workload);
    for decade in low as i32..=high as i32 {
        let time = 10f64.powi(decade);
        for multiple in (2..10).filter(|_| decade < high as i32) {
            let level = y(time * f64::from(multiple));
            svg.line(&[(LEFT, level), (RIGHT, level)], "#f0f0f0", 1);
        }
        svg.line(&[(LEFT, y(time)), (RIGHT, y(time))], "#ccc", 1);
        let unit = (decade / 3).min(2);
        let label =
            format!("{} {}", 10f64.powi(decade - 3 * unit), ["µs", "ms", "s"][unit as usize]);
        svg.text((LEFT - 8.0, y(time) + 4.0), "end", &label);
    }
    for rate in (0..=steps as u32).map(|tick| f64::from(tick) * step) {
        svg.line(&[(x(rate), TOP), (x(rate), BOTTOM + 4.0)], "#ccc", 1);
        let label = if rate >= 1e3 { format!("{}k", rate / 1e3) } else { rate.to_string() };
        svg.text((x(rate), BOTTOM + 20.0), "middle", &label);
    }
    svg.text(((LEFT + RIGHT) / 2.0, HEIGHT - 12.0), "middle", "operations offered a second");
    svg.text((LEFT - 8.0, TOP - 20.0), "end", "latency");

    let overloaded =
        |report: &Report| report.failed.count + report.unanswered > 0 || report.fell_behind();
    let mut legend = LEFT + 24.0;
    for (name, percentile, colour) in SERIES {
        let place = |(report, latency): &(&Report, _)| (x(report.load()), y(percentile(latency)));
        svg.line(&points.iter().map(place).collect::<Vec<_>>(), colour, 2);
        points.iter().for_each(|point| svg.dot(place(point), colour, overloaded(point.0)));
        svg.dot((legend, TOP - 24.0), colour, false);
        svg.text((legend + 10.0, TOP - 20.0), "start", name);
        legend += 40.0 + 7.0 * name.len() as f64;
    }
    if points.iter().any(|(report, _)| overloaded(report)) {
        svg.dot((legend, TOP - 24.0), "#555", true);
        svg.text((legend + 10.0, TOP - 20.0), "start", "refusals, or the rate was not kept");
    }
    Some(svg.0 + "</svg>\n")
}

/// The least of 1, 2, 5, 10, 20, 50 and so on that is not below `least`.
fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.max(1.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|m| m * decade)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * decade)
}

struct Svg(String);

impl Svg {
    fn new(title: &str) -> Self {
        let title = title.replace('&', "&amp;").replace('<', "&lt;");
        Self(format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13" fill="#222">
<title>Latency against load: {title}</title>
<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>
<text x="20" y="28" font-size="15" font-weight="bold">{title}</text>
"##
        ))
    }

    fn line(&mut self, points: &[(f64, f64)], colour: &str, width: u8) {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let style = format!(r#"fill="none" stroke="{colour}" stroke-width="{width}""#);
        let _ = writeln!(self.0, r#"<polyline points="{}" {style}/>"#, points.join(" "));
    }

    fn dot(&mut self, (x, y): (f64, f64), colour: &str, hollow: bool) {
        let fill = if hollow { "#fff" } else { colour };
        let style = format!(r#"fill="{fill}" stroke="{colour}" stroke-width="2""#);
        let _ = writeln!(self.0, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" {style}/>"#);
    }

    fn text(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) {
        let _ =
            writeln!(self.0, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#);
    }
}

#[test]
fn every_point_lies_inside_the_axes() {
    let report = |sent_per_second, p50: f64| {
        let latency = Latency { p50, p90: p50 * 2.0, p99: p50 * 10.0, p99_9: 1e9, max: 1e9 };
        let good = crate::Outcomes { latency_us: Some(latency), ..Default::default() };
        Report { workload: "a <b>".into(), sent_per_second, good, ..Default::default() }
    };
    assert_eq!(latency_against_load(&[Report::default()]), None);
    let svg = latency_against_load(&[report(40_000.0, 3e6), report(0.5, 100.0)]).unwrap();
    assert!(!svg.contains("<b>"));
    let coordinates =
        |name| svg.split(name).skip(1).map(|rest| rest.split('"').next()?.parse().ok());
    let places = coordinates("cx=\"").flatten().zip(coordinates("cy=\"").flatten());
    let inside = |(x, y): &(f64, f64)| (LEFT..=RIGHT).contains(x) && (TOP..=BOTTOM).contains(y);
    assert_eq!(places.filter(inside).count(), 2 * SERIES.len());
}
