package formula

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawNumber(t *rapid.T, depth int, locals ...string) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "pick") }
	if depth == 0 {
		return pick(append([]string{"a", "b", "c", "0", "1", "2", "-1", "0.0", "2.5", "46341", "2000000000"}, locals...)...)
	}
	sub := func(more ...string) string {
		return drawNumber(t, rapid.IntRange(0, depth-1).Draw(t, "depth"), slices.Concat(locals, more, more, more)...)
	}
	test := func(more ...string) string {
		if pick("compare", "compare", "nil") == "nil" {
			return sub(more...) + pick(" == nil", " != nil")
		}
		return sub(more...) + pick("<", "<=", ">", ">=", "==", "!=") + " " + sub(more...)
	}
	switch pick("operator", "operator", "function", "list", "choice", "remainder", "let", "loop") {
	case "operator":
		return fmt.Sprintf("((%s) %s (%s))", sub(), pick("+", "-", "*", "/", "**", "??"), sub())
	case "function":
		return fmt.Sprintf("(%s(%s))", pick("-", "+", "abs", "ceil", "floor", "round", "float", "int"), sub())
	case "list":
		return fmt.Sprintf(pick("%s(%s, %s, %s)", "%s([%s, %s, %s])", "%s(%s, [%s, %s])"), pick("min", "max", "mean"), sub(), sub(), sub())
	case "remainder":
		return fmt.Sprintf("(int(%s) %% int(%s))", sub(), sub())
	case "let":
		name := fmt.Sprint("x", depth)
		return fmt.Sprintf("(let %s = %s; %s)", name, sub(), sub(name))
	case "loop":
		return fmt.Sprintf(pick("sum([%s, %s])", "sum([%s, %s], "+escape(sub("#"))+")", "count([%s, %s], "+escape(test("#"))+")"), sub(), sub())
	}
	return fmt.Sprintf("(%s(%s) %s %s ? %s : %s)", pick("", "!"), test(), pick("&&", "or"), test(), sub(), sub())
}

