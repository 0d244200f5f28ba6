use shelf_label::label;

#[test]
fn one_word() {
    assert_eq!(label("tides"), "T");
}

#[test]
#[ignore]
fn several_words() {
    assert_eq!(label("a tale of tides"), "ATOT");
}

#[test]
#[ignore]
fn extra_spaces() {
    assert_eq!(label("  deep   water "), "DW");
}

#[test]
#[ignore]
fn no_words() {
    assert_eq!(label(""), "");
}
