pub fn label(title: &str) -> String {
    todo!("the label for {title}")
}
