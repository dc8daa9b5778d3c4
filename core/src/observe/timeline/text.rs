use alloc::string::String;
use alloc::vec;
use core::fmt;

use super::chart::{Chart, Phase};

pub(super) struct Text<'a> {
    pub chart: &'a Chart,
    pub columns: usize,
}

fn symbol(phase: Phase) -> char {
    match phase {
        Phase::Waiting => '.',
        Phase::Running => '#',
        Phase::Held => '-',
        Phase::Failed => 'x',
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (span, label_width) = (self.chart.span(), self.chart.label_width());
        let column = |time| Chart::scale(time, span, self.columns);
        for panel in &self.chart.panels {
            writeln!(f, "{}", panel.heading())?;
            for (label, bars) in &panel.rows {
                let mut cells = vec![' '; self.columns];
                for bar in bars {
                    // The shortest run still shows.
                    let least = usize::from(matches!(bar.phase, Phase::Running | Phase::Failed));
                    let from = column(bar.from).min(self.columns - least);
                    cells[from..column(bar.to).max(from + least)].fill(symbol(bar.phase));
                }
                let padding = " ".repeat(label_width - label.chars().count());
                writeln!(f, "{label}{padding} |{}|", String::from_iter(cells))?;
            }
            writeln!(f)?;
        }
        for (index, phase) in self.chart.legend().enumerate() {
            write!(f, "{}{} {}", if index == 0 { "" } else { "   " }, symbol(phase), phase.name())?;
        }
        writeln!(f)
    }
}
