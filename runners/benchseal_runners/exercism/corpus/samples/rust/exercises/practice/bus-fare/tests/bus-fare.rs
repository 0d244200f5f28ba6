use bus_fare::fare;

#[test]
fn one_zone() {
    assert_eq!(fare(1, 30), 200);
}

#[test]
#[ignore]
fn three_zones() {
    assert_eq!(fare(3, 30), 300);
}

#[test]
#[ignore]
fn a_small_child() {
    assert_eq!(fare(2, 5), 0);
}

#[test]
#[ignore]
fn a_senior() {
    assert_eq!(fare(2, 65), 125);
}
