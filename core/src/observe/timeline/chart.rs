//! What the text and the SVG are both drawn from.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::svg::Svg;
use super::text::Text;

/// A picture of one or more [`Timeline`](super::Timeline)s on one time axis.
#[derive(Clone, Debug)]
#[must_use = "a chart does nothing until it is drawn"]
pub struct Chart {
    pub(super) panels: Vec<Panel>,
}

#[derive(Clone, Debug)]
pub(super) struct Panel {
    pub title: Arc<str>,
    pub rows: Vec<(Arc<str>, Vec<Bar>)>,
}

/// A span in nanoseconds from the panel's start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bar {
    pub phase: Phase,
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Waiting,
    Running,
    Held,
    Failed,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Held => "held for order",
            Self::Failed => "failed or dropped",
        }
    }
}

impl Chart {
    pub(super) fn new(panel: Panel) -> Self {
        Self { panels: [panel].into() }
    }

    /// This chart with `other` below it, to compare the two.
    pub fn above(mut self, other: Self) -> Self {
        self.panels.extend(other.panels);
        self
    }

    /// Draws it as ASCII, with `columns` characters (from 1 to 1,000) for the whole time.
    pub fn text(&self, columns: usize) -> String {
        Text { chart: self, columns: columns.clamp(1, 1_000) }.to_string()
    }

    /// Draws it as an SVG document, which reads on a light page and on a dark one.
    pub fn svg(&self) -> String {
        Svg(self).to_string()
    }

    /// The length of the time axis, which is never zero.
    pub(super) fn span(&self) -> u64 {
        self.panels.iter().map(Panel::span).fold(1, u64::max)
    }

    /// Where `time` falls on an axis of `length` for `span`, to the nearest unit.
    pub(super) fn scale(time: u64, span: u64, length: usize) -> usize {
        ((u128::from(time) * length as u128 + u128::from(span / 2)) / u128::from(span)) as usize
    }

    /// The longest label, in characters.
    pub(super) fn label_width(&self) -> usize {
        self.panels.iter().flat_map(|panel| &panel.rows).map(|(label, _)| label.chars().count()).fold(0, usize::max)
    }

    /// The phases that appear.
    pub(super) fn legend(&self) -> impl Iterator<Item = Phase> {
        [Phase::Waiting, Phase::Running, Phase::Held, Phase::Failed]
            .into_iter()
            .filter(|&phase| self.panels.iter().flat_map(Panel::bars).any(|bar| bar.phase == phase))
    }
}

impl Panel {
    fn bars(&self) -> impl Iterator<Item = &Bar> {
        self.rows.iter().flat_map(|(_, bars)| bars)
    }

    fn span(&self) -> u64 {
        self.bars().map(|bar| bar.to).fold(0, u64::max)
    }

    /// The title, and how long it all took to four digits.
    pub fn heading(&self) -> String {
        let span = self.span();
        let unit = 10_u64.pow(span.checked_ilog10().unwrap_or(0).saturating_sub(3));
        format!("{}: {:?}", self.title, Duration::from_nanos(span - span % unit))
    }
}
