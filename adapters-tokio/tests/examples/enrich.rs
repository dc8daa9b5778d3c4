use crate::{example, run};

#[tokio::test]
async fn every_transaction_comes_out_once_and_in_order_with_no_429() {
    let ended = run(&mut example("enrich")).await;
    assert_eq!(ended.code, Some(0), "{}", ended.stderr);
    let expected = (1..=500).map(|id| format!("{id}\tcustomer-{}\trisk-{}\n", id % 37, id * 7 % 100));
    assert_eq!(ended.stdout, expected.collect::<String>());

    print!("{}", ended.stderr);
    let apis: Vec<_> = ended.stderr.lines().skip(1).collect();
    assert_eq!(apis.len(), 2);
    for api in apis {
        assert!(api.contains(": 500 answered") && api.ends_with(" 0 refused with 429"), "{api}");
        assert!(!api.contains(" 0 failed"), "nothing was retried: {api}");
    }
}
