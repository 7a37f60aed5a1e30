package quantity

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]float64{
		"0": 0, "60": 60, "+1.5": 1.5, "-2": -2, ".5": 0.5, "5.": 5, "007": 7, " 250m\r\n": 0.25,
		"1234567n": 0.001234567, "5u": 5e-6, "9m": 0.009, "0.1n": 1e-10,
		"1k": 1e3, "1.1M": 1.1e6, "1G": 1e9, "1T": 1e12, "1P": 1e15, "1E": 1e18,
		"1Ki": 1 << 10, "512Mi": 512 << 20, "1.5Gi": 3 << 29, "1Ti": 1 << 40, "1Pi": 1 << 50, "16Ei": 1 << 64,
		"1e3": 1000, "1E3": 1000, "12e-2": 0.12, "1e+2": 100, "1e-999": 0,
	} {
		got, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, "%q", text)
	}
}

func TestParseErrors(t *testing.T) {
	for want, texts := range map[string][]string{
		"must begin with a number": {"", " ", "m", "Mi", ".", "-", "--1", "1.2.3", "1-2", "NaN", "Inf", "e3"},
		"is not one of n, u, m":    {"512MB", "1K", "1mi", "1ki", "512 Mi", "70%", "1e", "1e1.5", "1e3m", "0x10", "1_000", "1e1_0", "1kM"},
		"with a point":             {"0,5", "1,000"},
		"too large":                {"1e999", "-1e309"},
		"at most 100 characters":   {strings.Repeat("9", 1<<20)},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			assert.ErrorContains(t, err, want, "%.20q", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"250m", "1.5Gi", "1e3", "-.5E", "1e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse(text)
		if err != nil {
			return
		}
		require.False(t, math.IsNaN(value) || math.IsInf(value, 0))
		again, err := Parse(strconv.FormatFloat(value, 'e', -1, 64))
		require.NoError(t, err)
		require.Equal(t, value, again)
	})
}
