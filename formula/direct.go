package formula

import (
	"math"

	"github.com/expr-lang/expr/ast"
)

// expr's machine allocates for every number it touches. Most formulas are plain
// arithmetic, which this file turns into closures that allocate nothing. It
// declines whatever it cannot compute exactly as expr would.

type (
	numberFunc func(values []float64) float64
	truthFunc  func(values []float64) bool
)

// compileDirect returns nil if the checked tree is not plain arithmetic.
func compileDirect(root ast.Node, in inputs) numberFunc {
	d := directCompiler{inputs: in, lets: map[string]binding{}}
	if t, ok := d.number(root); ok {
		return t.eval
	}
	return nil
}

type directCompiler struct {
	inputs inputs
	lets   map[string]binding // one map will do, as expr lets no let hide another
	size   int                // the nodes that an evaluation may visit
}

// A binding is the value of a let. It is computed anew wherever it is used, so
// its size counts each time.
type binding struct {
	term
	size int
}

// A term is a compiled number.
type term struct {
	eval numberFunc
	// whole is set if expr may hold the number as an int, from lo to hi. Such
	// arithmetic can overflow and has no -0, so float64 only sometimes matches.
	whole  bool
	lo, hi float64
}

func (t term) fitsInt() bool { return !t.whole || math.MinInt32 < t.lo && t.hi < math.MaxInt32 }

// either is a term whose value is always that of a or of b.
func either(a, b term, eval numberFunc) term {
	if !a.whole {
		a, b = b, a
	}
	if b.whole {
		a.lo, a.hi = min(a.lo, b.lo), max(a.hi, b.hi)
	}
	a.eval = eval
	return a
}

func (d *directCompiler) number(node ast.Node) (term, bool) {
	if d.size++; d.size > maxNodes {
		return term{}, false
	}
	if i, ok := d.inputs[node]; ok {
		return term{eval: func(v []float64) float64 { return v[i] }}, i >= 0
	}
	switch n := node.(type) {
	case *ast.VariableDeclaratorNode:
		before := d.size
		if value, ok := d.number(n.Value); ok {
			d.lets[n.Name] = binding{value, d.size - before}
			return d.number(n.Expr)
		}
	case *ast.IdentifierNode:
		b, ok := d.lets[n.Value]
		d.size += b.size
		return b.term, ok && d.size <= maxNodes
	case *ast.FloatNode:
		c := n.Value
		return term{eval: func([]float64) float64 { return c }}, true
	case *ast.IntegerNode:
		c := float64(n.Value)
		return term{func([]float64) float64 { return c }, true, c, c}, math.Abs(c) < 1<<53
	case *ast.UnaryNode:
		t, ok := d.number(n.Node)
		if x := t.eval; n.Operator == "-" {
			return term{func(v []float64) float64 { return -x(v) }, t.whole, -t.hi, -t.lo}, ok && (!t.whole || t.lo > 0)
		}
		return t, ok && n.Operator == "+"
	case *ast.BinaryNode:
		if a, b, ok := d.numbers(n.Left, n.Right); ok {
			return arithmetic(n.Operator, a, b)
		}
	case *ast.ConditionalNode:
		if holds, ok := d.truth(n.Cond); ok {
			a, b, ok := d.numbers(n.Exp1, n.Exp2)
			return either(a, b, func(v []float64) float64 {
				if holds(v) {
					return a.eval(v)
				}
				return b.eval(v)
			}), ok
		}
	case *ast.BuiltinNode:
		return d.call(n)
	}
	return term{}, false
}

func (d *directCompiler) numbers(left, right ast.Node) (a, b term, ok bool) {
	if a, ok = d.number(left); ok {
		b, ok = d.number(right)
	}
	return a, b, ok
}

func arithmetic(operator string, a, b term) (term, bool) {
	x, y, whole := a.eval, b.eval, a.whole && b.whole
	var t term
	switch operator {
	case "+":
		t = term{func(v []float64) float64 { return x(v) + y(v) }, whole, a.lo + b.lo, a.hi + b.hi}
	case "-":
		t = term{func(v []float64) float64 { return x(v) - y(v) }, whole, a.lo - b.hi, a.hi - b.lo}
	case "*":
		if whole && min(a.lo, b.lo) < 0 {
			return t, false
		}
		t = term{func(v []float64) float64 { return x(v) * y(v) }, whole, a.lo * b.lo, a.hi * b.hi}
	case "/":
		t.eval = func(v []float64) float64 { return x(v) / y(v) }
	case "**", "^":
		t.eval = func(v []float64) float64 { return math.Pow(x(v), y(v)) }
	case "??": // no input is nil here
		return a, true
	}
	return t, t.eval != nil && t.fitsInt()
}

func (d *directCompiler) call(n *ast.BuiltinNode) (term, bool) {
	if len(n.Arguments) == 0 {
		return term{}, false
	}
	t, ok := d.number(n.Arguments[0])
	if n.Name == "min" || n.Name == "max" {
		for _, arg := range n.Arguments[1:] {
			next, nextOK := d.number(arg)
			t, ok = extreme(n.Name == "max", t, next), ok && nextOK
		}
		return t, ok
	}
	var apply func(float64) float64
	switch n.Name {
	case "float":
		return term{eval: t.eval}, ok
	case "abs":
		apply, ok = func(x float64) float64 {
			if x < 0 { // unlike math.Abs, expr leaves -0 alone
				return -x
			}
			return x
		}, ok && !t.whole
	case "ceil":
		apply = math.Ceil
	case "floor":
		apply = math.Floor
	case "round":
		apply = math.Round
	}
	return term{eval: func(v []float64) float64 { return apply(t.eval(v)) }}, ok && apply != nil
}

// extreme keeps the first of two unless the second beats it, as expr does. Go's
// min and max differ on NaN and -0.
func extreme(greatest bool, a, b term) term {
	return either(a, b, func(v []float64) float64 {
		x, y := a.eval(v), b.eval(v)
		if greatest && y > x || !greatest && y < x {
			return y
		}
		return x
	})
}

func (d *directCompiler) truth(node ast.Node) (truthFunc, bool) {
	switch n := node.(type) {
	case *ast.UnaryNode:
		p, ok := d.truth(n.Node)
		return func(v []float64) bool { return !p(v) }, ok && (n.Operator == "!" || n.Operator == "not")
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			p, pOK := d.truth(n.Left)
			q, qOK := d.truth(n.Right)
			if n.Operator == "&&" || n.Operator == "and" {
				return func(v []float64) bool { return p(v) && q(v) }, pOK && qOK
			}
			return func(v []float64) bool { return p(v) || q(v) }, pOK && qOK
		}
		if a, b, ok := d.numbers(n.Left, n.Right); ok {
			return comparison(n.Operator, a.eval, b.eval)
		}
	}
	return nil, false
}

func comparison(operator string, x, y numberFunc) (truthFunc, bool) {
	switch operator {
	case "<":
		return func(v []float64) bool { return x(v) < y(v) }, true
	case "<=":
		return func(v []float64) bool { return x(v) <= y(v) }, true
	case ">":
		return func(v []float64) bool { return x(v) > y(v) }, true
	case ">=":
		return func(v []float64) bool { return x(v) >= y(v) }, true
	case "==":
		return func(v []float64) bool { return x(v) == y(v) }, true
	case "!=":
		return func(v []float64) bool { return x(v) != y(v) }, true
	}
	return nil, false
}
