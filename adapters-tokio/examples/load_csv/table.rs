//! Inserting rows of text, which PostgreSQL reads by the types of their columns.

use anyhow::{Context, Result, bail};
use bytes::BytesMut;
use csv::ByteRecord;
use deadpool_postgres::Pool;
use deadpool_postgres::tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use crate::rows::{self, Header};

const DATES: [Type; 3] = [Type::DATE, Type::TIMESTAMP, Type::TIMESTAMPTZ];
const FRACTIONS: [Type; 3] = [Type::NUMERIC, Type::FLOAT4, Type::FLOAT8];

/// Whether a row went in, or what is wrong with it.
pub type Verdict = Result<(), String>;

pub struct Table<'a> {
    pool: &'a Pool,
    insert: String,
    /// The type of each field's column. A field with no name in the header has none, and must be empty.
    types: Vec<Option<Type>>,
    /// Spreadsheets separate fields with semicolons in the countries where 15.000 is fifteen thousand.
    points_may_group: bool,
}

/// `name` as an identifier, whatever it holds.
fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl<'a> Table<'a> {
    /// Matches `header` with the columns of the table `name`.
    pub async fn open(pool: &'a Pool, name: &str, header: &Header) -> Result<Self> {
        let connection = pool.get().await.context("cannot connect to the database")?;
        let table = name.splitn(2, '.').map(quote).collect::<Vec<_>>().join(".");
        let select = connection.prepare(&format!("SELECT * FROM {table}")).await.context("cannot use --table")?;
        let columns = select.columns();

        let (mut names, mut places, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for wanted in &header.names {
            let column = columns.iter().find(|column| column.name() == wanted);
            let column = column.or_else(|| columns.iter().find(|column| column.name().eq_ignore_ascii_case(wanted)));
            types.push(column.map(|column| column.type_().clone()));
            if let Some(column) = column {
                names.push(quote(column.name()));
                places.push(format!("${}", names.len()));
            } else if !wanted.is_empty() {
                let known = columns.iter().map(|column| column.name()).collect::<Vec<_>>().join(", ");
                bail!("{name} has no column {wanted:?}. The first row may name only these: {known}");
            }
        }
        let insert = format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), places.join(", "));
        connection.prepare_cached(&insert).await.context("cannot insert the columns that the first row names")?;
        Ok(Self { pool, insert, types, points_may_group: header.delimiter == b';' })
    }

    /// Inserts one row. An `Err` is a failure that is not the row's fault.
    pub async fn insert(&self, fields: &ByteRecord) -> Result<Verdict> {
        let values = match self.values(fields) {
            Ok(values) => values,
            Err(reason) => return Ok(Err(reason)),
        };
        let connection = self.pool.get().await?;
        let insert = connection.prepare_cached(&self.insert).await?;
        let Err(error) = connection.execute_raw(&insert, values).await else { return Ok(Ok(())) };
        match error.as_db_error() {
            // A bad value, a broken constraint, a value past a limit, or a trigger's objection.
            Some(refusal) if matches!(refusal.code().code().get(..2), Some("22" | "23" | "54" | "P0")) => {
                Ok(Err(refusal.message().replace(char::is_control, " ")))
            }
            _ => Err(error.into()),
        }
    }

    /// The values of a row. An empty field is NULL.
    fn values<'r>(&self, fields: &'r ByteRecord) -> Result<Vec<Text<'r>>, String> {
        if fields.len() != self.types.len() {
            return Err(format!("{} fields, where the header has {}", fields.len(), self.types.len()));
        }
        let mut values = Vec::new();
        for (field, column_type) in fields.iter().zip(&self.types) {
            let text = rows::text(field)?;
            match column_type {
                None if text.is_empty() => {}
                None => return Err(format!("{text:?} has no column name above it")),
                Some(column_type) if DATES.contains(column_type) && is_ambiguous_date(text) => {
                    return Err(format!("{text:?} may have its day or its month first; write it as YYYY-MM-DD"));
                }
                Some(column_type)
                    if FRACTIONS.contains(column_type) && self.points_may_group && looks_grouped(text) =>
                {
                    return Err(format!("the point in {text:?} may mark thousands; remove it if so, or write {text}0"));
                }
                Some(_) => values.push(Text(text)),
            }
        }
        Ok(values)
    }
}

/// Whether `text` starts like 01/02/2024, which PostgreSQL would read by a setting of the server's.
fn is_ambiguous_date(text: &str) -> bool {
    let mut parts = text.split(['/', '.', '-', ' ']).filter(|part| !part.is_empty());
    [parts.next(), parts.next()].iter().all(|part| part.is_some_and(|part| part.parse::<u8>().is_ok()))
}

/// Whether `text` has the shape of 15.000.
fn looks_grouped(text: &str) -> bool {
    let parts = text.trim_start_matches(['-', '+']).split_once('.');
    parts.is_some_and(|(whole, rest)| matches!(whole.parse(), Ok(1..1000_u16)) && rest.len() == 3)
}

/// A parameter that is sent as text, whatever its type.
#[derive(Debug)]
struct Text<'a>(&'a str);

impl ToSql for Text<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(if self.0.is_empty() { IsNull::Yes } else { IsNull::No })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
