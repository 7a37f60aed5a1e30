package manifest

import (
	"github.com/trimtab-go/trimtab/internal/quantity"
	"github.com/trimtab-go/trimtab/scaler"
)

// The limits that Kubernetes puts on a behavior, in seconds.
const (
	maxWindow = 3600
	maxPeriod = 1800
)

func readHPA(hpa *mapping, c *scaler.Config) {
	if name := hpa.get("name"); name.text() != "" {
		name.warnf("has no effect here, because there is no HPA: only KEDA needs it")
	}
	behavior := hpa.get("behavior").mapping()
	c.ScaleUp = readBehavior(behavior.get("scaleUp").mapping())
	c.ScaleDown = readBehavior(behavior.get("scaleDown").mapping())
	behavior.done()
	hpa.done()
}

func readBehavior(m *mapping) scaler.Behavior {
	b := scaler.Behavior{Window: m.get("stabilizationWindowSeconds").seconds(0, maxWindow)}
	if tolerance, ok := parseField(m.get("tolerance"), parseTolerance); ok {
		b.Tolerance = &tolerance
	}
	switch m.get("selectPolicy").oneOf("Max", "Max", "Min", "Disabled") {
	case "Min":
		b.Select = scaler.SelectMin
	case "Disabled":
		b.Select = scaler.SelectDisabled
	}
	for _, item := range m.get("policies").list() {
		b.Policies = append(b.Policies, readPolicy(item.mapping()))
	}
	m.done()
	return b
}

func parseTolerance(text string) (float64, error) {
	tolerance, err := quantity.Parse(text)
	if err != nil || tolerance < 0 {
		return 0, &valueError{want: "must be a fraction of 0 or more, such as 0.05 for 5%", got: text}
	}
	return tolerance, nil
}

func readPolicy(m *mapping) (p scaler.RatePolicy) {
	value, _ := m.get("value").required().integer(1, maxCount)
	if m.get("type").required().oneOf("", "Pods", "Percent") == "Percent" {
		p.Percent = value
	} else {
		p.Replicas = value
	}
	p.Period = valueOr(m.get("periodSeconds").required().seconds(1, maxPeriod), 0)
	m.done()
	return p
}
