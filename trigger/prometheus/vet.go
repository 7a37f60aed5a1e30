package prometheus

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/trimtab-go/trimtab/internal/fetch"
)

const aggregate = "aggregate the query to one series, as with sum() or max()"

var (
	errNotAnAnswer = errors.New("the response is not a query result; check that the address is that of the query API, without /api/v1")
	errMalformed   = errors.New("the response holds a sample that is not a time and a quoted number; check what answers at the address")
	errHistogram   = errors.New("the query gives a native histogram; take a number from it with histogram_count(), histogram_sum() or histogram_quantile()")
	errString      = errors.New("the query gives a string; it must give a number")
)

// envelope is the part of a response that says whether to trust it.
type envelope struct {
	Status    string   `json:"status"`
	ErrorType string   `json:"errorType"`
	Error     string   `json:"error"`
	Warnings  []string `json:"warnings"`
	IsPartial bool     `json:"isPartial"` // VictoriaMetrics
	Data      struct {
		ResultType string            `json:"resultType"`
		Result     []json.RawMessage `json:"result"`
	} `json:"data"`
}

// vet refuses what client_golang would let pass for a reading: it overlooks
// isPartial, and decodes a sample without a value as 0.
func vet(resp *fetch.Response) error {
	var e envelope
	malformed := json.Unmarshal(resp.Body, &e)
	switch {
	case e.Status == "error" && e.ErrorType != "":
		return fmt.Errorf("the query failed: %s", resp.Quote(e.ErrorType+": "+e.Error))
	case resp.Err() != nil:
		return resp.Err()
	case malformed != nil || e.Status != "success":
		return errNotAnAnswer
	case e.IsPartial:
		return errors.New("the response is partial, and would understate the load; restore the storage nodes that did not answer")
	}
	for _, warning := range e.Warnings {
		// Before there was a list of infos, hints about style came as warnings.
		if !strings.HasPrefix(warning, "PromQL info:") {
			return fmt.Errorf("the response may be partial, so remove the cause of the server's warning: %s", resp.Quote(warning))
		}
	}
	return vetResult(e.Data.ResultType, e.Data.Result)
}

func vetResult(resultType string, result []json.RawMessage) error {
	switch {
	case result == nil:
		return errNotAnAnswer
	case resultType == "string":
		return errString
	case resultType == "scalar":
		return vetSamples(result)
	case resultType != "vector" && resultType != "matrix":
		return errNotAnAnswer
	}
	for _, text := range result {
		var series struct {
			Metric                map[string]string
			Value                 sample
			Values                []sample
			Histogram, Histograms []json.RawMessage
		}
		if json.Unmarshal(text, &series) != nil {
			return errMalformed
		}
		if len(series.Histogram)+len(series.Histograms) > 0 {
			return errHistogram
		}
		if resultType == "vector" {
			series.Values = []sample{series.Value}
		}
		if err := vetSamples(series.Values...); err != nil {
			return err
		}
	}
	return nil
}

type sample = []json.RawMessage

func vetSamples(samples ...sample) error {
	for _, s := range samples {
		if len(s) != 2 || !isNumber(string(s[0])) {
			return errMalformed
		}
		if value, err := strconv.Unquote(string(s[1])); err != nil || !isNumber(value) {
			return errMalformed
		}
	}
	return nil
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}
