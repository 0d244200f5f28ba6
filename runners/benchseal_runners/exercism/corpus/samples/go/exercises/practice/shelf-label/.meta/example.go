package shelflabel

import "strings"

func Label(title string) string {
	letters := ""
	for _, word := range strings.Fields(title) {
		letters += strings.ToUpper(string([]rune(word)[0]))
	}
	return letters
}
