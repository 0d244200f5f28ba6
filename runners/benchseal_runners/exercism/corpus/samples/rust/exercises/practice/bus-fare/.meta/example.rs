pub fn fare(zones: u32, age: u32) -> u32 {
    let price = 200 + 50 * (zones - 1);
    match age {
        0..=5 => 0,
        65.. => price / 2,
        _ => price,
    }
}
