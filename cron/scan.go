package cron

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenDay    tokenKind = iota // one weekday
	tokenDays                    // a word for several, such as "weekends"
	tokenClock                   // a time of day
	tokenAllDay                  // the hours from midnight to midnight
	tokenTo                      // a dash, or a word for one
	tokenBreak                   // a semicolon or a new line
)

// A token is a meaningful piece of a readable window.
type token struct {
	kind  tokenKind
	text  string
	days  set
	clock clock
}

// A clock is a time of day as someone wrote it.
type clock struct {
	minutes int
	// twelveHour is set by am or pm. loose is set for a time like "5" or "5:30",
	// which could be either.
	twelveHour, loose bool
}

// scan splits lower-case text into tokens, and drops what only joins them.
func scan(text string) (tokens []token, err error) {
	text = strings.NewReplacer("a.m.", "am", "p.m.", "pm", "a.m", "am", "p.m", "pm", "..", "-", "24/7", "daily", "all day", "allday").Replace(text)
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		tok, keep := token{}, true
		switch {
		case isDigit(r):
			tok.kind = tokenClock
			tok.clock, size, err = scanClock(text)
		case unicode.IsLetter(r):
			size = len(leading(text, unicode.IsLetter))
			tok, keep, err = scanWord(text[:size])
		case unicode.Is(unicode.Dash, r) || r == '~':
			tok.kind = tokenTo
		case r == ';' || r == '\n':
			tok.kind = tokenBreak
		case unicode.IsSpace(r) || strings.ContainsRune(",&+/:.", r):
			keep = false
		default:
			err = fmt.Errorf("unexpected %q", r)
		}
		if err != nil {
			return nil, err
		}
		if tok.text, text = text[:size], text[size:]; keep {
			tokens = append(tokens, tok)
		}
	}
	return tokens, nil
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func leading(text string, is func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, is))]
}

const (
	everyDay set = 1<<7 - 1
	weekend  set = 1<<time.Saturday | 1<<time.Sunday
)

func scanWord(word string) (tok token, keep bool, err error) {
	switch word {
	case "and", "on", "from", "every", "all":
		return tok, false, nil
	case "to", "through", "thru", "until", "till":
		return token{kind: tokenTo}, true, nil
	case "daily", "everyday", "day", "days":
		return token{kind: tokenDays, days: everyDay}, true, nil
	case "weekday", "weekdays":
		return token{kind: tokenDays, days: everyDay &^ weekend}, true, nil
	case "weekend", "weekends":
		return token{kind: tokenDays, days: weekend}, true, nil
	case "allday":
		return token{kind: tokenAllDay}, true, nil
	case "noon":
		return token{kind: tokenClock, clock: clock{minutes: 12 * 60, twelveHour: true}}, true, nil
	case "midnight":
		return token{kind: tokenClock, clock: clock{twelveHour: true}}, true, nil
	}
	for d := range time.Weekday(7) {
		if len(word) >= 2 && strings.HasPrefix(strings.ToLower(d.String())+"s", word) {
			return token{kind: tokenDay, days: 1 << d}, true, nil
		}
	}
	return tok, false, fmt.Errorf("%q is not a day such as Mon, a time such as 09:00, or a time zone such as Europe/Berlin", word)
}

// scanClock reads the time that text begins with: 9, 09:30, 9.30, 9h30, 0930 or
// 09:30:00, and then perhaps am or pm.
func scanClock(text string) (c clock, size int, err error) {
	written := strings.TrimRight(leading(text, func(r rune) bool { return isDigit(r) || strings.ContainsRune(":.h", r) }), ":.")
	parts := strings.FieldsFunc(written, func(r rune) bool { return !isDigit(r) })
	if len(parts) == 1 && len(parts[0]) == 4 {
		parts = []string{parts[0][:2], parts[0][2:]}
	}
	parts = append(parts, "00", "00")
	h, _ := strconv.Atoi(parts[0]) // only digits; too many are caught below
	m, _ := strconv.Atoi(parts[1])
	valid := len(parts) <= 5 && len(parts[0]) <= 2 && len(parts[1]) == 2 && parts[2] == "00" && m < 60

	size = len(written)
	rest := strings.TrimLeftFunc(text[size:], unicode.IsSpace)
	if suffix := leading(rest, unicode.IsLetter); suffix == "am" || suffix == "pm" {
		size = len(text) - len(rest) + len(suffix)
		valid = valid && 1 <= h && h <= 12
		c.twelveHour = true
		if h %= 12; suffix == "pm" {
			h += 12
		}
	}
	c.minutes = h*60 + m
	c.loose = !c.twelveHour && text[0] != '0' && h <= 12
	if !valid || c.minutes > minutesPerDay {
		return c, 0, fmt.Errorf("%q is not a time from 00:00 to 24:00 in whole minutes", text[:size])
	}
	return c, size, nil
}
