pub fn fare(zones: u32, age: u32) -> u32 {
    todo!("the fare for {zones} zones at the age of {age}")
}
