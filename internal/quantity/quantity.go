// Package quantity reads amounts in the notation of Kubernetes, such as 250m,
// 512Mi and 1e3.
package quantity

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// maxLength is far more than the digits that a float64 can tell apart.
const maxLength = 100

const suffixes = "n, u, m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei or an exponent such as e3"

// Parse returns the float64 nearest to the quantity in text. Space around it is
// ignored. Unlike Kubernetes, Parse neither rounds up to a nano-unit nor caps
// large values. The result is always finite, and may be negative.
func Parse(text string) (float64, error) {
	if len(text) > maxLength {
		return 0, fmt.Errorf("a quantity has at most %d characters, not %d", maxLength, len(text))
	}
	value, err := parse(strings.TrimSpace(text))
	if err != nil {
		return 0, fmt.Errorf("%q is not a quantity: %w", text, err)
	}
	return value, nil
}

func parse(text string) (float64, error) {
	suffix := strings.TrimLeft(text, "+-.0123456789")
	number := text[:len(text)-len(suffix)]
	if _, err := strconv.ParseFloat(number, 64); err != nil {
		return 0, errors.New("it must begin with a number, as in 2, 250m or 1.5Gi")
	}
	exponent, shift, ok := scale(suffix)
	if !ok {
		return 0, badSuffix(suffix)
	}
	// Parsing the exponent along with the digits rounds once, where multiplying
	// by 0.001 would round twice and turn 9m into 0.009000000000000001.
	value, err := strconv.ParseFloat(number+exponent, 64)
	if value = math.Ldexp(value, shift); err != nil || math.IsInf(value, 0) {
		return 0, errors.New("it is too large")
	}
	return value, nil
}

// scale returns a suffix as a decimal exponent, such as "e-3", or a power of two.
func scale(suffix string) (exponent string, shift int, ok bool) {
	decimal := map[string]string{
		"": "", "n": "e-9", "u": "e-6", "m": "e-3", "k": "e3", "M": "e6", "G": "e9", "T": "e12", "P": "e15", "E": "e18",
	}
	if exponent, ok := decimal[suffix]; ok {
		return exponent, 0, true
	}
	if shift, ok := map[string]int{"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}[suffix]; ok {
		return "", shift, true
	}
	if suffix[0] != 'e' && suffix[0] != 'E' {
		return "", 0, false
	}
	_, err := strconv.ParseInt(suffix[1:], 10, 32)
	return suffix, 0, err == nil
}

func badSuffix(suffix string) error {
	if strings.HasPrefix(suffix, ",") {
		return errors.New("write decimals with a point, and thousands with no separator")
	}
	return fmt.Errorf("the suffix %q is not one of %s", suffix, suffixes)
}
