// Package scenario_test shows how to test a manifest from go test.
package scenario_test

import (
	"testing"

	"github.com/trimtab-go/trimtab/manifest/scenario"
)

func TestScaling(t *testing.T) { scenario.Test(t, ".") }
