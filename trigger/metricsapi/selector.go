package metricsapi

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
)

// The grammar of a PromQL selector. The parser of Prometheus itself comes only
// with the module of the whole server.
const quoted = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`"

var (
	selectorSyntax = regexp.MustCompile(`(?s)^([a-zA-Z_:][\w:]*)?\s*(?:\{(.*)\})?$`)
	// A quoted name without a comparison is the metric's.
	matcherSyntax = regexp.MustCompile(`^(?:([a-zA-Z_]\w*|` + quoted + `)\s*(=~|!~|!=|=)\s*)?(` + quoted + `)\s*(?:,\s*|$)`)

	errSelector = errors.New(`is not a selector such as jobs{queue="mail"}; label values need quotes, and functions are not supported`)
)

// A selector picks series by their labels, among which is the metric's name.
type selector struct {
	name     string // empty unless it is matched exactly
	matchers []matcher
}

type matcher struct {
	label   string
	accepts func(value string) bool
}

func parseSelector(text string) (*selector, error) {
	parts := selectorSyntax.FindStringSubmatch(text)
	if parts == nil {
		return nil, errSelector
	}
	s := &selector{}
	rest := strings.TrimSpace(parts[2])
	if parts[1] != "" {
		rest = strconv.Quote(parts[1]) + "," + rest
	}
	for rest != "" {
		m := matcherSyntax.FindStringSubmatch(rest)
		if m == nil {
			return nil, errSelector
		}
		rest = rest[len(m[0]):]
		if m[1] == "" {
			m[1], m[2] = model.MetricNameLabel, "="
		}
		label, labelErr := unquote(m[1])
		value, valueErr := unquote(m[3])
		if err := errors.Join(labelErr, valueErr); err != nil {
			return nil, err
		}
		if err := s.add(label, m[2], value); err != nil {
			return nil, err
		}
	}
	if s.matches(nil) {
		return nil, errors.New("needs a metric's name, or a matcher that the empty string does not satisfy")
	}
	return s, nil
}

func (s *selector) add(label, operator, value string) error {
	equal := func(v string) bool { return v == value }
	if strings.HasSuffix(operator, "~") {
		// Alone first, so that a stray parenthesis cannot undo the anchors.
		_, err := regexp.Compile(value)
		pattern, anchoredErr := regexp.Compile("^(?s:" + value + ")$")
		if err != nil || anchoredErr != nil {
			return fmt.Errorf("the matcher for %s is not a valid regular expression: %q", label, value)
		}
		equal = pattern.MatchString
	}
	if label == model.MetricNameLabel && operator == "=" {
		if s.name != "" {
			return errors.New("names the metric twice")
		}
		s.name = value
	}
	want := operator[0] == '='
	s.matchers = append(s.matchers, matcher{label, func(v string) bool { return equal(v) == want }})
	return nil
}

// matches takes a label that is absent for an empty one, as PromQL does.
func (s *selector) matches(labels map[string]string) bool {
	for _, m := range s.matchers {
		if !m.accepts(labels[m.label]) {
			return false
		}
	}
	return true
}

// unquote reads a bare name, or a string in any of PromQL's three quotes.
func unquote(text string) (string, error) {
	quote := text[0]
	if !strings.ContainsRune("\"'`", rune(quote)) {
		return text, nil
	}
	rest := text[1 : len(text)-1]
	if quote == '`' {
		return rest, nil
	}
	var value []byte
	for rest != "" {
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil {
			return "", fmt.Errorf("%s holds an unknown escape; double the backslash", text)
		}
		if rest = tail; multibyte {
			value = append(value, string(r)...)
		} else {
			value = append(value, byte(r))
		}
	}
	return string(value), nil
}
