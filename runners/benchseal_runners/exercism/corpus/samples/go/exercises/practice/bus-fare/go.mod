module busfare

go 1.18
