package shelflabel

func Label(title string) string {
	panic("not written yet")
}
