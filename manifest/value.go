package manifest

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/internal/suggest"
)

var (
	placeholder       = regexp.MustCompile(`\{\{.*?\}\}|\$\{[A-Za-z_][^}]*\}|\$\([A-Za-z_][\w.-]*\)|\$[A-Za-z_]\w*|<[A-Za-z_][\w .:/-]*>`)
	lowerCaseVariable = regexp.MustCompile(`^\$[a-z]`)
	decimal           = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// Placeholder returns the first part of text that looks as if a tool or a person
// should have replaced it: $VAR, ${VAR}, $(VAR), <placeholder> or {{ template }}.
// It returns "" if there is none.
func Placeholder(text string) string { return placeholder.FindString(text) }

// A valueError keeps the value apart from what was wanted, so that a secret one
// can be left out.
type valueError struct{ want, got, hint string }

func (e *valueError) Error() string {
	return fmt.Sprintf("%s, not %q%s", e.want, clip(e.got, 60), e.hint)
}

func parseText[T any](text string, parse func(string) (T, error)) (value T, err error) {
	if found := Placeholder(text); found != "" {
		return value, unexpanded(found)
	}
	return parse(text)
}

func unexpanded(found string) error {
	fix := ": that is an unexpanded variable; substitute it first, as with envsubst"
	switch found[0] {
	case '{':
		fix = ": that is an unrendered template; render it first, as with helm template"
	case '<':
		fix = ": that is a placeholder; replace it"
	}
	return &valueError{want: "must be a real value", got: found, hint: fix}
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimal.MatchString(text) {
		return 0, &valueError{want: "must be a number such as 100 or 0.5", got: text}
	}
	return f, nil
}

func formatFloat(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func parseInt(text string) (int, error) {
	f, err := parseFloat(text)
	if err != nil || f != math.Trunc(f) {
		return 0, &valueError{want: "must be a whole number", got: text}
	}
	if math.Abs(f) > math.MaxInt32 {
		return 0, &valueError{want: "must be within ±2147483647", got: text}
	}
	return int(f), nil
}

func parseBool(text string) (bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return false, &valueError{want: "must be true or false", got: text}
	}
	return b, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, &valueError{want: "must be a duration of 0 or more, such as 30s or 1m30s", got: text}
	}
	return d, nil
}

func parseMilliseconds(text string) (time.Duration, error) {
	if n, err := parseInt(text); err == nil && n >= 0 {
		return time.Duration(n) * time.Millisecond, nil
	}
	return parseDuration(text)
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if slices.Contains(choices, text) {
			return text, nil
		}
		return "", &valueError{want: "must be one of " + strings.Join(choices, ", "), got: text, hint: didYouMean(text, choices)}
	}
}

func didYouMean(word string, known []string) string {
	if nearest, ok := suggest.Nearest(word, known); ok {
		return fmt.Sprintf(": did you mean %q?", nearest)
	}
	return ""
}

// parseURL never quotes the user or the query, which may hold a credential.
func parseURL(text string) (*url.URL, error) {
	user, query := strings.LastIndex(text, "@"), strings.IndexAny(text+"?", "?#")
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		switch found := text[at[0]:at[1]]; {
		case at[0] > user && at[1] <= query:
			return nil, unexpanded(found)
		case !lowerCaseVariable.MatchString(found): // OData's $filter is none
			return nil, errors.New("the URL's user or query holds an unexpanded variable or placeholder: substitute it, or write a real $ as %24")
		}
	}
	scheme, _, hasScheme := strings.Cut(strings.ToLower(text), "://")
	u, err := url.Parse(text)
	switch {
	case !hasScheme:
		return nil, errors.New("the URL has no scheme: begin it with http:// or https://")
	case scheme != "http" && scheme != "https":
		return nil, errors.New("the URL's scheme must be http:// or https://")
	case err != nil:
		return nil, errors.New("is not a valid URL: check the host and port, and escape special characters, as in %20")
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host: write it as in http://host:9090")
	}
	return u, nil
}

func redactURL(u *url.URL) string {
	text := u.Scheme + "://"
	if strings.Contains(u.Path, "@") {
		return text + hidden // a password with a slash in it ends up in the path
	}
	if u.User != nil {
		text += hidden + "@"
	}
	text += u.Host + u.EscapedPath()
	if u.RawQuery != "" {
		text += "?" + hidden
	}
	return text
}
