package busfare

func Fare(zones, age int) int {
	panic("not written yet")
}
