package formula

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/trimtab-go/trimtab/internal/suggest"
)

// CheckNames returns an [*Error] for the first variable that is not among
// known, with its position and what may have been meant. It is the error that
// [Compile] gives when it is told the names.
func (f *Formula) CheckNames(known []string) error {
	for _, u := range f.uses {
		if !slices.Contains(known, u.name) {
			return f.errorAt(u.at, ErrUnknownName, "unknown name %.80q%s", u.name, f.hint(u, known))
		}
	}
	return nil
}

func (f *Formula) hint(u use, known []string) string {
	// "web-rps" is two names to the parser, but one to whoever wrote it.
	compounds := compoundsAround([]rune(f.source), u.at.From, u.at.To)
	for _, typed := range compounds {
		if slices.Contains(known, typed) {
			return quotingHint(typed)
		}
	}
	for _, typed := range append(compounds, u.name) {
		if nearest, ok := suggest.Nearest(typed, known); ok {
			if isIdentifier(nearest) {
				return fmt.Sprintf("; did you mean %q?", nearest)
			}
			return fmt.Sprintf("; did you mean $env[%q]?", nearest)
		}
	}
	if len(known) == 0 || len(known) > 10 {
		return ""
	}
	return fmt.Sprintf("; the names are %q", known)
}

func quotingHint(name string) string {
	return fmt.Sprintf("; to use the name %q, write $env[%[1]q]", name)
}

// compoundsAround returns the ways in which text[from:to] joins up with its
// neighbours through hyphens, dots or slashes, the longest first.
func compoundsAround(text []rune, from, to int) (compounds []string) {
	const mostParts = 6
	joins := func(i int) bool { return 0 <= i && i < len(text) && strings.ContainsRune("-./", text[i]) }
	starts, ends := []int{from}, []int{to}
	for i := from; joins(i-1) && len(starts) < mostParts; starts = append(starts, i) {
		for i--; i > 0 && inName(text[i-1]); {
			i--
		}
	}
	for i := to; joins(i) && len(ends) < mostParts; ends = append(ends, i) {
		for i++; i < len(text) && inName(text[i]); {
			i++
		}
	}
	for _, start := range starts {
		for _, end := range ends {
			if end-start > to-from {
				compounds = append(compounds, string(text[start:end]))
			}
		}
	}
	slices.SortStableFunc(compounds, func(a, b string) int { return len(b) - len(a) })
	return compounds
}

func inName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func isIdentifier(name string) bool {
	tree, err := parser.Parse(name)
	if err != nil {
		return false
	}
	id, ok := tree.Node.(*ast.IdentifierNode)
	return ok && id.Value == name
}

// syntaxError also points out a name, such as "in" or "5xx", that cannot stand
// bare and does.
func (f *Formula) syntaxError(err error, names []string) error {
	e := fromExpr(err)
	words := strings.FieldsFunc(f.source, func(r rune) bool { return !inName(r) && !strings.ContainsRune(`-."'`, r) })
	for _, name := range names {
		if slices.Contains(words, name) && !isIdentifier(name) {
			e.Message += quotingHint(name)
			break
		}
	}
	return e
}
