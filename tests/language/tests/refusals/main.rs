//! What the language refuses at compile time. `TRYBUILD=overwrite` records the messages anew.

use std::fs;

const CASES: &str = "tests/refusals/cases";

#[test]
fn each_case_is_refused_with_its_recorded_message() {
    trybuild::TestCases::new().compile_fail(format!("{CASES}/*.rs"));
}

/// Each case's name, and what rustc says about it.
fn messages() -> Vec<(String, String)> {
    let files = fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path());
    let read = |case: std::path::PathBuf| {
        (case.file_stem().unwrap().display().to_string(), fs::read_to_string(case.with_extension("stderr")).unwrap())
    };
    let messages: Vec<_> = files.filter(|file| file.extension().is_some_and(|kind| kind == "rs")).map(read).collect();
    assert!(messages.len() >= 40);
    messages
}

#[test]
fn one_mistake_gives_one_message_in_the_users_file() {
    for (case, text) in messages() {
        let count = text.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).count();
        assert_eq!(count, 1, "{case}:\n{text}");
        assert!(text.lines().nth(1).unwrap().contains(&format!("{CASES}/{case}.rs")), "{case}:\n{text}");
    }
}

#[test]
fn no_message_shows_an_internal_name_or_a_panic() {
    for (case, text) in messages() {
        // rustc underlines a span of several lines with underscores.
        let text = String::from_iter(text.lines().filter(|line| !line.contains("|__")));
        for internal in ["__", "Describe", "Probe", "Pointwise", "Declared", "kernelsmith_codegen", "panicked"] {
            assert!(!text.contains(internal), "{case} shows `{internal}`:\n{text}");
        }
    }
}
