package external

import "time"

// SetWakeGap speeds up tests that count many wakes in real time.
func (c *Client) SetWakeGap(d time.Duration) { c.wakeGap = d }
