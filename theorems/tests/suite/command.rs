//! The command, as a user runs it.

use std::process::{Command, Output};

use serde_json::Value;

const DIGITS: &str = "model ../examples/digits/model.onnx ../examples/digits/test.csv";

fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_theorems"));
    command.args(line.split_whitespace());
    command
}

fn run(line: &str) -> Output {
    command(line).output().unwrap()
}

fn json(line: &str) -> Value {
    serde_json::from_slice(&run(&format!("{line} --json -")).stdout).unwrap()
}

#[test]
fn the_table_has_a_row_for_each_match_and_says_what_a_pass_means() {
    let output = run("staib-equation --cases 50");
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && text.contains("smallest slack"), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("staib-")).count(), 2);
    assert!(text.contains("evidence, not proof"));
}

#[test]
fn results_depend_on_the_seed_and_not_on_the_threads() {
    let with = |seed: u8, threads: &str| {
        let mut command = command(&format!("tu-lemma-4 --cases 200 --json - --seed {seed}"));
        let output = command.env("RAYON_NUM_THREADS", threads).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["findings"].clone()
    };
    assert_eq!(with(1, "1"), with(1, "3"));
    assert_ne!(with(1, "1"), with(2, "1"));
}

#[test]
fn every_failure_replays_from_its_printed_options() {
    for name in ["staib-lemma-3.1", "tu-remark-3"] {
        for variant in
            json(&format!("{name} --cases 1"))["findings"][0]["variants"].as_array().unwrap()
        {
            let again = json(&format!("{name} {}", variant["failure"]["replay"].as_str().unwrap()));
            assert_eq!(again["findings"][0]["failure"], variant["failure"]);
        }
    }
}

#[test]
fn an_unexpected_verdict_exits_with_1() {
    // One sample cannot refute a failure rate.
    assert_eq!(run("tu-remark-3 --variant fast-rate --cases 1").status.code(), Some(1));
    assert_eq!(run("tu-remark-3 --variant fast-rate").status.code(), Some(0));
}

#[test]
fn bad_input_exits_with_2_and_names_the_cause() {
    for (line, cause) in [
        ("no-such-name", "no statement's name contains"),
        ("tu-lemma --replay 1", "need one statement"),
        ("tu-lemma-1 --variant other", "it has half-radius"),
        ("--cases 0", "--cases"),
        ("chain --html no/such/folder/page.html", "cannot use its folder"),
        ("model missing.onnx missing.csv --norm 2 --eps 1", "missing.onnx"),
        (&format!("{DIGITS} --norm 2 --eps -1"), "ε must be"),
        (&format!("{DIGITS} --norm 2 --eps 1 --domain 0,1"), "outside the domain"),
        (&format!("{DIGITS} --norm 2 --eps 1 --domain 1"), "two numbers"),
    ] {
        let output = run(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn outputs_are_written_and_never_replace_an_input() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy("../examples/digits/model.onnx", folder.path().join("model.onnx")).unwrap();
    std::fs::copy("../examples/digits/test.csv", folder.path().join("test.csv")).unwrap();
    let status = |line: &str| command(line).current_dir(&folder).output().unwrap().status.code();
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();

    assert_eq!(status("model model.onnx test.csv --norm 2 --eps 1 --json test.csv"), Some(2));
    assert_eq!(read("test.csv"), include_str!("../../../examples/digits/test.csv"));
    assert_eq!(status("tu-lemma-1 --cases 10 --json a.json --html a.html"), Some(0));
    assert_eq!(serde_json::from_str::<Value>(&read("a.json")).unwrap()["findings"][0]["cases"], 10);
    assert!(read("a.html").contains("evidence, not proof"));
}

#[test]
fn the_chain_and_the_lemmas_hold_on_a_trained_network() {
    for threat in ["--norm inf --eps 0.5 --domain 0,16", "--norm 2 --eps 2 --loss cross-entropy"] {
        let results = json(&format!("{DIGITS} {threat} --sample 30 --effort fast"));
        let verdicts =
            results["findings"].as_array().unwrap().iter().map(|found| &found["verdict"]);
        assert_eq!(verdicts.collect::<Vec<_>>(), ["passed"; 3], "{results}");
        let lower = |link: usize| results["measured"][link]["lower"].as_f64().unwrap();
        assert!(0.0 < lower(0) && lower(0) < lower(2) && lower(2) < lower(3), "{results}");
    }
}
