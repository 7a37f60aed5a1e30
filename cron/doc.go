// Package cron tells when a schedule fires and whether a window is open, and
// scales a workload by the calendar.
//
// Write a [Window] as you would say it, or as two five-field schedules:
//
//	office, err := cron.ParseWindow("Mon-Fri 09:00-17:00", berlin,
//		cron.Except("12-25", "2026-04-03"), cron.WithLead(10*time.Minute))
//
//	closing, err := cron.NewWindow(
//		cron.MustParse("0 18 L * *", berlin), cron.MustParse("0 6 1 * *", berlin))
//
// [Window.At] answers for any instant. A window is also a [scaler.Scaler]:
//
//	trigger := scaler.Trigger{Name: "office", Scaler: office, Target: scaler.WhileActive(3)}
//
// # Daylight saving
//
// An edge at a time that the clocks skip fires when the gap ends. One at a time
// that they repeat fires the first time only, unless its hour field is "*". So
// a daily window opens and closes once a day, whatever the clocks do.
//
// Nothing here reads the clock or starts a goroutine. A zone that is named in
// text is loaded with [time.LoadLocation]; a program that may run without a
// zone database imports time/tzdata.
package cron
