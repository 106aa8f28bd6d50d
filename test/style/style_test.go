// Package style checks the rules of CONTRIBUTING.md that golangci-lint has no linter for. It reads the Go files of
// this repository, and nothing else.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

// eachFile calls check for every Go file that was not generated.
func eachFile(t *testing.T, check func(path string, positions *token.FileSet, file *ast.File)) {
	t.Helper()
	files := 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments)
		if err == nil && !ast.IsGenerated(file) {
			files++
			check(strings.TrimPrefix(path, root+"/"), positions, file)
		}
		return err
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

// hasUnrelatedEffect reports whether the statement before a condition does more than produce a value for it.
// It may declare variables, or assign the results of one expression, of which the condition must then test one.
func hasUnrelatedEffect(init ast.Stmt, conditions ...ast.Expr) bool {
	if init == nil {
		return false
	}
	assignment, isAssignment := init.(*ast.AssignStmt)
	switch {
	case !isAssignment:
		return true
	case assignment.Tok == token.DEFINE:
		return false
	case assignment.Tok != token.ASSIGN || len(assignment.Rhs) > 1:
		return true
	}
	return !slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		return slices.ContainsFunc(conditions, func(condition ast.Expr) bool { return mentions(condition, target) })
	})
}

func mentions(whole, part ast.Expr) bool {
	for node := range ast.Preorder(whole) {
		if e, ok := node.(ast.Expr); ok && types.ExprString(e) == types.ExprString(part) {
			return true
		}
	}
	return false
}

// unrelatedEffects returns the if and switch statements of a file that have an unrelated side effect.
func unrelatedEffects(file *ast.File) (found []token.Pos) {
	for node := range ast.Preorder(file) {
		switch statement := node.(type) {
		case *ast.IfStmt:
			if hasUnrelatedEffect(statement.Init, statement.Cond) {
				found = append(found, statement.Pos())
			}
		case *ast.SwitchStmt:
			if hasUnrelatedEffect(statement.Init, conditionsOf(statement)...) {
				found = append(found, statement.Pos())
			}
		}
	}
	return found
}

func conditionsOf(statement *ast.SwitchStmt) (conditions []ast.Expr) {
	if statement.Tag != nil {
		return []ast.Expr{statement.Tag}
	}
	for _, clause := range statement.Body.List {
		conditions = append(conditions, clause.(*ast.CaseClause).List...)
	}
	return conditions
}

func TestUnrelatedEffectsAreRecognized(t *testing.T) {
	for statement, want := range map[string]int{
		"if err := f(); err != nil {}":               0,
		"if s.n, err = f(); err != nil {}":           0,
		"switch err = f(); { case err != nil: }":     0,
		"if f(); done {}":                            1,
		"if n++; n > 3 {}":                           1,
		"if s.seen = true; done {}":                  1,
		"if s.loss, s.aborted = l, nil; s.loss.x {}": 1,
		"switch s.seen = true; kind {}":              1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+statement+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(unrelatedEffects(file)); got != want {
			t.Errorf("%s: found %d, want %d", statement, got, want)
		}
	}
}

func TestNoUnrelatedEffectInACondition(t *testing.T) {
	eachFile(t, func(_ string, positions *token.FileSet, file *ast.File) {
		for _, position := range unrelatedEffects(file) {
			t.Errorf("%s: move the statement before the condition to a line of its own", positions.Position(position))
		}
	})
}

func TestEveryFileSaysWhatItIsFor(t *testing.T) {
	eachFile(t, func(path string, _ *token.FileSet, file *ast.File) {
		isProduct := strings.HasPrefix(path, "internal/") || strings.HasPrefix(path, "mpi/")
		if !isProduct || strings.HasSuffix(path, "_test.go") || file.Doc != nil {
			return
		}
		describesFile := func(c *ast.CommentGroup) bool { return strings.HasPrefix(c.Text(), "This file ") }
		if !slices.ContainsFunc(file.Comments, describesFile) {
			t.Errorf(`%s: add a comment after the imports that begins "This file"`, path)
		}
	})
}
