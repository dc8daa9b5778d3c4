//! The background is left clear and every colour is a middle tone, so one file suits light pages and dark ones.

use alloc::string::String;
use core::fmt;
use core::time::Duration;

use super::chart::{Chart, Panel, Phase};

// In pixels.
const AXIS: usize = 640;
const MARGIN: usize = 8;
const ROW: usize = 13;
const HEADING: usize = 30;
const SCALE: usize = 20;
const LEGEND: usize = 30;
/// A generous width for one character.
const LETTER: usize = 7;

const INK: &str = "#747b85";

pub(super) struct Svg<'a>(pub &'a Chart);

/// Where the time axis begins, and how long it stands for.
#[derive(Clone, Copy)]
struct Axis {
    left: usize,
    span: u64,
}

impl Axis {
    fn x(self, time: u64) -> usize {
        self.left + Chart::scale(time, self.span, AXIS)
    }

    /// At most nine round times from zero on.
    fn ticks(self) -> impl Iterator<Item = u64> {
        let power = 10_u64.pow((self.span / 8).max(1).ilog10());
        let step =
            [1, 2, 5].map(|digit| digit * power).into_iter().find(|step| self.span / step <= 8).unwrap_or(10 * power);
        (0..=self.span / step).map(move |tick| tick * step)
    }
}

impl fmt::Display for Svg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chart = self.0;
        let axis = Axis { left: 2 * MARGIN + chart.label_width() * LETTER, span: chart.span() };
        let width = axis.left + AXIS + 4 * MARGIN;
        let height = chart.panels.iter().map(panel_height).sum::<usize>() + LEGEND;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="{INK}">"#
        )?;
        let mut top = 0;
        for panel in &chart.panels {
            draw_panel(f, panel, axis, top)?;
            top += panel_height(panel);
        }
        let mut left = axis.left;
        for phase in chart.legend() {
            draw_bar(f, phase, left, 20, top + MARGIN)?;
            writeln!(f, r#"<text x="{}" y="{}" font-size="12">{}</text>"#, left + 26, top + MARGIN + 10, phase.name())?;
            left += 50 + phase.name().len() * LETTER;
        }
        writeln!(f, "</svg>")
    }
}

fn panel_height(panel: &Panel) -> usize {
    HEADING + panel.rows.len() * ROW + SCALE
}

fn draw_panel(f: &mut fmt::Formatter<'_>, panel: &Panel, axis: Axis, top: usize) -> fmt::Result {
    let (first, last) = (top + HEADING, top + panel_height(panel) - SCALE);
    let heading = escaped(&panel.heading());
    writeln!(
        f,
        r#"<text x="{}" y="{}" font-size="14" font-weight="bold">{heading}</text>"#,
        axis.left,
        first - MARGIN
    )?;
    for time in axis.ticks() {
        let x = axis.x(time);
        writeln!(f, r#"<path d="M{x} {first}V{last}" stroke="{INK}" stroke-opacity="0.25"/>"#)?;
        write!(f, r#"<text x="{x}" y="{}" text-anchor="middle">"#, last + ROW)?;
        if time == 0 { writeln!(f, "0</text>") } else { writeln!(f, "{:?}</text>", Duration::from_nanos(time)) }?;
    }
    for ((label, bars), y) in panel.rows.iter().zip((first..).step_by(ROW)) {
        writeln!(f, r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#, axis.left - MARGIN, y + 10, escaped(label))?;
        for bar in bars {
            draw_bar(f, bar.phase, axis.x(bar.from), (axis.x(bar.to) - axis.x(bar.from)).max(1), y)?;
        }
    }
    Ok(())
}

/// Waiting, held and running differ in thickness too, for those who cannot tell the colours apart.
fn draw_bar(f: &mut fmt::Formatter<'_>, phase: Phase, x: usize, width: usize, top: usize) -> fmt::Result {
    let (colour, height) = match phase {
        Phase::Waiting => ("#8b929b", 1),
        Phase::Running => ("#2f81f7", 11),
        Phase::Held => ("#d99a1c", 5),
        Phase::Failed => ("#e5484d", 11),
    };
    let y = top + (ROW - height) / 2;
    writeln!(f, r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>"#)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