func escape(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// Both ways of evaluating must agree with expr itself, to the bit.
func TestAgreesWithExpr(t *testing.T) {
	var all, direct int
	rapid.Check(t, func(t *rapid.T) {
		for range 3 {
			src := drawNumber(t, 2)
			f, err := Compile(src, "a", "b", "c")
			require.NoError(t, err, src)
			program, err := expr.Compile(src, expr.Optimize(false))
			require.NoError(t, err, src)
			for range 5 {
				input := rapid.SampledFrom([]float64{0, 1, 2, -1.5, 0.1, 1e15, 1e300, math.NaN()})
				values := rapid.SliceOfN(input, len(f.variables), len(f.variables)).Draw(t, "values")
				out, err := expr.Run(program, envOf(f, values))
				if err != nil && strings.Contains(err.Error(), "not int") {
					continue // expr takes "x ? 0 : 2.5" for an int, and then fails to compare it with one
				}
				want := "no number"
				switch out := out.(type) {
				case float64:
					want = fmt.Sprint(out)
				case int:
					want = fmt.Sprint(float64(out))
				}
				if got, ok := f.evalDirect(values); ok {
					direct++
					require.Equal(t, want, fmt.Sprint(got), src)
				}
				if got, err := f.run(values); err == nil {
					all++
					require.Equal(t, want, fmt.Sprint(got), src)
				} else if !strings.Contains(err.Error(), "out of range") {
					require.Equal(t, "no number", want, "%s: %v", src, err)
				}
			}
		}
	})
	assert.Greater(t, direct, all*3/4)
}

// These are where an int and a float64 part ways, or a shortcut would hide an error.
func TestDirectAgreesAtTheEdges(t *testing.T) {
	for _, src := range []string{
		"1 / (0 * -1)", "1 / -0", "1 / -0.0", "1 / int(-0.5)", "1 / (-4 % 2)", "1 / abs(-0.0)", "1 / mean(-0.0)", "1 / sum([-0.0])",
		"2000000000 * 2000000000 * 2000000000", "94906267 * 94906267 - 94906267 * 94906266", "max(0/0, 1)", "min(1, 0/0)", "(0/0) ?? 1",
		"7 % int(0.5)", "7 % (true ? 2.5 : 2)", "-7 % 4", "let x = gone + 1; 5", "1 == gone + 1 ? 1 : 2", "nil == gone ? 1 : 2",
		"sum([1, 2], sum([#, 10], # * 2) + #)", "count([true, gone])", "mean([])", "max([])", "max(gone)",
		"(gone ?? false) || (gone ?? 1) ? 1 : 2", "(gone ?? 1) ? 1 : 2", "let x = 1; (let y = 2; y) + (let z = 4; z + x)",
	} {
		f, err := Compile(src)
		require.NoError(t, err, src)
		values := slices.Repeat([]float64{math.NaN()}, len(f.variables))
		if got, ok := f.evalDirect(values); ok {
			want, err := f.run(values)
			require.NoError(t, err, src)
			assert.Equal(t, fmt.Sprint(want), fmt.Sprint(got), src)
		}
	}
}

func FuzzFormula(f *testing.F) {
	for _, src := range []string{
		"a + 30*b", `$env["my-q"] ?? 1`, "let x = a*2; x+1", "count([a,b], {#>1})", "web-rps", "1 < a < 3 ? max(a, 1) * 2 : -0",
		`sum(values($env))`, `len(toJSON(groupBy(1..9, # % 2)))`, `("a" matches "b+" ?: true) ? '5' : nil`,
	} {
		f.Add(src, 1.5)
	}
	f.Fuzz(func(t *testing.T, src string, value float64) {
		for _, names := range [][]string{nil, {"a", "b", "my-q"}} {
			compiled, err := Compile(src, names...)
			if err != nil {
				require.ErrorAs(t, err, new(*Error))
				continue
			}
			_ = compiled.CheckNames([]string{"web_rps"}) // only must not panic
			values := make([]float64, len(compiled.variables))
			for i := range values {
				values[i] = value * float64(i+1)
			}
			got, err := compiled.Eval(values)
			if err != nil {
				continue
			}
			require.False(t, math.IsNaN(got) || math.IsInf(got, 0))
			again, err := compiled.run(values)
			require.NoError(t, err)
			require.Equal(t, got, again)
		}
	})
}

type everydayFormula struct {
	name, src string
	values    []float64 // of a, b and c
}

func everydayFormulas() []everydayFormula {
	known, oneNil := []float64{120, 4.5, 33}, []float64{math.NaN(), 4.5, 33}
	return []everydayFormula{
		{"arithmetic", "a + 30*b + c/2", known},
		{"max", "max(a, b, c, 1) * 2", known},
		{"condition", "a > 100 && b < 9 ? ceil(c / 60) : -1", known},
		{"let", "let total = a + b; total > c ? total : 0", known},
		{"whole", "int(a) % 7 + (b > c ? -1 : 2) * 4", known},
		{"default", "(a ?? 0) + b + c", known},
		{"defaultUsed", "(a ?? 0) + b + c", oneNil},
		{"firstKnown", "a ?? b ?? c", oneNil},
		{"testForNil", "a == nil ? b : a + c", oneNil},
		{"array", "max([a, b, c]) + mean(a, b, c)", known},
		{"sum", "sum([a, b, c], # * 2)", known},
		{"count", "count([a, b, c], {# > 10}) > 1 ? 5 : 0", known},
	}
}

func TestEverydayFormulasDoNotAllocate(t *testing.T) {
	for _, c := range everydayFormulas() {
		f := MustCompile(c.src, "a", "b", "c")
		var err error
		assert.Zero(t, testing.AllocsPerRun(10, func() { _, err = f.Eval(c.values) }), c.name)
		assert.NoError(t, err, c.name)
	}
}

// expr.Run gets its optimised program and a map that is already filled, and
// "filter" is a formula that has to run on expr's machine.
func BenchmarkEval(b *testing.B) {
	for _, c := range append(everydayFormulas(), everydayFormula{"filter", "sum(filter([a, b, c], # > 10))", []float64{120, 4.5, 33}}) {
		f := MustCompile(c.src, "a", "b", "c")
		program, err := expr.Compile(c.src, expr.Env(map[string]any{"a": 0.0, "b": 0.0, "c": 0.0}))
		require.NoError(b, err)
		env := envOf(f, c.values)
		b.Run(c.name+"/formula", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err = f.Eval(c.values)
			}
			require.NoError(b, err)
		})
		b.Run(c.name+"/expr.Run", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err = expr.Run(program, env)
			}
			require.NoError(b, err)
		})
	}
}

func envOf(f *Formula, values []float64) map[string]any {
	env := map[string]any{}
	for i, name := range f.variables {
		if env[name] = values[i]; math.IsNaN(values[i]) {
			env[name] = nil
		}
	}
	return env
}
