//! A CSV file's rows, each with the line that an editor shows for it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Bytes, Read};
use std::path::Path;
use std::{fmt, iter};

use anyhow::{Context, Result};
use csv::{ByteRecord, ReaderBuilder};

/// In bytes. Without a bound, a quote that is never closed would take the rest of the file into memory.
const LONGEST_ROW: usize = 1 << 20;

pub struct Header {
    pub names: Vec<String>,
    pub delimiter: u8,
}

pub struct Row {
    pub lines: Lines,
    pub fields: ByteRecord,
}

/// Where a row stands in the file. A quoted field can hold line breaks.
#[derive(Clone, Copy)]
pub struct Lines {
    first: u64,
    last: u64,
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "line {first}") } else { write!(f, "lines {first} to {last}") }
    }
}

/// The header, and the later rows that are not blank, read on demand.
pub fn open(file: &Path) -> Result<(Header, impl Iterator<Item = Result<Row>> + use<>)> {
    let mut file = BufReader::new(File::open(file)?);
    let delimiter = delimiter_of(file.fill_buf()?);
    let input = LineByLine { bytes: file.bytes(), previous: 0, line: 1, row: None, size: 0 };
    let mut csv = ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input);
    let mut next_row = move || {
        let mut fields = ByteRecord::new();
        while csv.read_byte_record(&mut fields)? {
            let lines = csv.get_mut().end_row();
            if let Some(lines) = lines.filter(|_| !fields.as_slice().trim_ascii().is_empty()) {
                return Ok(Some(Row { lines, fields }));
            }
        }
        Ok(None)
    };
    let header = next_row().transpose().context("the file is empty; its first row must name the columns")?;
    let header: Row = header?;
    let names = header.fields.iter().map(|name| text(name).map(str::to_owned));
    let names = names.collect::<Result<_, _>>().map_err(anyhow::Error::msg)?;
    Ok((Header { names, delimiter }, iter::from_fn(move || next_row().transpose())))
}

/// The first comma, semicolon or tab in the header that `start` begins with.
fn delimiter_of(start: &[u8]) -> u8 {
    let mut header = start.trim_ascii_start().iter().copied().take_while(|byte| !b"\r\n".contains(byte));
    header.find(|byte| b",;\t".contains(byte)).unwrap_or(b',')
}

/// A field as text that PostgreSQL can hold, without the spaces around it.
pub fn text(field: &[u8]) -> Result<&str, &'static str> {
    let text = str::from_utf8(field.trim_ascii()).ok().filter(|text| !text.contains('\0'));
    text.ok_or("not UTF-8 text; save the file as UTF-8")
}

/// Hands the parser one line at a time and counts them, as its own count is off after a blank line or a CRLF.
struct LineByLine {
    bytes: Bytes<BufReader<File>>,
    previous: u8,
    line: u64,
    /// The lines and the bytes of the row being read.
    row: Option<Lines>,
    size: usize,
}

impl LineByLine {
    fn end_row(&mut self) -> Option<Lines> {
        self.size = 0;
        self.row.take()
    }
}

impl Read for LineByLine {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        for (slot, byte) in buffer.iter_mut().zip(&mut self.bytes) {
            *slot = byte?;
            filled += 1;
            let previous = std::mem::replace(&mut self.previous, *slot);
            if let b'\r' | b'\n' = slot {
                self.line += u64::from([previous, *slot] != *b"\r\n");
                break;
            }
            self.row.get_or_insert(Lines { first: self.line, last: self.line }).last = self.line;
        }
        if let Some(Lines { first, .. }) = self.row {
            self.size += filled;
            if self.size > LONGEST_ROW {
                return Err(io::Error::other(format!("the row at line {first} is over 1 MiB; is a quote left open?")));
            }
        }
        Ok(filled)
    }
}
