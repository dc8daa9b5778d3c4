//! A list of URLs, as people save it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::{fmt, iter};

use reqwest::Url;

/// In bytes. Servers refuse far shorter URLs.
const LONGEST_LINE: usize = 32 * 1024;

/// A line of the input, cut off just past [`LONGEST_LINE`].
pub struct Line(Vec<u8>);

/// The lines of `file` that are neither blank nor `#` comments, read on demand. The file `-` is standard input.
pub fn lines(file: &Path) -> io::Result<impl Iterator<Item = io::Result<Line>> + use<>> {
    let input: Box<dyn Read + Send> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = BufReader::new(input).bytes().fuse();
    Ok(iter::from_fn(move || {
        let mut line = Line(Vec::new());
        for byte in &mut bytes {
            match byte {
                Err(error) => return Some(Err(error)),
                Ok(b'\r' | b'\n') if line.is_blank() => line.0.clear(),
                Ok(b'\r' | b'\n') => break,
                Ok(byte) if line.0.len() <= LONGEST_LINE => line.0.push(byte),
                Ok(_) => {}
            }
        }
        (!line.is_blank()).then_some(Ok(line))
    }))
}

/// `text` without a byte order mark or the space around it.
fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

impl Line {
    fn is_blank(&self) -> bool {
        matches!(trim(&String::from_utf8_lossy(&self.0)).chars().next(), None | Some('#'))
    }

    /// The URL on this line, or why there is none.
    pub fn url(&self) -> Result<Url, String> {
        if self.0.len() > LONGEST_LINE {
            return Err(format!("the line is longer than {LONGEST_LINE} bytes"));
        }
        let text = str::from_utf8(&self.0).ok().filter(|text| !text.contains('\0'));
        let text = trim(text.ok_or("not UTF-8 text; save the file as UTF-8")?);
        if text.contains(char::is_whitespace) {
            return Err("not one URL; put each on its own line, and write a space as %20".into());
        }
        match text.split_once("://") {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https") => {
                Url::parse(text).map_err(|error| format!("not a URL: {error}"))
            }
            _ => Err("not a URL that starts with http:// or https://".into()),
        }
    }
}

/// The text, with nothing in it that could break a line of output or steer a terminal.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&trim(&String::from_utf8_lossy(&self.0)).replace(char::is_control, "\u{fffd}"))
    }
}
