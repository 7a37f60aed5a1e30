package formula

import "math"

// A value is what a term comes to. The zero value leaves the evaluation to expr.
type value struct {
	kind   kind
	number float64
}

type kind uint8

const (
	kindDeclined kind = iota
	kindNil
	kindFalse
	kindTrue
	kindWhole // what expr holds as an int
	kindFloat
)

func (v value) isTruth() bool  { return v.kind == kindFalse || v.kind == kindTrue }
func (v value) isNumber() bool { return v.kind >= kindWhole }

func float(x float64) value { return value{kindFloat, x} }

// whole declines a number that an int and a float64 would not both hold exactly.
func whole(x float64) value {
	switch {
	case x == 0: // an int has no -0
		return value{kindWhole, 0}
	case math.Abs(x) < min(math.MaxInt, 1<<53):
		return value{kindWhole, x}
	}
	return value{}
}

func truth(holds bool) value {
	if holds {
		return value{kind: kindTrue}
	}
	return value{kind: kindFalse}
}

type operation uint8

const (
	opNone operation = iota

	// These have no operand, or choose which to evaluate.
	opConstant
	opInput
	opLocal
	opLet
	opIf
	opDefault
	opAnd
	opOr

	// These have one.
	opNot
	opPlus
	opNegate
	opAbs
	opCeil
	opFloor
	opRound
	opInt
	opFloat

	// These have two.
	opAdd
	opSubtract
	opMultiply
	opDivide
	opRemainder
	opPower
	opMin
	opMax
	opEqual
	opUnequal
	opLess
	opAtMost
	opGreater
	opAtLeast
)

// maxLocals keeps a frame small enough for the stack.
const maxLocals = 16

// A frame is the state of one evaluation.
type frame struct {
	inputs []float64
	locals [maxLocals]value
}

func (f *frame) eval(t *term) value {
	switch t.op {
	case opConstant:
		return t.value
	case opLocal:
		return f.locals[t.index]
	case opInput:
		if math.IsNaN(f.inputs[t.index]) {
			return value{kind: kindNil}
		}
		return float(f.inputs[t.index])
	}
	a := f.eval(t.args[0])
	if a.kind == kindDeclined {
		return a
	}
	switch t.op {
	case opLet:
		f.locals[t.index] = a
		return f.eval(t.args[1])
	case opDefault:
		if a.kind == kindNil {
			return f.eval(t.args[1])
		}
		return a
	case opIf, opAnd, opOr, opNot:
		return f.logic(t, a)
	}
	if len(t.args) == 1 {
		return unary(t.op, a)
	}
	return binary(t.op, a, f.eval(t.args[1]))
}

func (f *frame) logic(t *term, a value) value {
	holds := a.kind == kindTrue
	switch {
	case !a.isTruth():
		return value{}
	case t.op == opNot:
		return truth(!holds)
	case t.op == opIf && holds:
		return f.eval(t.args[1])
	case t.op == opIf:
		return f.eval(t.args[2])
	case t.op == opAnd && !holds, t.op == opOr && holds:
		return a
	}
	if b := f.eval(t.args[1]); b.isTruth() {
		return b
	}
	return value{}
}

// like returns x as a whole number if a and b both are.
func like(a, b value, x float64) value {
	if a.kind == kindWhole && b.kind == kindWhole {
		return whole(x)
	}
	return float(x)
}

func unary(op operation, a value) value {
	if !a.isNumber() {
		return value{}
	}
	switch x := a.number; op {
	case opPlus:
		return a
	case opNegate:
		return like(a, a, -x)
	case opAbs:
		if x < 0 { // unlike math.Abs, expr leaves -0 alone
			a.number = -x
		}
		return a
	case opCeil:
		return float(math.Ceil(x))
	case opFloor:
		return float(math.Floor(x))
	case opRound:
		return float(math.Round(x))
	case opInt:
		return whole(math.Trunc(x))
	case opFloat:
		return float(x)
	}
	return value{}
}

func binary(op operation, a, b value) value {
	if !a.isNumber() || !b.isNumber() {
		if (op == opEqual || op == opUnequal) && b.kind != kindDeclined {
			return truth((a.kind == b.kind) == (op == opEqual))
		}
		return value{}
	}
	switch x, y := a.number, b.number; op {
	case opAdd:
		return like(a, b, x+y)
	case opSubtract:
		return like(a, b, x-y)
	case opMultiply:
		return like(a, b, x*y)
	case opDivide:
		return float(x / y)
	case opPower:
		return float(math.Pow(x, y))
	case opRemainder:
		if a.kind == kindWhole && b.kind == kindWhole && y != 0 {
			return whole(float64(int(x) % int(y)))
		}
	case opMin, opMax:
		// The first stays unless the second beats it. Go's min and max differ
		// from that on NaN and -0.
		if op == opMin && y < x || op == opMax && y > x {
			return b
		}
		return a
	case opEqual:
		return truth(x == y)
	case opUnequal:
		return truth(x != y)
	case opLess:
		return truth(x < y)
	case opAtMost:
		return truth(x <= y)
	case opGreater:
		return truth(x > y)
	case opAtLeast:
		return truth(x >= y)
	}
	return value{}
}
