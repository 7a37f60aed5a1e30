package suggest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/suggest"
)

func TestNearest(t *testing.T) {
	known := []string{"web_rps", "queue", "cpu", "a", "threshold", "activationThreshold", "größe"}
	for typed, want := range map[string]string{
		"queue": "queue", "web-rps": "web_rps", "WebRPS": "web_rps", "qeueu": "", "qeue": "queue",
		"cup": "cpu", "treshold": "threshold", "activation_treshold": "activationThreshold", "grüße": "größe",
		"A": "a", "b": "", "memory": "", "": "", "--": "", strings.Repeat("q", 1<<20): "",
	} {
		got, ok := suggest.Nearest(typed, known)
		assert.Equal(t, want, got, "%.20q", typed)
		assert.Equal(t, want != "", ok, "%.20q", typed)
	}
}

func TestOrderDoesNotMatter(t *testing.T) {
	for _, known := range [][]string{{"rps1", "rps2"}, {"rps2", "rps1"}} {
		assert.Equal(t, `; did you mean "rps1"?`, suggest.Hint("rps", known))
	}
	assert.Empty(t, suggest.Hint("rps", nil))
}
