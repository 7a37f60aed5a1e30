package main

import (
	"fmt"
	"log"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	for _, test := range []struct {
		window      string
		hour, floor int
	}{{"day", 12, 2}, {"night", 23, 1}} {
		t.Run(test.window, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Date(2000, 1, 3, test.hour, 0, 0, 0, time.Local)
				time.Sleep(time.Until(start))
				var output strings.Builder
				require.NoError(t, run(log.New(&output, "", 0)))
				assert.Less(t, time.Since(start), 30*time.Second)

				atFloor := fmt.Sprintf(`-> %d: .*%s proposes %[1]d \(the window is open\)\n`, test.floor, test.window)
				assert.Regexp(t, strings.Join([]string{
					`^0 ` + atFloor,
					`-- 90 jobs arrive\n`,
					`.*load proposes 9 .*the scale-up policy.*\n(.*\n)*`,
					`.*` + atFloor,
					`-- the queue stops reporting.*\n`,
					`(.*falls back to 6.*the scale-up policy.*\n)?.*-> 6: load falls back to 6 .*statistics are unavailable.*\n`,
					`-- the queue reports again\n`,
					`6 ` + atFloor,
					`170 jobs done, none left\n$`,
				}, ""), output.String())
			})
		})
	}
}
