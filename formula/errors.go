package formula

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/file"
)

var (
	// ErrUnknownName is wrapped by the error for a variable or function that
	// does not exist.
	ErrUnknownName = errors.New("unknown name")
	// ErrNoValue is wrapped by the error for a result that is nil, NaN, ±Inf or
	// no number at all, and for an int() of a number that no int holds.
	ErrNoValue = errors.New("the formula has no value")
	// ErrLimit is wrapped by the error for a formula that is too large, or an
	// evaluation that needs too much work or memory.
	ErrLimit = errors.New("the formula exceeds a limit")
)

// An Error is a fault in a formula, found by compiling or evaluating it.
type Error struct {
	// Line and Column count characters from 1. Both are 0 when the fault has no
	// one place.
	Line, Column int
	// Message says what is wrong, without the position.
	Message string

	cause error
}

// Error returns the position and the message, as "1:9: unknown name …".
func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message)
}

// Unwrap returns [ErrUnknownName], [ErrNoValue], [ErrLimit] or nil.
func (e *Error) Unwrap() error { return e.cause }

func noValue(format string, args ...any) *Error {
	return &Error{Message: "the formula gives " + fmt.Sprintf(format, args...), cause: ErrNoValue}
}

func (f *Formula) errorAt(at file.Location, cause error, format string, args ...any) *Error {
	e := fromExpr((&file.Error{Location: at, Message: fmt.Sprintf(format, args...)}).Bind(file.NewSource(f.source)))
	e.cause = cause
	return e
}

// maxMessage keeps a value that expr quotes from flooding a log.
const maxMessage = 400

// fromExpr converts one of expr's errors, which take several lines.
func fromExpr(err error) *Error {
	e := &Error{Message: err.Error()}
	if placed, ok := errors.AsType[*file.Error](err); ok {
		e.Line, e.Column, e.Message = placed.Line, placed.Column+1, placed.Message
	}
	// expr has no error values for its own limits.
	if errors.Is(err, ErrLimit) || e.Message == "memory budget exceeded" || strings.Contains(e.Message, "exceeds maximum") {
		e.cause = ErrLimit
	} else if errors.Is(err, ErrNoValue) {
		e.cause = ErrNoValue
	}
	firstLine, _, _ := strings.Cut(e.Message, "\n")
	e.Message = fmt.Sprintf("%.*s", maxMessage, firstLine)
	return e
}
