package formula

import (
	"slices"

	"github.com/expr-lang/expr/ast"
)

// expr's machine allocates for every number it touches. Most formulas are plain
// arithmetic, which this file turns into a tree of terms that is evaluated with
// no allocation. Whatever that cannot do exactly as expr would, errors included,
// it leaves to expr.

// A term is one operation and its operands.
type term struct {
	op    operation
	args  []*term
	index int   // of an input or a local
	value value // of a constant
}

// compileDirect returns nil if the checked tree is not plain arithmetic.
func compileDirect(root ast.Node, in inputs) *term {
	d := directCompiler{inputs: in}
	if t := d.term(root); !d.declined {
		return t
	}
	return nil
}

type directCompiler struct {
	inputs   inputs
	locals   []string // the names in scope, innermost last
	size     int      // the terms so far, which unrolled loops multiply
	declined bool
}

// element is the name of a loop's "#" among the locals.
const element = "#"

func (d *directCompiler) decline() *term {
	d.declined = true
	return nil
}

func constant(v value) *term { return &term{op: opConstant, value: v} }

func (d *directCompiler) term(node ast.Node) *term {
	if d.size++; d.size > maxNodes || d.declined {
		return d.decline()
	}
	if i, ok := d.inputs[node]; ok {
		if i < 0 {
			return d.decline()
		}
		return &term{op: opInput, index: i}
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return constant(value{kind: kindNil})
	case *ast.BoolNode:
		return constant(truth(n.Value))
	case *ast.FloatNode:
		return constant(float(n.Value))
	case *ast.IntegerNode:
		return constant(whole(float64(n.Value)))
	case *ast.VariableDeclaratorNode:
		return d.let(n.Name, n.Value, n.Expr)
	case *ast.IdentifierNode:
		return d.local(n.Value)
	case *ast.PointerNode:
		return d.local(element + n.Name)
	case *ast.ConditionalNode:
		return d.apply(opIf, n.Cond, n.Exp1, n.Exp2)
	case *ast.UnaryNode:
		return d.apply(unaryOperation(n.Operator), n.Node)
	case *ast.BinaryNode:
		return d.apply(binaryOperation(n.Operator), n.Left, n.Right)
	case *ast.BuiltinNode:
		return d.call(n.Name, n.Arguments)
	}
	return d.decline()
}

func (d *directCompiler) apply(op operation, args ...ast.Node) *term {
	if op == opNone {
		return d.decline()
	}
	t := &term{op: op}
	for _, arg := range args {
		t.args = append(t.args, d.term(arg))
	}
	return t
}

func (d *directCompiler) let(name string, bound, body ast.Node) *term {
	index := len(d.locals)
	if index == maxLocals {
		return d.decline()
	}
	first := d.term(bound)
	d.locals = append(d.locals, name)
	then := d.term(body)
	d.locals = d.locals[:index]
	return &term{op: opLet, index: index, args: []*term{first, then}}
}

func (d *directCompiler) local(name string) *term {
	for i, local := range slices.Backward(d.locals) {
		if local == name {
			return &term{op: opLocal, index: i}
		}
	}
	return d.decline()
}

func (d *directCompiler) call(name string, args []ast.Node) *term {
	switch name {
	case "min":
		return d.fold(opMin, nil, flatten(args))
	case "max":
		return d.fold(opMax, nil, flatten(args))
	case "mean":
		items := flatten(args)
		return pair(opDivide, d.fold(opAdd, constant(float(0)), items), constant(float(float64(len(items)))))
	case "sum", "count":
		return d.unroll(name == "count", args)
	}
	if len(args) != 1 {
		return d.decline()
	}
	return d.apply(unaryOperation(name), args[0])
}

func pair(op operation, a, b *term) *term { return &term{op: op, args: []*term{a, b}} }

// flatten replaces each array that is written out with its elements.
func flatten(args []ast.Node) (items []ast.Node) {
	for _, arg := range args {
		if array, ok := arg.(*ast.ArrayNode); ok {
			items = append(items, array.Nodes...)
		} else {
			items = append(items, arg)
		}
	}
	return items
}

// fold combines items from the left, beginning with total if there is one.
func (d *directCompiler) fold(op operation, total *term, items []ast.Node) *term {
	if len(items) == 0 {
		return d.decline()
	}
	if total == nil {
		total, items = d.apply(opPlus, items[0]), items[1:]
	}
	for _, item := range items {
		total = pair(op, total, d.term(item))
	}
	return total
}

// unroll turns a sum or count over an array that is written out into additions.
func (d *directCompiler) unroll(counts bool, args []ast.Node) *term {
	array, ok := args[0].(*ast.ArrayNode)
	if !ok {
		return d.decline()
	}
	var body ast.Node = &ast.PointerNode{}
	if predicate, ok := args[len(args)-1].(*ast.PredicateNode); ok {
		body = predicate.Node
	}
	if counts {
		body = &ast.ConditionalNode{Cond: body, Exp1: &ast.IntegerNode{Value: 1}, Exp2: &ast.IntegerNode{}}
	}
	total := constant(whole(0))
	for _, item := range array.Nodes {
		total = pair(opAdd, total, d.let(element, item, body))
	}
	return total
}

// unaryOperation takes an operator, or a function of one argument.
func unaryOperation(name string) operation {
	return map[string]operation{
		"!": opNot, "not": opNot, "+": opPlus, "-": opNegate,
		"abs": opAbs, "ceil": opCeil, "floor": opFloor, "round": opRound, "int": opInt, "float": opFloat,
	}[name]
}

func binaryOperation(operator string) operation {
	return map[string]operation{
		"??": opDefault, "&&": opAnd, "and": opAnd, "||": opOr, "or": opOr,
		"+": opAdd, "-": opSubtract, "*": opMultiply, "/": opDivide, "%": opRemainder, "**": opPower, "^": opPower,
		"==": opEqual, "!=": opUnequal, "<": opLess, "<=": opAtMost, ">": opGreater, ">=": opAtLeast,
	}[operator]
}
