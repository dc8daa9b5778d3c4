//! `load_csv` against the PostgreSQL that `.ci/examples` starts. Each test has a table of its own.

use std::{env, fs};

use tokio::process::Command;

use crate::{Ended, command, example, output_of, path_of, run};

const PAYMENTS: &str = "(id int PRIMARY KEY, payer text NOT NULL, amount numeric, paid date)";

fn database() -> String {
    env::var("PACELINE_TEST_DATABASE").expect("no database was started; run .ci/examples")
}

async fn sql(statement: &str) -> String {
    output_of(command("psql").args(["-XAtq", "-d", &database(), "-c", statement])).await
}

async fn load_with(program: &mut Command, table: &str, csv: impl AsRef<[u8]>) -> Ended {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, csv).unwrap();
    run(program.arg(file.path()).args(["--table", table, "--database", &database()])).await
}

async fn load(table: &str, csv: impl AsRef<[u8]>) -> Ended {
    load_with(&mut example("load_csv"), table, csv).await
}

#[tokio::test]
async fn bad_rows_are_reported_by_line_and_the_rest_go_in() {
    let lines: [&[u8]; 14] = [
        b"\xef\xbb\xbfID, payer,amount,paid",
        b"1,Ada,1.50,2024-02-01",
        b"",
        b"two,Bob,2,",
        b"3,\"Cy, on",
        b"two lines\",3,",
        b",,,",
        b"4,,4,",
        b"5,Eve",
        b"6,Zo\xeb,6,",
        b"7,Gus,7,01/02/2024",
        b"8,'); DROP TABLE mixed; --,,",
        b"9,\"never closed,9,",
        b"10,Jo,10,",
    ];
    for end in ["\n", "\r\n", "\r"] {
        sql(&format!("DROP TABLE IF EXISTS mixed; CREATE TABLE mixed {PAYMENTS}")).await;
        let ended = load("mixed", lines.join(end.as_bytes())).await;
        assert_eq!((ended.code, &*ended.stdout), (Some(1), "3 rows loaded, 6 bad\n"), "{ended:?}");
        let reports = [
            "line 4: invalid input syntax for type integer: \"two\"",
            "line 8: null value in column \"payer\"",
            "line 9: 2 fields, where the header has 4",
            "line 10: not UTF-8 text",
            "line 11: \"01/02/2024\" may have its day or its month first",
            "lines 13 to 14: 2 fields",
        ];
        assert_eq!(ended.stderr.lines().count(), reports.len());
        assert!(ended.stderr.lines().zip(reports).all(|(line, report)| line.starts_with(report)), "{ended:?}");
        let rows = format!("1|Ada|1.50|2024-02-01\n3|Cy, on{end}two lines|3|\n8|'); DROP TABLE mixed; --||\n");
        assert_eq!(sql("SELECT * FROM mixed ORDER BY id").await, rows);
    }
}

#[tokio::test]
async fn other_separators_and_spaces_read_like_commas() {
    for separator in [";", "\t", ", "] {
        sql(&format!("DROP TABLE IF EXISTS spaced; CREATE TABLE spaced {PAYMENTS}")).await;
        let ended = load("spaced", "\npayer|id|amount\n\"Ada; B, C\"|1|\nBob |2|2.5\n".replace('|', separator)).await;
        assert_eq!(ended.code, Some(0), "{ended:?}");
        assert_eq!(sql("SELECT * FROM spaced ORDER BY id").await, "1|Ada; B, C||\n2|Bob|2.5|\n");
    }
}

#[tokio::test]
async fn a_point_that_may_mark_thousands_is_not_guessed_at() {
    sql("CREATE TABLE points (id int, amount numeric)").await;
    let ended = load("points", "id;amount\n1;15.000\n2;0.125\n3;7.1250").await;
    assert!(ended.stderr.starts_with("line 2: the point in \"15.000\" may mark thousands"), "{ended:?}");
    assert_eq!(load("points", "id,amount\n4,7.125").await.code, Some(0));
    assert_eq!(sql("SELECT * FROM points ORDER BY id").await, "2|0.125\n3|7.1250\n4|7.125\n");
}

