#!/bin/bash
set -e
cache=/opt/benchseal/cache
export GOCACHE=$cache/go-build

# `go test` names no passing test without -v, which would change its output. So the package `testing` is
# overlaid with a copy that also lists each outcome in a file. Every line keeps its number.
testing=$(GOFLAGS= go env GOROOT)/src/testing/testing.go
sed 's/^func (t \*T) report() {$/& t.list()/' "$testing" > $cache/testing.go
grep -q 't.list()' $cache/testing.go
cat >> $cache/testing.go <<'GO'

var inventory, _ = os.OpenFile("/report/tests", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)

func (t *T) list() {
	outcome := "passed "
	if t.Failed() {
		outcome = "failed "
	} else if t.Skipped() {
		outcome = "skipped "
	}
	if t.parent != nil {
		inventory.WriteString(outcome + t.name + "\n")
	}
}
GO
echo "{\"Replace\": {\"$testing\": \"$cache/testing.go\"}}" > $cache/overlay.json

printf 'module warm\n\ngo 1.18\n' > go.mod
{
    echo 'package warm; import "testing"'
    printf 'import _ "%s"\n' bufio cmp container/{heap,list,ring} context crypto/rand encoding/{binary,hex,json} \
        log maps math/{big,cmplx,rand} regexp slices text/{tabwriter,template}
    echo 'func TestWarm(t *testing.T) {}'
} > warm_test.go
go test ./...
rm $GOCACHE/trim.txt
