module shelflabel

go 1.18
