package formula

import (
	"errors"
	"fmt"
	"reflect"
	"regexp/syntax"

	"github.com/expr-lang/expr/ast"
)

// maxSteps bounds one evaluation. A step is about one operation in a loop, or
// one element or byte that an operation is given.
const maxSteps = 1_000_000

// A meter counts the steps of an evaluation. Its weigh methods return the value
// they were given, so that they can stand in a program wherever it stood.
type meter struct{ spent int }

func (m *meter) check() error {
	if m.spent > maxSteps {
		return fmt.Errorf("%w: evaluating it takes more than %d steps", ErrLimit, maxSteps)
	}
	return nil
}

// weigh charges for an operation that may visit all of value.
func (m *meter) weigh(value any) (any, error) {
	return value, m.visit(reflect.ValueOf(value), 1)
}

// weighSquared charges for one that may compare each part with every other.
func (m *meter) weighSquared(value any) (any, error) {
	before := m.spent
	if _, err := m.weigh(value); err != nil {
		return nil, err
	}
	return value, m.square(m.spent - before)
}

func (m *meter) square(n int) error {
	n = min(n, 1<<15) // far past the limit already, and no overflow
	m.spent += n * n / 4
	return m.check()
}

// weighPattern charges for a regular expression by its compiled size, which a
// short "x{1000}" makes large.
func (m *meter) weighPattern(value any) (any, error) {
	if _, err := m.weighSquared(value); err != nil {
		return nil, err
	}
	text, _ := value.(string)
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	for _, instruction := range program.Inst {
		m.spent += len(instruction.Rune) // "\pL" is a long table
		if err := m.check(); err != nil {
			return nil, err
		}
	}
	return value, m.square(len(program.Inst))
}

// visit stops at the limit, since a value that shares its parts can be far
// larger than its memory. Depth costs extra, as toJSON indents by it.
func (m *meter) visit(v reflect.Value, depth int) (err error) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	m.spent += depth
	switch v.Kind() {
	case reflect.String:
		m.spent += v.Len()
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = m.visit(v.Index(i), depth+1)
		}
	case reflect.Map:
		for entry := v.MapRange(); err == nil && entry.Next(); {
			if err = m.visit(entry.Key(), depth+1); err == nil {
				err = m.visit(entry.Value(), depth+1)
			}
		}
	case reflect.Func:
		// As text it would be an address, which differs from run to run.
		return errors.New("a method must be called, with ()")
	}
	if err != nil {
		return err
	}
	return m.check()
}

// maxNodes bounds a tree in which a node with two parents counts twice. The
// parser counts it once, but each nested "?:" doubles the work of compiling.
const maxNodes = 20_000

type nodeCounter struct{ count, limit int }

func (c *nodeCounter) Visit(*ast.Node) {
	if c.count++; c.count > c.limit {
		panic(c) // ast.Walk has no other way out
	}
}

// countNodes counts no further than one past limit.
func countNodes(node ast.Node, limit int) (count int) {
	c := &nodeCounter{limit: limit}
	defer func() {
		if count = c.count; count > limit {
			_ = recover()
		}
	}()
	ast.Walk(&node, c)
	return c.count
}