#[tokio::test]
async fn rows_go_in_on_every_connection_of_the_pool_at_once() {
    sql("CREATE TABLE slow (id int, backend int DEFAULT pg_backend_pid(), began timestamptz DEFAULT now(), \
         nap text DEFAULT pg_sleep(0.5)::text, ended timestamptz DEFAULT clock_timestamp())")
    .await;
    let csv = format!("id\n{}", "1\n".repeat(12));
    assert_eq!(load_with(example("load_csv").args(["--connections", "4"]), "slow", csv).await.code, Some(0));
    let at_once = "(SELECT count(*) FROM slow other WHERE other.began <= slow.began AND slow.began < other.ended)";
    assert_eq!(sql(&format!("SELECT count(*), count(DISTINCT backend), max({at_once}) FROM slow")).await, "12|4|4\n");
}

/// The peak memory, in KiB, of loading `rows` rows of about 200 bytes, a tenth of them bad.
async fn peak_memory(rows: u32) -> u32 {
    let table = format!("rows_{rows}");
    sql(&format!("CREATE TABLE {table} {PAYMENTS}")).await;
    let row = |id| format!("{id},{id:x>200},{}\n", if id % 10 == 0 { "free" } else { "9.99" });
    let csv = format!("id,payer,amount\n{}", (0..rows).map(row).collect::<String>());
    let ended = load_with(command("time").args(["-f", "%M"]).arg(path_of("load_csv")), &table, csv).await;
    assert_eq!(ended.stdout, format!("{} rows loaded, {} bad\n", rows / 10 * 9, rows / 10));
    assert_eq!(sql(&format!("SELECT count(*) FROM {table}")).await, format!("{}\n", rows / 10 * 9));
    ended.stderr.lines().last().unwrap().parse().unwrap()
}

#[tokio::test]
async fn memory_is_the_same_for_a_file_ten_times_the_size() {
    let (small, large) = (peak_memory(10_000).await, peak_memory(100_000).await);
    println!("{small} KiB for 10,000 rows and {large} KiB for 100,000");
    assert!(large < small + 1024);
}

#[tokio::test]
async fn what_cannot_be_loaded_is_refused_with_the_cause() {
    sql(&format!("CREATE TABLE refused {PAYMENTS}")).await;
    let open_quote = format!("id,payer\n1,\"Ada\n{}", "2,Bob\n".repeat(200_000));
    for (table, csv, cause) in [
        ("absent", "id\n1", "\"absent\" does not exist"),
        ("refused\"; DROP TABLE refused; --", "id\n1", "does not exist"),
        ("refused", "", "the file is empty"),
        ("refused", "id,remarks\n1,late", "no column \"remarks\""),
        ("refused", "id,id\n1,2", "specified more than once"),
        ("public.refused", &open_quote, "the row at line 2 is over 1 MiB"),
    ] {
        let ended = load(table, csv).await;
        assert!(ended.code == Some(2) && ended.stderr.contains(cause), "{ended:?}");
    }
    assert_eq!(sql("SELECT count(*) FROM refused").await, "0\n");
}

#[tokio::test]
async fn a_lost_connection_stops_the_load_and_the_count_is_true() {
    sql("CREATE TABLE lost (id int CHECK (CASE id WHEN 50 THEN pg_terminate_backend(pg_backend_pid()) \
         AND pg_sleep(5) IS NULL END))")
    .await;
    let ended = load("lost", format!("id\n{}", (1..=1000).map(|id| format!("{id}\n")).collect::<String>())).await;
    assert!(ended.code == Some(2) && ended.stderr.contains("stopped at line 51"), "{ended:?}");
    assert_eq!(ended.stdout, format!("{} rows loaded, 0 bad\n", sql("SELECT count(*) FROM lost").await.trim()));
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let (silent, file) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, "id\n1").unwrap();
    let database = format!("postgres://nobody@{}/none", silent.local_addr().unwrap());
    let ended = run(example("load_csv").arg(file.path()).args(["--table", "any", "--database", &database])).await;
    assert!(ended.code == Some(2) && ended.stderr.contains("cannot connect to the database: Timeout"), "{ended:?}");
}
