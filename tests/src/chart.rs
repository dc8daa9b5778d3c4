//! Draws `docs/performance.svg` from the table in `docs/performance.md`, and fails when it is out of date.

use std::fmt::Write;

const PAGE: &str = include_str!("../../docs/performance.md");
const PICTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/performance.svg");

/// The x of a ratio of 1, and the pixels for each doubling.
const EVEN: f64 = 460.0;
const DOUBLING: f64 = 55.0;
const ROW: usize = 17;

/// Each row's label, and the first number of its ratio: the least, where that is a range.
fn rows() -> Vec<(String, f64)> {
    let row = |line: &str| match *line.split('|').map(str::trim).collect::<Vec<_>>() {
        ["", label, _, _, _, ratio, ""] => {
            Some((label.replace('`', "").replace('<', "&lt;"), ratio.split(' ').next()?.parse().ok()?))
        }
        _ => None,
    };
    PAGE.lines().filter_map(row).collect()
}

fn draw(rows: &[(String, f64)]) -> Result<String, std::fmt::Error> {
    let x = |ratio: f64| (EVEN + DOUBLING * ratio.log2()).round();
    let bottom = 30 + ROW * rows.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='840' height='{}' font-family='sans-serif' font-size='11' \
         fill='#767f89'>\n<text x='{EVEN}' y='16' text-anchor='middle' font-weight='bold'>Speed over the fastest peer</text>\n",
        bottom + 24
    );
    for ratio in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0] {
        writeln!(svg, "<path d='M{} 26V{bottom}' stroke='#767f89' opacity='0.3'/>", x(ratio))?;
        writeln!(svg, "<text x='{}' y='{}' text-anchor='middle'>{ratio}x</text>", x(ratio), bottom + 14)?;
    }
    for ((label, ratio), y) in rows.iter().zip((38..).step_by(ROW)) {
        let colour = if *ratio < 1.0 { "#d9971a" } else { "#2f81f7" };
        writeln!(svg, "<text x='335' y='{}' text-anchor='end'>{label}</text>", y + 4)?;
        writeln!(svg, "<path d='M{EVEN} {y}H{}' stroke='{colour}' stroke-width='11'/>", x(*ratio))?;
        writeln!(svg, "<text x='{}' y='{}'>{ratio:.2}</text>", x(ratio.max(1.0)) + 5.0, y + 4)?;
    }
    Ok(svg + "</svg>\n")
}

#[test]
fn the_chart_shows_the_table() {
    let rows = rows();
    assert!(rows.len() > 10, "the table was not found");
    let svg = draw(&rows).unwrap();
    if std::env::var_os("REDRAW").is_some() {
        std::fs::write(PICTURE, &svg).unwrap();
    }
    let drawn = std::fs::read_to_string(PICTURE).unwrap();
    assert!(drawn.lines().eq(svg.lines()), "redraw it: REDRAW=1 cargo test -p paceline-tests --lib");
}
