use std::time::Duration;

use paceline::{Rate, RateError};

use crate::ms;

#[test]
fn it_prints_as_it_is_written() {
    for text in ["100/s", "5/250ms", "1000/min", "1/30d", "7/2h", "3/1500us", "1/ns", "18446744073709551615/90s"] {
        assert_eq!(text.parse::<Rate>().unwrap().to_string(), text);
    }
    assert_eq!("5/250ms".parse(), Ok(Rate::new(5, ms(250))));
    let never = Rate::new(3, Duration::MAX);
    assert_eq!((never.to_string().parse(), never.period()), (Ok(never), Duration::MAX));
}

#[test]
fn each_unit_has_its_length() {
    for (text, seconds) in [("1/s", 1), ("1/min", 60), ("1/h", 3_600), ("1/d", 86_400)] {
        assert_eq!(text.parse(), Ok(Rate::new(1, Duration::from_secs(seconds))), "{text}");
    }
}

#[test]
fn spaces_and_long_unit_names_are_read() {
    for text in [" 10 / min\r\n", "10/minute", "10/60 seconds", "10/1m", "10/60000000µs"] {
        assert_eq!(text.parse(), Ok(Rate::per_minute(10)), "{text}");
    }
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    use RateError::*;
    let cases = [
        (MissingPeriod, &["", "100", "100 a second"][..]),
        (BadTokens, &["/s", "0.5/s", "-1/s", "1e3/s", "18446744073709551616/s"]),
        (BadPeriod, &["1/", "1/5", "1/1.5s", "1/week", "1/s/s", "1/-2s", "1/é", "1/300000d"]),
        (ZeroTokens, &["0/s"]),
        (ZeroPeriod, &["1/0s"]),
    ];
    for (error, texts) in cases {
        texts.iter().for_each(|text| assert_eq!(text.parse::<Rate>(), Err(error), "{text}"));
    }
}

#[test]
fn serde_uses_the_written_form() {
    assert_eq!(serde_json::to_string(&Rate::per_second(20)).unwrap(), r#""20/s""#);
    assert_eq!(serde_json::from_str::<Rate>(r#""20/s""#).unwrap(), Rate::per_second(20));
    let error = serde_json::from_str::<Rate>(r#""0/s""#).unwrap_err().to_string();
    assert!(error.starts_with(r#""0/s": the rate is 0"#), "{error}");
    let error = serde_json::from_str::<Rate>("20").unwrap_err().to_string();
    assert!(error.contains(r#"expected a rate such as "100/s""#), "{error}");
}

#[test]
#[should_panic = "the rate is 0"]
fn no_tokens_is_refused() {
    Rate::per_second(0);
}

#[test]
#[should_panic = "the rate's period is 0"]
fn no_period_is_refused() {
    Rate::new(1, Duration::ZERO);
}
