package formula

import (
	"fmt"
	"math"
	"regexp"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawNumber(t *rapid.T, depth int) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "pick") }
	if depth == 0 {
		return pick("a", "b", "c", "0", "1", "2", "-1", "0.0", "2.5", "46341", "2000000000")
	}
	sub := func() string { return drawNumber(t, rapid.IntRange(0, depth-1).Draw(t, "depth")) }
	test := func() string { return sub() + pick("<", "<=", ">", ">=", "==", "!=") + " " + sub() }
	switch pick("operator", "operator", "function", "extreme", "choice") {
	case "operator":
		return fmt.Sprintf("((%s) %s (%s))", sub(), pick("+", "-", "*", "/", "**", "??"), sub())
	case "function":
		return fmt.Sprintf("(%s(%s))", pick("-", "+", "abs", "ceil", "floor", "round", "float"), sub())
	case "extreme":
		return fmt.Sprintf("%s(%s, %s, %s)", pick("min", "max"), sub(), sub(), sub())
	}
	return fmt.Sprintf("(%s(%s) %s %s ? %s : %s)", pick("", "!"), test(), pick("&&", "or"), test(), sub(), sub())
}

// Both ways of evaluating must agree with expr itself, to the bit.
func TestAgreesWithExpr(t *testing.T) {
	direct, nameC := 0, regexp.MustCompile(`\bc\b`)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			src, env := drawNumber(t, 3), map[string]any{}
			if rapid.Bool().Draw(t, "let") {
				src = "let c = " + nameC.ReplaceAllString(drawNumber(t, 1), "a") + "; " + src
			}
			f, err := Compile(src)
			require.NoError(t, err, src)
			var values []float64
			for _, name := range f.variables {
				values = append(values, rapid.SampledFrom([]float64{0, 1, 2, -1.5, 0.1, 1e300}).Draw(t, name))
				env[name] = values[len(values)-1]
			}
			want, err := expr.Eval("float("+src+")", env)
			require.NoError(t, err, src)
			got, err := f.run(values)
			require.NoError(t, err, src)
			require.Equal(t, fmt.Sprint(want), fmt.Sprint(got), src)
			if f.direct != nil {
				direct++
				require.Equal(t, fmt.Sprint(want), fmt.Sprint(f.direct(values)), src)
			}
		}
	})
	assert.Positive(t, direct)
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

const threeInputs = "queue + 30*rps + backlog/2"

func TestArithmeticDoesNotAllocate(t *testing.T) {
	values := []float64{120, 4.5, 33}
	for _, src := range []string{threeInputs, "let x = a + b; x > c ? x : 0", "max(a, b, 1) * 2 + ceil(c / 60)", "a > 1 && b < 9 ? (c ?? 0) : -1"} {
		f := MustCompile(src)
		assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = f.Eval(values) }), src)
	}
}

func BenchmarkEval(b *testing.B) {
	values := []float64{120, 4.5, 33}
	env := map[string]any{"queue": values[0], "rps": values[1], "backlog": values[2]}
	for _, c := range []struct{ name, src string }{{"arithmetic", threeInputs}, {"loop", "sum([queue, rps, backlog], # * 2)"}} {
		f := MustCompile(c.src)
		program, err := expr.Compile(c.src, expr.Env(env))
		require.NoError(b, err)
		b.Run(c.name+"/formula", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err = f.Eval(values)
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
