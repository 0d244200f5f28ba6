use itertools::Itertools;

pub fn label(title: &str) -> String {
    let letters = title.split_whitespace().filter_map(|word| word.chars().next());
    letters.format("").to_string().to_uppercase()
}
