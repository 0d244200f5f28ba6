package busfare

import "testing"

func TestOneZone(t *testing.T) {
	if got, want := Fare(1, 30), 200; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestThreeZones(t *testing.T) {
	if got, want := Fare(3, 30), 300; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASmallChild(t *testing.T) {
	if got, want := Fare(2, 5), 0; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASenior(t *testing.T) {
	if got, want := Fare(2, 65), 125; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
