pub fn greeting() -> String {
    term_paint::green("hello")
}

#[test]
fn greets() {
    assert!(greeting().contains("hello"));
}
