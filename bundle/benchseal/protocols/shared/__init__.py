"""Records and rules that several protocols use. They are frozen with those protocols."""
