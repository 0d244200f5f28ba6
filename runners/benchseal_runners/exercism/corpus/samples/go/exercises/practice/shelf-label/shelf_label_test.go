package shelflabel

import "testing"

func TestOneWord(t *testing.T) {
	if got, want := Label("tides"), "T"; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSeveralWords(t *testing.T) {
	if got, want := Label("a tale of tides"), "ATOT"; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExtraSpaces(t *testing.T) {
	if got, want := Label("  deep   water "), "DW"; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoWords(t *testing.T) {
	if got, want := Label(""), ""; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
