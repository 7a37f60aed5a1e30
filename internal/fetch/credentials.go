package fetch

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"
)

const (
	maxTokenBytes = 64 << 10
	// minSecretLength keeps settings such as dedup=false from being taken for
	// keys, and blanked out wherever a message happens to hold them.
	minSecretLength = 6
	maxQuoteLength  = 300
)

// credentials are what a request carries that an error must not.
type credentials struct {
	header    http.Header
	query     string // encoded
	tokenFile string
	secrets   []string
}

func newCredentials(c Config, u *url.URL) *credentials {
	cr := &credentials{header: http.Header{}, tokenFile: c.BearerTokenFile, query: joinQuery(u.RawQuery, c.Params.Encode())}
	for name, values := range c.Header {
		for _, value := range values {
			cr.header.Add(name, strings.TrimSpace(value))
		}
	}
	// Which header or parameter holds a key is the server's secret.
	params, _ := url.ParseQuery(cr.query) // what parses is enough
	for _, fields := range []map[string][]string{cr.header, params} {
		for _, values := range fields {
			for _, value := range values {
				if len(value) >= minSecretLength {
					cr.secrets = append(cr.secrets, value, url.QueryEscape(value))
				}
			}
		}
	}

	if u.User != nil {
		c.Username = u.User.Username()
		c.Password, _ = u.User.Password()
	}
	switch {
	case c.BearerToken != "":
		token, _ := cleanToken(c.BearerToken) // checked already
		cr.header.Set("Authorization", "Bearer "+token)
	case c.Username != "" || c.Password != "":
		cr.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)))
		cr.secrets = append(cr.secrets, cmp.Or(c.Password, c.Username)) // a user alone is an API key
	}
	if cr.header.Get("User-Agent") == "" {
		cr.header.Set("User-Agent", "trimtab")
	}
	return cr
}

func joinQuery(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "&" + b
}

func (cr *credentials) addTo(req *http.Request) error {
	req.URL.RawQuery = joinQuery(cr.query, req.URL.RawQuery)
	req.Header = cr.header.Clone()
	req.Host = cmp.Or(cr.header.Get("Host"), req.Host)
	if cr.tokenFile == "" {
		return nil
	}
	token, err := readToken(cr.tokenFile)
	if err != nil {
		return fmt.Errorf("BearerTokenFile: %w", err)
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return "", err
	}
	return cleanToken(string(text))
}

func cleanToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case len(text) > maxTokenBytes:
		return "", fmt.Errorf("the token is longer than %d bytes", maxTokenBytes)
	case token == "":
		return "", errors.New("the token is blank")
	case strings.ContainsFunc(token, unicode.IsControl):
		return "", errors.New("the token holds a line break or another control character")
	}
	return token, nil
}

// redact blanks out the credentials in text. It takes the token from the
// request as it was sent, since a file or a transport may have supplied it.
func (cr *credentials) redact(text string, sent *http.Request) string {
	authorization := sent.Header.Get("Authorization")
	secrets := append([]string{authorization[strings.IndexByte(authorization, ' ')+1:]}, cr.secrets...)
	// Longest first, in case one holds another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// oneLine makes text from a server fit for a log line or a terminal.
func oneLine(text string) string {
	if len(text) > maxQuoteLength {
		text = strings.ToValidUTF8(text[:maxQuoteLength], "") + "…"
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
