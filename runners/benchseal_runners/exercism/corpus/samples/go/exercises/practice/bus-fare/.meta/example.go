package busfare

func Fare(zones, age int) int {
	price := 200 + 50*(zones-1)
	switch {
	case age < 6:
		return 0
	case age >= 65:
		return price / 2
	}
	return price
}
