package metricsapi

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// literalText is what GJSON does not read as syntax: escapes, and the string
	// in a comparison.
	literalText = regexp.MustCompile(`\\.|[=<>%]\s*"(\\.|[^"\\])*"\s*\)`)
	// growingStep can double the document, so a chain of them fills any memory.
	// None is needed to pick out a number.
	growingStep = regexp.MustCompile(`(^|[.|(])\s*([\[{]|@(dig|pretty|tostr)\b)|#\[\s*[\[{@]|@[a-z]+:`)
)

func jsonPath(path string) (extractor, error) {
	if growingStep.MatchString(literalText.ReplaceAllString(path, "_")) {
		return nil, errors.New("multipaths, arguments of modifiers, @dig, @pretty and @tostr are not supported; write a path such as queues.0.depth")
	}
	missing := errors.New("the response has nothing there")
	if strings.HasPrefix(path, "$") || strings.HasPrefix(path, ".") || strings.Contains(path, "[") {
		missing = errors.New("the response has nothing there; the path is GJSON, as in queues.0.depth, not JSONPath or jq")
	}
	return func(body []byte) (float64, error) {
		// GJSON would find a value in half a document, and its own check has no
		// limit on depth.
		if !json.Valid(body) {
			return 0, errors.New("the response is not valid JSON; check the URL and the format")
		}
		switch found := gjson.GetBytes(body, path); {
		case !found.Exists():
			return 0, missing
		case found.Type == gjson.Number:
			return found.Num, nil
		case found.Type == gjson.String:
			return parseQuantity(found.Str)
		case found.IsBool():
			return 0, notANumber("a boolean")
		case found.IsArray():
			return 0, notANumber("a list (add .0 for its first item, or .# for its length)")
		case found.IsObject():
			return 0, notANumber("an object")
		default:
			return 0, notANumber("null")
		}
	}, nil
}
